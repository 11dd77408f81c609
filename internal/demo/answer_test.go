package demo

import (
	"strings"
	"testing"
)

func TestTheAnswerIsReadFromTheRelease(t *testing.T) {
	for released, want := range map[string]string{
		"Experiment Run,val_loss,accuracy,hidden,lr\n0,nan,0,2,1\n1,0.5,1,3,0.1\n2,1e-2,1,8,0.20\n3,,,4,1\n# an error\n": "of the 4 that you released has val_loss 1e-2, with\n  --hidden=8 --lr=0.20",
		"val_loss\n0.3\n": "0.3, with\n  a setting that you withheld",
		"val_loss,lr\n":   "cannot name the best",
		"lr\n0.1\n":       "cannot name the best",
		"val_loss,lr\n1":  "cannot name the best",
		"":                "cannot name the best",
	} {
		if got := answer(released); !strings.Contains(got, want) {
			t.Errorf("for %q: %s", released, got)
		}
	}
}
