package metrics

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
)

// printedValues lists what is found in output, as "name=text" or "name=text@step", when it is written in pieces of that size.
func printedValues(spec Spec, output string, size int) string {
	var found []string
	p := NewPrinted(spec, func(v Value) { found = append(found, strings.TrimSuffix(v.Name+"="+v.Text+"@"+v.Step, "@")) })
	for ; output != ""; output = output[min(size, len(output)):] {
		_, _ = p.Write([]byte(output[:min(size, len(output))]))
	}
	p.Flush()
	return strings.Join(found, "; ")
}

func TestPrintedLines(t *testing.T) {
	for output, want := range map[string]string{
		"loss=0.31":                                   "loss=0.31",
		"loss: 0.31\r\nloss: 0.31\r\n":                "loss=0.31; loss=0.31",
		"a=1,b=-2.5e-3;c = .5 | d:\t+7.":              "a=1; b=-2.5e-3; c=.5; d=+7",
		"epoch=3 loss=nan acc=-inf note=info":         "epoch=3@3; loss=nan@3; acc=-inf@3",
		"Epoch 2 train loss: 0.5 val loss: 0.6":       "train loss=0.5@2; val loss=0.6@2",
		"loss=0.3 kl loss=0.1":                        "loss=0.3; kl loss=0.1",
		"all went well val/loss=0.2":                  "val/loss=0.2",
		"final val_loss: 0.2, best val_loss: 0.1":     "val_loss=0.2; best val_loss=0.1",
		"epoch 2 acc 54% after loss 3 of 5, done 40%": "acc=54@2",
		"Test accuracy: 93.5%, Acc@1: 7 %":            "Test accuracy=93.5; Acc@1=7",
		"Accuracy (test): 0.9, R²: 0.5":               "Accuracy (test)=0.9; R²=0.5",
		"parameters: 1,234,567":                       "parameters=1234567",
		"Epoch [1/5], Step [100/600], Loss: 0.25":     "Loss=0.25@1",
		"step 100: train loss 2.1, val loss 2.2":      "train loss=2.1@100; val loss=2.2@100",
		"│     test_acc     │     0.93     │":         "test_acc=0.93",
		"  eval_loss     =     0.31":                  "eval_loss=0.31",
		"\x1b[32mloss\x1b[0m: \x1b[1m0.31\x1b[0m":     "loss=0.31",
		"INFO:root:loss:0.31":                         "loss=0.31",
		"2024-05-01 12:30:45,123 INFO loss: 0.3":      "loss=0.3",
		"[2024-05-01T12:30:45][__main__] - f1=0.3":    "f1=0.3",
		"I0501 12:30:45.1 77 train.py:88] acc: 0.3":   "acc=0.3",
		"Result(loss=0.3, width=4)":                   "loss=0.3",

		"loss=tensor(0.31, device='cuda:0', grad_fn=<NllLossBackward0>) acc=tensor(1.)": "loss=0.31; acc=1",
		`{"step": 5, "val": {"loss": 0.3, "top 1": NaN}, "ok": true, "n":2}`:            "step=5@5; val.loss=0.3@5; val.top 1=NaN@5; n=2@5",
		"{\n  \"val\": {\n    \"loss\": 0.3\n  },\n  \"acc\": 1\n}\n":                   "val.loss=0.3; acc=1",
		"metrics: {'loss': np.float64(0.3), 'grad_norm': '1.5', 'epoch': 0.5}":          "loss=0.3@0.5; grad_norm=1.5@0.5; epoch=0.5@0.5",

		"Epoch 1/2\n\r1/2 [=>..] - ETA: 0s - loss: 0.9\b\b\r2/2 [====] - 1s 2ms/step - loss: 0.8 - val_loss: 0.7\n": "loss=0.9@1; loss=0.8@1; val_loss=0.7@1",
		"\rEpoch 0:  50%|█ | 1/2 [00:01<00:01, 9.1it/s, loss=0.5]\rEpoch 0: 100%|██| 2/2 [00:02<00:00, loss=0.5]" +
			"\rEpoch 1:  50%|█ | 1/2 [00:01<00:01, 9.1it/s, loss=0.4]\n": "loss=0.5@0; loss=0.4@1",

		"Training:  45%|████ | 45/100":                           "",
		"started: 12:30:45, date: 2024-05-01, on: 01/05/2024":    "",
		"took: 3.2s torch: 2.1.0 host: 10.0.0.1 id=3fa9":         "",
		"see http://localhost:6006/?run=3&loss=1 or cuda:0":      "",
		"python train.py --rate=0.1 shape=(3, 4) sizes: [1, 2]":  "",
		"Linear(in_features=784, out_features=10)":               "",
		"Accuracy: 9800/10000 (98%) loss: 0,31":                  "",
		"a.py:3: UserWarning: max_iter=200\n  fit(tol=1, x=2)\n": "",

		"Traceback (most recent call last):\n  File \"a.py\", line 3\n    loss = 1.0\nValueError: size: 3\nacc=1\n": "acc=1",
	} {
		for _, size := range []int{1, 7, 1 << 20} {
			if got := printedValues(Spec{}, output, size); got != want {
				t.Errorf("%q in pieces of %d:\n got %s\nwant %s", output, size, got, want)
			}
		}
	}
}

func TestPrintedLinesFollowTheSpec(t *testing.T) {
	spec := Spec{
		Metric: "wall gap", Parameters: []string{"lr"},
		Patterns: map[string]*regexp.Regexp{"accuracy": regexp.MustCompile(`Accuracy: .*\((\d+)%\)`)},
	}
	got := printedValues(spec, "lr=0.1 accuracy=5\nAccuracy: 98/100 (98%)\nthe wall gap=3\nFinal wall gap: 2\nwall gap 1.5", 9)
	if want := "accuracy=98; wall gap=3; wall gap=2; wall gap=1.5"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyTheEndOfAHugeLineIsHeld(t *testing.T) {
	var last Value
	p := NewPrinted(Spec{}, func(v Value) { last = v })
	for range 64 {
		_, _ = p.Write(bytes.Repeat([]byte("."), 64<<10))
	}
	_, _ = p.Write([]byte(" loss=0.5\n"))
	if last.Number != 0.5 || cap(p.partial) > 4*maxPrintedLine {
		t.Errorf("got %+v, holding %d bytes", last, cap(p.partial))
	}
}

func BenchmarkPrinted(b *testing.B) {
	for name, line := range map[string]string{
		"metrics": "2024-05-01 12:30:45 INFO epoch=3 train loss: 0.3141 val_acc=0.9265\n",
		"prose":   "loading the next shard of the data set from the disk, which takes a while\n",
	} {
		b.Run(name, func(b *testing.B) {
			data, p := bytes.Repeat([]byte(line), 1000), NewPrinted(Spec{}, func(Value) {})
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				_, _ = p.Write(data)
			}
		})
	}
}
