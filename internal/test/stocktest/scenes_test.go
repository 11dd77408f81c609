package stocktest

import (
	"io"
	"strings"
	"testing"
	"time"

	"glados-agent/internal/glados"
)

const adder = `import configparser, sys
c = configparser.ConfigParser()
c.read(sys.argv[1])
x, y = int(c["DEFAULT"]["x"]), int(c["DEFAULT"]["y"])
open("AddNumResult.csv", "w").write(f"Addition,Subtraction\n{x + y},{x - y}\n")
`

// prepare does what was done to the real server between its recorded exchanges.
func (r *replay) prepare(x exchange) {
	r.Set(BackendDown, strings.HasSuffix(x.Case, "/backend_down"))
	r.Set(DatabaseDown, strings.HasSuffix(x.Case, "/mongo_down"))
	r.Set(NeverConnected, strings.HasSuffix(x.Case, "_at_web_start") || strings.HasSuffix(x.Case, "_first_connect"))
	switch x.Case {
	case "start/no_body":
		r.Settle()
		r.create("6b38a30601aea51ec392e6eb", "never started", adder, r.manifest)
		r.create("6b38a30701aea51ec392e6ec", "other starter", adder, r.manifest)
	case "start/again_after_job_expired":
		r.Settle()
		r.run("6b38a30901aea51ec392e6ed", "run twice", adder, r.manifest)
		r.ExpireJobs()
	case "status/success":
		r.Settle()
		r.runTheRest()
	}
}

func (r *replay) runTheRest() {
	r.Edit(r.run("6b38a30a01aea51ec392e6ee", "shared run", adder, r.manifest), func(e *Experiment) { e.SharedWith = []string{"dave"} })
	r.Edit(r.run("6b38a30b01aea51ec392e6f0", "shared then unfollowed", adder, r.manifest), func(e *Experiment) { e.SharedWith = []string{} })
	r.run("6b38a30c01aea51ec392e6f4", "one trial fails", adder+"assert (x, y) != (2, 1)", r.manifest)
	r.run("6b38a30d01aea51ec392e6f7", "all trials fail", "assert False", r.manifest)
	lacking := strings.Replace(r.manifest, "dumbTextArea: ''\n", "", 1)
	r.run("6b38a30e01aea51ec392e6f8", "invalid manifest", adder, lacking)
	tiny := strings.Replace(r.manifest, "integer\n  default: -1\n  min: 1\n  max: 2\n  step: 1", "float\n  default: -1\n  min: 1.0e-05\n  max: 0.001\n  step: 0.0005", 1)
	r.run("6b38a30e01aea51ec392e6f9", "runner crashed", adder, tiny)
	retried := r.run("6b38a30f01aea51ec392e6fa", "invalid manifest, job retried", adder, lacking)
	r.ExpireJobs()
	r.startAndSettle(retried)
	halfway := func(status glados.Status) func(*Experiment) {
		return func(e *Experiment) { e.Status, e.StartedOn, e.Current, e.Total = status, time.Now().UnixMilli(), 2, 4 }
	}
	r.Edit(r.create("6b38a31101aea51ec392e6fd", "cancelled run", adder, r.manifest), halfway(glados.Cancelled))
	r.Edit(r.create("6b38a31301aea51ec392e6fe", "running", adder, r.manifest), halfway(glados.Running))
	r.Edit(r.run("6b38a31601aea51ec392e6ff", "archived run", adder, r.manifest), func(e *Experiment) { e.Status = glados.Archived })
}

func (r *replay) create(recordedID, name, program, manifest string) (id string) {
	time.Sleep(2 * time.Millisecond) // listings are ordered by the millisecond
	c := r.Client("tok-carol")
	file := get(c.Upload(r.t.Context(), name+".py", section(program+"\n# "+name)))
	manifest = strings.Replace(manifest, "name: m\n", "name: "+name+"\n", 1)
	r.ids[recordedID] = get(c.Submit(r.t.Context(), file.ID, []byte(manifest)))
	return r.ids[recordedID]
}

func (r *replay) run(recordedID, name, program, manifest string) (id string) {
	id = r.create(recordedID, name, program, manifest)
	r.startAndSettle(id)
	return id
}

func (r *replay) startAndSettle(id string) {
	must(r.t, r.Client("tok-carol").Start(r.t.Context(), id))
	r.Settle()
}

func section(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

func TestTheNewestUploadOfANameRunsWhoeverSentIt(t *testing.T) {
	s := Start(t)
	mine := get(s.Client(Token).Upload(t.Context(), "a.py", section("mine")))
	get(s.Client("bad").Upload(t.Context(), "a.py", section("theirs")))
	get(s.Client(Token).Upload(t.Context(), "b.py", section("other")))
	if got := string(s.program(mine.ID).content); got != "theirs" {
		t.Fatalf("%q would run", got)
	}
}
