package invariants

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"glados-agent/internal/test/testkit"
)

const (
	module      = "glados-agent"
	mainPackage = "cmd/glados-agent"
)

// goPackage is what go list says of a package. The module's own go by their folders.
type goPackage struct {
	module  string // empty in the standard library
	imports []string
}

// packages holds all that the module's packages import, tests aside, on any platform that is released.
var packages = sync.OnceValues(func() (map[string]goPackage, error) {
	all := map[string]goPackage{}
	for _, system := range []string{"linux", "darwin"} {
		list := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} module={{with .Module}}{{.Path}}{{end}} {{join .Imports " "}}`, "./...")
		list.Dir, list.Env, list.Stderr = root, append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"), os.Stderr
		output, err := list.Output()
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(strings.NewReplacer(" "+module+"/", " ", "\n"+module+"/", "\n").Replace(string(output))) {
			words := strings.Fields(line)
			all[words[0]] = goPackage{strings.TrimPrefix(words[1], "module="), append(all[words[0]].imports, words[2:]...)}
		}
	}
	return all, nil
})

// dependencies returns the package and all that it imports, however indirectly.
func dependencies(t *testing.T, name string) map[string]goPackage {
	testkit.Binary(t) // which tells go test that the result depends on the sources
	all, err := packages()
	must(t, err)
	if all[name].module != module {
		t.Fatalf("there is no package %s", name)
	}
	reached := map[string]goPackage{}
	for next := []string{name}; len(next) > 0; next = next[1:] {
		if _, seen := reached[next[0]]; !seen {
			reached[next[0]] = all[next[0]]
			next = append(next, all[next[0]].imports...)
		}
	}
	return reached
}

// under reports whether the name is one of the folders, or inside one.
func under(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
}

// leaves import nothing of ours, and anything may import them.
var leaves = []string{"keys/trust", "keys/mask", "internal/durable", "internal/panics", "internal/visible", "internal/number", "internal/search", "internal/tree"}

// directions lists what a folder's packages may import of ours beside the leaves. The first match holds.
var directions = []struct {
	folder string
	may    []string
}{
	{"audit", nil},
	{"keys", []string{"keys"}},
	{"handoff/view", nil},
	{"handoff", []string{"handoff", "keys", "internal/state", "internal/experiment", "internal/home"}},
	{"facade/gateway", []string{"facade/tools", "keys"}},
	{"facade/tools", []string{"internal/experiment"}},
	{"facade/policy", nil},
	{"facade/work", nil},
	{"facade/oauth", []string{"facade/policy", "facade/tools", "keys"}},
	{"facade/nodes", []string{"facade", "keys", "internal/state"}},
	{"facade/sweeps", []string{"facade", "handoff", "audit", "keys", "internal/engine", "internal/glados", "internal/home", "internal/experiment", "internal/state"}},
	{"facade/resources", []string{"facade", "handoff", "keys", "internal/engine", "internal/home", "internal/state"}},
	{"facade", []string{"facade/oauth", "facade/tools", "facade/policy", "facade/work", "handoff", "audit", "keys", "internal/home", "internal/state"}},
	{"tui/ui", nil},
	{"tui/review", []string{"tui/ui", "handoff/view"}},
	// Beyond facade, view and audit, these are for their plain types.
	{"tui", []string{"tui", "facade", "audit", "handoff", "keys", "internal/engine", "internal/glados", "internal/home", "internal/experiment"}},
	{"internal", []string{"internal", "keys", "audit"}},
	{"cmd", []string{"cmd", "tui", "facade", "handoff", "audit", "keys", "internal"}},
}

func mayImport(name, imported string) bool {
	if slices.Contains(leaves, name) {
		return false
	}
	for _, d := range directions {
		if under(name, d.folder) {
			return under(imported, d.may...) || slices.Contains(leaves, imported)
		}
	}
	return false
}

func TestImportsGoOneWay(t *testing.T) {
	t.Parallel()
	linked := dependencies(t, mainPackage)
	for name, p := range linked {
		for _, imported := range p.imports {
			if p.module == module && linked[imported].module == module && !mayImport(name, imported) {
				t.Errorf("%s may not import %s", name, imported)
			}
		}
	}
}

func TestTheGatewayCannotReachTheBrokerOrTheState(t *testing.T) {
	t.Parallel()
	for name := range dependencies(t, "facade/gateway") {
		if name == "facade" || under(name, "audit", "handoff", "internal/state", "internal/engine", "keys/github") {
			t.Errorf("the gateway reaches %s", name)
		}
	}
}

func TestTheGateReachesNoModuleEngineOrClient(t *testing.T) {
	t.Parallel()
	// Any other package under facade is a module, so a new one is covered without a change here.
	gate := []string{"facade", "facade/tools", "facade/policy", "facade/work", "facade/gateway", "facade/oauth"}
	for _, part := range gate {
		for name := range dependencies(t, part) {
			if under(name, "facade") && !slices.Contains(gate, name) || under(name, "internal/engine", "internal/glados", "internal/server") {
				t.Errorf("%s reaches %s", part, name)
			}
		}
	}
}

func TestInternalHasFewFolders(t *testing.T) {
	const limit = 18
	entries, err := os.ReadDir(filepath.Join(root, "internal"))
	must(t, err)
	if folders := slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !e.IsDir() }); len(folders) > limit {
		t.Errorf("internal has %d folders, and may have %d: put a helper package beneath its only user", len(folders), limit)
	}
}

func TestNoTestHelperIsLinked(t *testing.T) {
	t.Parallel()
	for name := range dependencies(t, mainPackage) {
		if under(name, "internal/test", "testing", "net/http/httptest", "net/http/pprof", "expvar") {
			t.Errorf("the binary links %s", name)
		}
	}
}

func TestTopLevelFolders(t *testing.T) {
	allowed := []string{"cmd", "tui", "facade", "handoff", "audit", "keys", "internal", "docs", "screenshots"}
	made := []string{"bin", "dist"} // by make, and ignored by git
	entries, err := os.ReadDir(root)
	must(t, err)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && !strings.HasPrefix(name, ".") && !under(name, slices.Concat(allowed, made)...) {
			t.Errorf("the top level has the folder %s; it may have only %s", name, allowed)
		}
	}
}

// ioPackages are the standard packages through which code can reach a network or another program.
var ioPackages = []string{"crypto/tls", "log/syslog", "net", "net/http", "net/rpc", "net/smtp", "os/exec", "plugin"}

func TestEveryLinkedModuleHasBeenReviewed(t *testing.T) {
	t.Parallel()
	const file = "testdata/modules.txt"
	reviewed := map[string]string{}
	for line := range strings.Lines(readFile(t, file)) {
		if columns := strings.Split(line, "|"); len(columns) == 3 && strings.TrimSpace(columns[2]) != "" && line[0] != '#' {
			reviewed[strings.TrimSpace(columns[0])] = strings.TrimSpace(columns[1])
		}
	}
	imports := map[string][]string{}
	for _, p := range dependencies(t, mainPackage) {
		if p.module != "" && p.module != module {
			imports[p.module] = append(imports[p.module], p.imports...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(imports)) {
		used := strings.Join(slices.DeleteFunc(slices.Clone(ioPackages), func(pkg string) bool { return !slices.Contains(imports[name], pkg) }), " ")
		if was, listed := reviewed[name]; !listed || was != used {
			t.Errorf("%s is newly linked, or its imports have changed. Read how it uses them, and give it this line in internal/test/invariants/%s:\n%s | %s | WHAT YOU FOUND",
				name, file, name, used)
		}
		delete(reviewed, name)
	}
	for name := range reviewed {
		t.Errorf("%s is no longer linked: remove its line from internal/test/invariants/%s", name, file)
	}
}
