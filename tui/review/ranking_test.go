package review

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"glados-agent/handoff/view"
)

// searched is a search over six parameters, in which some trials were stopped early and one failed.
func searched(seed uint64) Input {
	random := rand.New(rand.NewPCG(seed, 2))
	table := "Experiment Run,train_loss,val_loss,data_dir,optimizer.learning_rate,optimizer.weight_decay,optimizer.name,model.dropout,model.hidden_size,batch_size,Trial Status\n"
	curves := "trial,step,metric,value\n"
	for trial := range 60 {
		miss := random.NormFloat64() * 1.3 * math.Pow(0.975, float64(trial))
		floor, steps, status := 0.08+0.25*miss*miss+0.05*random.Float64(), 27, "passed"
		if floor > 0.2 && trial > 5 {
			steps, status = []int{3, 9}[trial%2], "stopped early"
		}
		var loss float64
		for step := 1; step <= steps; step++ {
			loss = floor + 2*math.Exp(-float64(step)/(3+float64(trial%3)))*(1+0.05*random.NormFloat64())
			curves += fmt.Sprintf("%d,%d,val_loss,%v\n", trial, step, loss)
		}
		results := fmt.Sprintf("%v,%v", 0.8*loss, loss)
		if trial == 11 {
			results, status = ",", "failed"
		}
		table += fmt.Sprintf("%d,%s,/private/data,%v,%v,%s,%v,%d,%d,%s\n", trial, results, math.Pow(10, miss-3), math.Pow(10, -2-4*random.Float64()),
			[]string{"adam", "sgd", "rmsprop"}[random.IntN(3)], random.Float64()/2, 32<<random.IntN(5), 16<<random.IntN(4), status)
	}
	swept := strings.Fields("optimizer.learning_rate optimizer.weight_decay optimizer.name model.dropout model.hidden_size batch_size")
	in := artifact(view.Results, table)
	in.Source.Parameters, in.Source.Private = append([]string{"data_dir"}, swept...), []string{"data_dir"}
	in.Source.Search = view.Search{Metric: "val_loss", Swept: swept, LogScale: swept[:2], Curves: func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(curves)), nil
	}}
	return in
}

func search60() Input {
	in := searched(1)
	in.Previous = new(searched(2).Source)
	return in
}

// In seeds, lr 3 is best. lr 1 would be by its one good seed, and lr 4 by the value at which it was stopped.
const seeds = `Experiment Run,acc,key,lr,seed,Trial Status
0,0.95,hunter2,1,1,passed
1,,hunter2,1,2,failed
2,0.25,hunter2,2,1,passed
3,0.75,hunter2,2,2,passed
4,0.625,hunter2,3,1,passed
5,0.625,hunter2,3,2,passed
6,0.99,hunter2,4,1,stopped early
7,nan,hunter2,4,2,passed
`

func repeated() Input {
	in := artifact(view.Results, seeds)
	in.Source.Parameters, in.Source.Private = []string{"key", "lr", "seed"}, []string{"key"}
	in.Source.Search = view.Search{Metric: "acc", Maximize: true, Swept: []string{"lr", "seed"}, RepeatOver: "seed"}
	return in
}

func TestTheReviewOpensOnTheDefaultView(t *testing.T) {
	for name, text := range map[string]string{
		"ranked": seeds, "no such metric": "a\n2\n1\n", "twice": "acc,acc\n1,2\n2,1\n", "ragged": "acc,b\n1,2\n3\n", "broken": "acc\n1\n\"", "empty": "",
	} {
		in := repeated()
		if in.Source.Data = section(text); name != "ranked" {
			in.Source.Private = nil
		}
		spec, err := view.Default(t.Context(), in.Source)
		var want strings.Builder
		if err != nil || view.Render(t.Context(), &want, in.Source, spec) != nil || strings.Count(want.String(), "\n") != strings.Count(text, "\n") {
			t.Fatalf("%s: the default is %q, %v", name, want.String(), err)
		}
		o := start(t, in)
		if o.Chosen() != nil {
			t.Errorf("%s: a guess would be released", name)
		}
		o.settle()
		if o.wouldRelease(want.String()); !same(*o.Chosen(), spec) {
			t.Errorf("%s: it opens on %s", name, o.Chosen().Describe())
		}
	}
}

