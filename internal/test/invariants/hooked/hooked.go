// Package hooked builds glados-agent with a call of hook.At at the start of
// chosen functions, and sets the failpoints of such a build. It uses go build's
// overlay, so neither the sources nor the shipped binary hold a switch.
package hooked

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/durable"
	"glados-agent/internal/test/invariants/hook"
)

// Point names a function by its folder, as in "facade:Broker.identify" or "handoff/view:Render".
type Point string

// Build builds the module at root into the folder out, and returns the binary's path.
// A point that names no function is an error.
func Build(root, out string, points []Point) (string, error) {
	overlay, missing := map[string]string{}, map[Point]bool{}
	folders := map[string]bool{}
	for _, p := range points {
		folder, _, _ := strings.Cut(string(p), ":")
		folders[folder], missing[p] = true, true
	}
	for folder := range folders {
		paths, _ := filepath.Glob(filepath.Join(root, folder, "*.go")) // the pattern is sound
		for _, path := range paths {
			source, found, err := insertHooks(path, folder, points)
			if err != nil {
				return "", err
			}
			if found == nil {
				continue
			}
			for _, p := range found {
				delete(missing, p)
			}
			overlay[path] = filepath.Join(out, fmt.Sprint(len(overlay), ".go"))
			if err := os.WriteFile(overlay[path], source, 0o600); err != nil {
				return "", err
			}
		}
	}
	for p := range missing {
		return "", fmt.Errorf("there is no function %s: if it was renamed or moved, change the point to match", p)
	}
	return compile(root, out, overlay)
}

// insertHooks returns the file with its hooks. Every line keeps its number.
func insertHooks(path, folder string, points []Point) (source []byte, found []Point, err error) {
	if strings.HasSuffix(path, "_test.go") {
		return nil, nil, nil
	}
	if source, err = os.ReadFile(path); err != nil {
		return nil, nil, err
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, nil, err
	}
	insert := func(at token.Pos, text string) {
		source = slices.Insert(source, files.Position(at).Offset, []byte(text)...)
	}
	for _, declaration := range slices.Backward(file.Decls) {
		function, ok := declaration.(*ast.FuncDecl)
		if !ok {
			continue
		}
		if p := Point(folder + ":" + nameOf(function)); slices.Contains(points, p) {
			insert(function.Body.Lbrace+1, fmt.Sprintf("testhook.At(%q);", p))
			found = append(found, p)
		}
	}
	insert(file.Name.End(), `; import testhook "glados-agent/internal/test/invariants/hook"`)
	return source, found, nil
}

func nameOf(f *ast.FuncDecl) string {
	if f.Recv == nil {
		return f.Name.Name
	}
	return strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*") + "." + f.Name.Name
}

func compile(root, out string, overlay map[string]string) (string, error) {
	data, err := json.Marshal(struct{ Replace map[string]string }{overlay})
	if err != nil {
		return "", err
	}
	overlayFile, binary := filepath.Join(out, "overlay.json"), filepath.Join(out, "glados-agent")
	if err := os.WriteFile(overlayFile, data, 0o600); err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", overlayFile, "-o", binary, "./cmd/glados-agent")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building with hooks: %w\n%s", err, output)
	}
	return binary, nil
}

// Failpoints injects panics and kills into the processes that were started through it.
type Failpoints struct {
	tb          testing.TB
	binary, dir string
}

// NewFailpoints makes an empty set of failpoints for runs of the binary.
func NewFailpoints(tb testing.TB, binary string) Failpoints {
	return Failpoints{tb, binary, tb.TempDir()}
}

// Use makes a command of glados-agent run the hooked build, with these failpoints.
func (f Failpoints) Use(cmd *exec.Cmd) *exec.Cmd {
	cmd.Path, cmd.Env = f.binary, append(cmd.Environ(), hook.EnvVar+"="+f.dir)
	return cmd
}

// Set sets an action, hook.Kill or a panic's value, for the next time that the point is reached.
func (f Failpoints) Set(p Point, action string) {
	if err := durable.WriteFile(hook.ActionFile(f.dir, string(p)), []byte(action)); err != nil {
		f.tb.Error(err)
	}
}

// Fired reports whether the point's action has been carried out.
func (f Failpoints) Fired(p Point) bool {
	_, err := os.Stat(hook.ActionFile(f.dir, string(p)))
	return errors.Is(err, fs.ErrNotExist)
}

// Clear removes the point's action, and reports whether it had been carried out.
func (f Failpoints) Clear(p Point) (fired bool) {
	return errors.Is(os.Remove(hook.ActionFile(f.dir, string(p))), fs.ErrNotExist)
}
