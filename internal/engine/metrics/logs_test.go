package metrics

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/syndtr/goleveldb/leveldb/journal"
	"google.golang.org/protobuf/encoding/protowire"
)

func message(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, "")))
}

func varint(number protowire.Number, n uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), n))
}

// item is wandb's, with its keys separated by spaces.
func item(keys, value string, more ...string) string {
	for key := range strings.FieldsSeq(keys) {
		more = append(more, message(2, key))
	}
	return message(1, append(more, message(16, value))...)
}

func wandbLog(records ...string) string {
	var file bytes.Buffer
	log := journal.NewWriter(&file)
	for _, record := range append([]string{""}, records...) {
		w, _ := log.Next()
		_, _ = w.Write([]byte(record))
	}
	_ = log.Close()
	return ":W&B\xe1\xbe\x00" + file.String()[7:]
}

func eventFile(events ...string) (file string) {
	for _, event := range events {
		file += string(binary.LittleEndian.AppendUint64(nil, uint64(len(event)))) + "sum1" + event + "sum2"
	}
	return file
}

func float32Bytes(x float32) string {
	return string(binary.LittleEndian.AppendUint32(nil, math.Float32bits(x)))
}

func scalarEvent(step uint64, tag string, x float32) string {
	return varint(2, step) + message(5, message(1, message(1, tag), "\x15"+float32Bytes(x)))
}

func tensorEvent(step uint64, tag string, tensor ...string) string {
	return varint(2, step) + message(5, message(1, message(1, tag), message(8, tensor...)))
}

func TestWandb(t *testing.T) {
	log := wandbLog(
		message(2, item("loss", "0.5"), item("_step", "10"), item("_runtime", "3"), item("val acc", "1"), item("ok", "true")),
		message(4, strings.Repeat("x", 70_000)), // spans blocks
		message(2, item("_step", "20"), item("loss", "NaN"), item("val", `{"acc": 2}`), item("img width", "8"), item("img _type", `"image-file"`)),
		message(3, item("best", "7"), item("val acc", "2"), item("loss", "0.5", varint(3, 1))),
		message(2, item("loss", "123456789")),
	)
	got, report := curvesOf(t, Spec{}, folder{"wandb/offline-run-1/run-1.wandb": log[:len(log)-3]}.output())
	if want := "loss 10:0.5 20:NaN; val.acc 10:1 20:2; best 0:7"; got != want || len(report.Warnings) > 0 {
		t.Errorf("got %s %q, want %s", got, report.Warnings, want)
	}
}

func TestTensorBoard(t *testing.T) {
	train := eventFile(
		scalarEvent(0, "Loss/all", 0.1), scalarEvent(5, "Loss/all", float32(math.NaN())),
		tensorEvent(1, "loss", varint(1, 1), message(2), message(4, float32Bytes(0.3))),
		tensorEvent(3, "packed", varint(1, 1), message(5, float32Bytes(2))),
		tensorEvent(1, "count", varint(1, 9), message(10, "\x07")),
		tensorEvent(1, "vector", varint(1, 1), message(2, message(2, varint(1, 1))), message(4, float32Bytes(1))),
		strings.Repeat("x", maxRecord+1), scalarEvent(9, "late", 1), scalarEvent(10, "late", 2),
	)
	got, _ := curvesOf(t, Spec{}, folder{
		"logs/train/events.out.tfevents.1":      train[:len(train)-6],
		"logs/validation/events.out.tfevents.1": eventFile(scalarEvent(1, "loss", 0.4)),
	}.output())
	if want := "Loss/all 0:0.1 5:nan; train/loss 1:0.3; packed 3:2; count 1:7; late 9:1; validation/loss 1:0.4"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBufferedLogsComeLastForAnInterruptedTrial(t *testing.T) {
	files := folder{"stdout": "a=1\na=2\na=3", "events.out.tfevents.1": eventFile(scalarEvent(0, "a", 1), scalarEvent(1, "a", 2))}
	for interrupted, want := range map[bool]string{false: "a 0:1 1:2", true: "a 0:1 1:2 2:3"} {
		out := files.output()
		out.Interrupted = interrupted
		if got, _ := curvesOf(t, Spec{}, out); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzCollect(f *testing.F) {
	for _, seed := range []string{
		"Epoch [1/2] val loss (x): tensor(0.3) {'a': {'b': 1}}\r", `{"a": [1, {"b": NaN}]}`, "a,b\n1,\n,2\n",
		wandbLog(message(2, item("a", "1"))), eventFile(scalarEvent(1, "a", 1)),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, name := range []string{"stdout", "log.csv", "run.wandb", "events.out.tfevents.1"} {
			_, report := curvesOf(t, Spec{Metric: "val loss"}, folder{name: content}.output())
			for i, value := range report.Values {
				if !isNumber(value) || !isName(report.Names[i]) {
					t.Errorf("%q", report.Result)
				}
			}
		}
	})
}
