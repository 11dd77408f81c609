package view

import "testing"

func TestWrappedNumbersCountAsNumbers(t *testing.T) {
	const text = "x,loss,acc\n1,tensor(10.2500),9%\n2,\"tensor(2.5000, device='cuda:0')\",93%\n3,tensor(9.5000e-05),inf\n4,np.float32(0.3),[48]\n"
	x := columns("x")
	for want, spec := range map[string]Spec{
		"x\n3\n4\n2\n1\n": {Form: Table, Columns: x, Sort: byLoss},
		"x\n3\n4\n":       {Form: Table, Columns: x, Filters: where("loss", "<", "1")},
		"x\n2\n3\n":       {Form: Table, Columns: x, Filters: where("acc", ">", "50%")},
		"x\n1\n2\n4\n":    {Form: Table, Columns: x, Filters: where("acc", "<", "inf")},
		"column,numbers,not_numbers,min,max,mean,stddev\nacc,4,0,9,inf,inf,\n":          {Form: Statistics, Columns: columns("acc")},
		"column,numbers,not_numbers,min,max,mean,stddev\nacc,3,0,9,93,50,42.03569911\n": {Form: Statistics, Columns: columns("acc"), Filters: where("x", "!=", "3")},
	} {
		if got, err := render(source(Results, text), spec); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", spec.Describe(), got, err, want)
		}
	}
	p, err := NewPlot(t.Context(), inMemory([]byte(text)), PlotSpec{X: Column{Name: "acc"}, Y: byLoss.Column})
	if err != nil || p.Points != 3 || p.Skipped != 1 || p.X.Max != 93 || p.Y.Max != 10.25 {
		t.Errorf("plotted %d points up to %v, %v; %v", p.Points, p.X.Max, p.Y.Max, err)
	}
}
