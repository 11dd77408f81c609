package engine

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"

	"glados-agent/internal/engine/metrics"
	"glados-agent/internal/number"
	"glados-agent/keys/mask"
)

// maxCurves bounds one trial's curves, in bytes.
const maxCurves = 256 << 20

// curveWriter seals a trial's curves as they are read. They are a stored format:
// chunks of whole CSV rows, each of a step, a metric and a value.
type curveWriter struct {
	spool  store
	masks  mask.Secrets
	rows   bytes.Buffer
	csv    *csv.Writer
	chunks []int64
	size   int
	err    error
}

func newCurveWriter(spool store, masks mask.Secrets) *curveWriter {
	w := &curveWriter{spool: spool, masks: masks}
	w.csv = csv.NewWriter(&w.rows)
	return w
}

func (w *curveWriter) add(v metrics.Value) {
	if w.size >= maxCurves {
		return
	}
	_ = w.csv.Write([]string{w.masks.Text(v.Step), w.masks.Text(v.Name), w.masks.Text(v.Text)}) // to memory
	if w.rows.Len() >= maxChunk {
		w.seal()
	}
}

func (w *curveWriter) seal() {
	if w.csv.Flush(); w.rows.Len() > 0 && w.err == nil {
		var offset int64
		offset, w.err = w.spool.append(kindChunk, w.rows.Bytes())
		w.chunks, w.size = append(w.chunks, offset), w.size+w.rows.Len()
	}
	w.rows.Reset()
}

// finish adds the curves to the trial's record.
func (w *curveWriter) finish(rec *record) error {
	if w.size >= maxCurves {
		rec.Warnings = append(rec.Warnings, fmt.Sprintf("its curves are cut off at %s; its results are whole", humanize.IBytes(maxCurves)))
	}
	w.seal()
	rec.Curves = w.chunks
	return w.err
}

// eachPoint visits the points of a trial's curves. A record with no curves has its result as its one point.
func (s spool) eachPoint(rec record, spec metrics.Spec, visit func(step, metric, value string) error) error {
	for _, offset := range rec.Curves {
		chunk, err := s.frame(kindChunk, offset)
		if err != nil {
			return err
		}
		rows := csv.NewReader(bytes.NewReader(chunk))
		rows.ReuseRecord, rows.FieldsPerRecord = true, 3
		for cells, err := rows.Read(); !errors.Is(err, io.EOF); cells, err = rows.Read() {
			if err == nil {
				err = visit(cells[0], cells[1], cells[2])
			}
			if err != nil {
				return err
			}
		}
	}
	if len(rec.Curves) > 0 {
		return nil
	}
	for i, name := range rec.Header {
		if _, ok := number.Parse(rec.Row[i]); !ok && !number.IsNaN(rec.Row[i]) || name == rec.Row[i] || spec.IsParameter(name) {
			continue
		}
		if err := visit("0", name, number.Bare(rec.Row[i])); err != nil {
			return err
		}
	}
	return nil
}

func (o *outputs) writeCurves(w io.Writer) error {
	table, spec := csv.NewWriter(w), metricsSpec(o.manifest)
	err := table.Write([]string{"trial", "step", "metric", "value"})
	if err == nil {
		err = o.each(func(rec record) error {
			trial := strconv.FormatInt(rec.Trial, 10)
			return o.spool.eachPoint(rec, spec, func(step, metric, value string) error {
				return table.Write([]string{trial, step, metric, value})
			})
		})
	}
	table.Flush()
	return errors.Join(err, table.Error())
}

// Point is a place on a curve. Its value may be NaN or infinite.
type Point struct{ Step, Value float64 }

// curve returns what a finished trial reported for a metric. A long curve is thinned evenly, and keeps its last point.
func (s spool) curve(rec record, metric string) ([]Point, error) {
	curve := thinned{most: maxShownPoints, stride: 1}
	err := s.eachPoint(rec, metrics.Spec{}, func(step, name, value string) error {
		if name == metric {
			curve.add(Point{numberOrNaN(step), numberOrNaN(value)})
		}
		return nil
	})
	return curve.points, err
}

func numberOrNaN(text string) float64 {
	if x, ok := number.Parse(text); ok {
		return x
	}
	return math.NaN()
}

// thinned keeps every point whose place is a multiple of stride, and the last.
type thinned struct {
	points             []Point
	most, stride, seen int
}

func (t *thinned) add(p Point) {
	if t.seen > 0 && (t.seen-1)%t.stride != 0 {
		t.points = t.points[:len(t.points)-1]
	}
	if len(t.points) == t.most {
		for i := 0; i < t.most; i += 2 {
			t.points[i/2] = t.points[i]
		}
		t.points, t.stride = t.points[:(t.most+1)/2], 2*t.stride
	}
	t.points, t.seen = append(t.points, p), t.seen+1
}