func TestOnlyAPassedTrialIsTheBest(t *testing.T) {
	const best = "Experiment Run,acc,lr,seed,Trial Status\n0,0.95,1,1,passed\n"
	open(t, repeated()).sees("acc = 0.95").press("t1 enter").wouldRelease(best)
	open(t, repeated()).press("a s s t1 enter").wouldRelease(best)
	open(t, repeated()).press("space S").wouldRelease("column,numbers,not_numbers,min,max,mean,stddev\nacc,5,2,0.25,0.95,0.64,0.2553184286\n")
	open(t, repeated()).press("tab tab").sees("★ 0.95", "× 1 stopped")
	in := repeated()
	in.LastSpec = &view.Spec{Form: view.Table, Sort: view.Sort{Column: view.Column{Name: "acc"}, Descending: true}, Limit: 1}
	open(t, in).press(".").wouldRelease(best)
	open(t, repeated()).press("l s s t1 enter").wouldRelease("Experiment Run,acc,lr,seed,Trial Status\n6,0.99,4,1,stopped early\n") // by a parameter
}

func TestTheBestFew(t *testing.T) {
	const header, settings = "acc_mean,acc_stddev,acc_count,lr,Trial Status\n", "0.625,0,2,3,passed\n0.5,0.3535533906,2,2,passed\n"
	open(t, repeated()).press("b").sees("the first 5 settings", "over seed").wouldRelease(header + settings)
	open(t, repeated()).press("m").wouldRelease(header + settings + "0.95,,1,1,incomplete\n,,0,4,incomplete\n")
	open(t, repeated()).press("space b").wouldRelease("acc_mean,acc_stddev,acc_count\n0.625,0,2\n0.5,0.3535533906,2\n").
		press("m t1 enter").wouldRelease("acc\n0.95\n")
	open(t, repeated()).press("l f 2 enter b").wouldRelease(header + "0.5,0.3535533906,2,2,passed\n")
	if o := open(t, repeated()).press("f >0.5 enter b").sees("first clear the filter on acc"); !o.Spec().Group.IsZero() {
		t.Error("the filter was dropped")
	}
	open(t, results()).press("b").sees("no goal is known", "first 5 rows by loss, lowest first").press("s b").sees("by loss, highest first")
	open(t, results()).press("l b").sees("by accuracy")
}

func TestShortening(t *testing.T) {
	for _, c := range []struct {
		text string
		w    int
		want string
	}{
		{"0.123456789", 30, "0.123457"}, {"0.000012345678", 30, "1.235e-5"}, {"1.2345678e-07", 30, "1.235e-7"}, {"0.00012345", 6, "1.2e-4"},
		{"123456789012", 30, "123456789012"}, {"123456789012", 6, "1.2e11"}, {"-0.99999999", 5, "-1.00"}, {"-1.5e-100", 5, "…"}, {"rmsprop", 5, "rmsp…"},
	} {
		if got := shortValue(c.text, c.w); got != c.want {
			t.Errorf("%s in %d is %s, want %s", c.text, c.w, got, c.want)
		}
	}
	if a, b := shortName("encoder.learning_rate", 9), shortName("decoder.learning_rate", 9); a != "e.lea_rat" || b != "d.lea_rat" {
		t.Error(a, b)
	}
}

func TestCurvesOfAnyNumbersKeepToTheirSize(t *testing.T) {
	values := []float64{0, 1, 1 + 1e-15, -1, 5e-324, 1e-300, math.MaxFloat64, -math.MaxFloat64, math.Inf(1), math.NaN()}
	o := open(t, results())
	for _, a := range values {
		for _, b := range values {
			curves := []Curve{{Points: []view.Point{{X: a, Y: b}, {X: b, Y: a}, {X: a, Y: a}}, Marked: true, Steps: true}, {}}
			if lines := DrawCurves(o.theme, curves, 40, 6); len(lines) != 6 && !math.IsNaN(a*0) {
				t.Errorf("%v, %v: %d lines", a, b, len(lines))
			}
		}
	}
}

func TestAMemberWithASecretWarns(t *testing.T) {
	in := artifact(view.Archive, zipOf("a.txt", "fine\n", "b.txt", "using open-sesame\n"))
	in.Source.Secrets = []string{"open-sesame"}
	o := open(t, in)
	if strings.Contains(o.press("enter").screen(), "secret") {
		t.Errorf("a clean member warns:\n%s", o.screen())
	}
	o.press("esc j enter").sees("this member seems to hold a secret").wouldRelease("using ***********\n")
}
