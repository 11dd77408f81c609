package slurm

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/internal/durable"
	"glados-agent/internal/tree"
	"glados-agent/keys"
)

// Lag is how long a file may take to show on another machine.
const Lag = 5 * time.Minute

// Folder is what the broker and its jobs share. It is a stored format:
//
//	asked             its time is that of the last squeue
//	program-HASH      this program, so that a job runs the version that submitted it
//	jobs/NAME         made before the job of that name is submitted, given its id after, and removed when it has ended
//	jobs/NAME.leave   empty; asks the job to take no more work
//	jobs/NAME.note    what the job says of itself, sealed under its run's key
//	runs/RUN/         the run's own files
//
// A job's name is glados-RUN-RANDOM.
type Folder string

const (
	leaveSuffix   = ".leave"
	noteSuffix    = ".note"
	programPrefix = "program-"
)

// Run is the folder for a run's own files.
func (f Folder) Run(run string) string { return filepath.Join(string(f), "runs", run) }

func (f Folder) job(name string) string { return filepath.Join(string(f), "jobs", name) }
func (f Folder) asked() string          { return filepath.Join(string(f), "asked") }

func newName(run string) string { return "glados-" + run + "-" + strings.ToLower(rand.Text()[:8]) }

// runOf is empty for what is not a job's name.
func runOf(name string) string {
	if parts := strings.Split(name, "-"); len(parts) == 3 && parts[0] == "glados" && !strings.Contains(name, ".") {
		return parts[1]
	}
	return ""
}

func (f Folder) journal(name, id string) error {
	if err := os.MkdirAll(f.job(""), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(f.job(name), []byte(id))
}

// journalled lists the jobs that may exist.
func (f Folder) journalled() (jobs []*job, _ error) {
	entries, err := os.ReadDir(f.job(""))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, e := range entries {
		if name := e.Name(); runOf(name) != "" {
			id, _ := os.ReadFile(f.job(name)) // squeue tells it too
			jobs = append(jobs, &job{status: status{id: string(jobID.Find(id))}, name: name, run: runOf(name), leaving: tree.Exists(f.job(name) + leaveSuffix)})
		}
	}
	return jobs, err
}

func (f Folder) forget(name string) {
	for _, suffix := range []string{noteSuffix, leaveSuffix, ""} {
		_ = os.Remove(f.job(name) + suffix) // what stays holds nothing, or is sealed
	}
}

func (f Folder) askToLeave(name string) {
	_ = errors.Join(os.MkdirAll(f.job(""), 0o700), os.WriteFile(f.job(name)+leaveSuffix, nil, 0o600)) // else it leaves when it finds no work
}

// note is what a job says of itself, when it starts and when it ends.
type note struct {
	ID       string `json:"id"`
	Node     string `json:"node"`
	Restarts int    `json:"restarts"`
	Ended    bool   `json:"ended,omitzero"` // by itself
	Idle     bool   `json:"idle,omitzero"`  // it found no work at all
	Error    string `json:"error,omitzero"`
	Refusal  bool   `json:"refusal,omitzero"` // Error is one
}

func noteBox(key keys.Secret) keys.Box { return keys.VaultWithRoot(key).Box("slurm note v1") }

func (f Folder) writeNote(name string, key keys.Secret, n note) error {
	plain, err := json.Marshal(n, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return durable.WriteFile(f.job(name)+noteSuffix, noteBox(key).Seal(name, plain))
}

func (f Folder) readNote(name string, key keys.Secret) (n note, ok bool) {
	content, err := os.ReadFile(f.job(name) + noteSuffix)
	if err == nil {
		content, err = noteBox(key).Open(name, content)
	}
	return n, err == nil && json.Unmarshal(content, &n) == nil
}

// openSelf opens the program that is running, even if its file has been replaced, where the system can.
func openSelf() (*os.File, error) {
	if f, err := os.Open("/proc/self/exe"); err == nil {
		return f, nil
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func copySelf(w io.Writer) error {
	self, err := openSelf()
	if err != nil {
		return err
	}
	defer self.Close()
	_, err = io.Copy(w, self)
	return err
}

var programName = sync.OnceValues(func() (string, error) {
	hash := sha256.New()
	err := copySelf(hash)
	return fmt.Sprintf("%s%.8x", programPrefix, hash.Sum(nil)), err
})

// installProgram returns the path of this program's copy. Unless other jobs may need them, it removes the copies of other versions.
func (f Folder) installProgram(otherJobs bool) (string, error) {
	name, err := programName()
	path := filepath.Join(string(f), name)
	if !otherJobs {
		f.removePrograms(name)
	}
	if err != nil || tree.Exists(path) {
		return path, err
	}
	file, err := durable.Create(path)
	if err != nil {
		return "", err
	}
	defer file.Abort()
	if err := errors.Join(copySelf(file), file.Chmod(0o700)); err != nil {
		return "", err
	}
	return path, file.Commit()
}

// removeUnused removes the files of the runs that do not go on, and the programs if no job can need them.
func (f Folder) removeUnused(goesOn func(run string) bool, hasJobs bool) {
	runs, _ := os.ReadDir(f.Run(""))
	for _, e := range runs {
		if !goesOn(e.Name()) {
			_ = os.RemoveAll(f.Run(e.Name())) // what stays is sealed
		}
	}
	if hasJobs {
		return
	}
	_ = os.RemoveAll(f.job(""))
	f.removePrograms("")
}

func (f Folder) removePrograms(except string) {
	entries, _ := os.ReadDir(string(f))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), programPrefix) && e.Name() != except || durable.IsTemp(e.Name()) {
			_ = os.Remove(filepath.Join(string(f), e.Name()))
		}
	}
}
