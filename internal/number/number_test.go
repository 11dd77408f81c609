package number

import (
	"math"
	"testing"
)

func TestParse(t *testing.T) {
	for want, cells := range map[float64][]string{
		0.3: {
			" 0.3 ", "3e-1", "tensor(0.3000)", "tensor(0.3, device='cuda:0', grad_fn=<NllLossBackward0>)", "tensor([[0.3]], dtype=torch.float64)",
			"np.float32(0.3)", "array(0.3)", "array([0.3], dtype=float32)", "Array(0.3, dtype=float32, weak_type=True)", "[0.3]", "(0.3,)",
			"tf.Tensor(0.3, shape=(), dtype=float32)", "tf.Tensor([0.3], shape=(1,), dtype=float32)", "Decimal('0.3')", "[tensor(0.3)]",
			"<tf.Tensor: shape=(), dtype=float32, numpy=0.3>", "<tf.Tensor: shape=(1,), dtype=float32, numpy=array([0.3], dtype=float32)>",
		},
		93:           {"93%", "93.0 %", "tensor(93.)", "np.int64(93)"},
		math.Inf(1):  {"inf", "Inf", "Infinity", "tensor(inf)"},
		math.Inf(-1): {"-inf"},
	} {
		for _, cell := range cells {
			if got, ok := Parse(cell); !ok || got != want {
				t.Errorf("%q: got %v, %v; want %v", cell, got, ok, want)
			}
		}
	}
	for _, cell := range []string{
		"", "%", "[]", "nan", "-nan", "tensor(nan)", "NA", "info", "ERROR", "[1, 2]", "[1 2]", "tensor([1., 2.])", "tensor(1, 2)", "resnet(50)", "Dropout(0.3)",
		"[tensor(1., device='cuda:0'), tensor(2., device='cuda:0')]", "1e999",
	} {
		if got, ok := Parse(cell); ok {
			t.Errorf("%q is read as %v", cell, got)
		}
	}
}
