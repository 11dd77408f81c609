package tuning

import (
	_ "embed" // for the script
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"time"

	"glados-agent/internal/search"
)

//go:embed helper.py
var script string

// Python is a process that runs Optuna and scikit-learn on one thread.
type Python struct {
	cmd     *exec.Cmd
	input   io.WriteCloser
	replies *json.Decoder
	fail    func(error)
}

// StartPython runs the given interpreter. Any error, now or later, goes to fail, which must not return.
func StartPython(interpreter string, fail func(error)) *Python {
	py := &Python{cmd: exec.Command(interpreter, "-c", script), fail: fail}
	py.cmd.Env, py.cmd.Stderr = append(os.Environ(), "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"), os.Stderr
	output, err := py.cmd.StdoutPipe()
	py.check(err)
	py.input, err = py.cmd.StdinPipe()
	py.check(err)
	py.replies = json.NewDecoder(output)
	py.check(py.cmd.Start())
	return py
}

// Close ends the process.
func (py *Python) Close() {
	py.check(py.input.Close())
	py.check(py.cmd.Wait())
}

func (py *Python) check(err error) {
	if err != nil {
		py.fail(fmt.Errorf("running Python: %w", err))
	}
}

// call runs a function of helper.py. Each returns a list of numbers.
func (py *Python) call(function string, args ...any) (reply []float64) {
	py.check(json.NewEncoder(py.input).Encode(append([]any{function}, args...)))
	py.check(py.replies.Decode(&reply))
	return reply
}

// Optuna is one of Optuna's samplers, for one worker. A process has one at a time.
type Optuna struct {
	// Spent is the processor time of its suggestions so far.
	Spent   time.Duration
	py      *Python
	problem Problem
	told    int
}

// Optuna starts a study with the named sampler, "TPESampler" being the default, and its default settings.
func (py *Python) Optuna(sampler string, p Problem, seed uint64) *Optuna {
	py.call("start", sampler, p.Params, seed)
	return &Optuna{py: py, problem: p}
}

// Next tells Optuna of a failure as an infinite loss, since it would otherwise learn nothing from it.
func (o *Optuna) Next(trials []search.Trial) (search.Point, bool) {
	for _, t := range trials[o.told:] {
		loss := t.Loss
		if t.State == search.Failed {
			loss = math.Inf(1)
		}
		o.py.call("tell", o.problem.Values(t.Point), fmt.Sprint(loss))
	}
	o.told = len(trials)
	reply := o.py.call("ask")
	o.Spent += time.Duration(reply[0] * float64(time.Second))
	point := make(search.Point, len(o.problem.Params))
	for i, param := range o.problem.Params {
		point[i] = param.coordinate(reply[1+i])
	}
	return point, true
}

var networkParams = []Param{
	logarithmic(1e-5, 1), logarithmic(1e-6, 10), logInteger(8, 128), logInteger(16, 256), linear(0, 0.99), choice(3), choice(2),
}

// Tasks are real scikit-learn models on data sets that come with it. Their optima are unknown.
func (py *Python) Tasks() []Problem {
	task := func(name, function string, params ...Param) Problem {
		return Problem{Name: name, Params: params, Loss: func(x []float64) float64 { return py.loss(function, x) }}
	}
	return []Problem{
		task("SVR on diabetes", "svr", logarithmic(1e-2, 1e3), logarithmic(1e-5, 10), logarithmic(1e-3, 2), choice(2)),
		task("boosting on breast cancer", "boosting", logarithmic(1e-3, 1), integer(5, 40), integer(1, 6), linear(0.2, 1), logInteger(1, 60), linear(0.03, 0.5)),
		task("network on digits", "network", networkParams...),
	}
}

// Training is the last of the tasks, for a caller that trains it with Epoch.
var Training = Problem{Name: "network on digits", Params: networkParams}

// Epoch trains a network for one more epoch, or a new one if the epoch is 1, and returns its validation loss.
func (py *Python) Epoch(values []float64, epoch int) float64 { return py.loss("epoch", values, epoch) }

// loss is NaN if the model could not be fitted.
func (py *Python) loss(function string, args ...any) float64 {
	if reply := py.call(function, args...); len(reply) > 0 {
		return reply[0]
	}
	return math.NaN()
}
