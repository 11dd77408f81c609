package demo

import (
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The example's metric, of which less is better, and its swept parameters.
const metric = "val_loss"

var parameters = []string{"lr", "hidden", "spread"}

// answer names the best setting in a release, which may be any view that the operator chose.
func answer(released string) string {
	const none = "What you released has no trial with a " + metric + ", so I cannot name the best."
	reader := csv.NewReader(strings.NewReader(released))
	reader.Comment = '#'
	rows, err := reader.ReadAll()
	if err != nil || len(rows) == 0 || !slices.Contains(rows[0], metric) {
		return none
	}
	header, trials := rows[0], rows[1:]
	column := slices.Index(header, metric)
	var best []string
	lowest := math.Inf(1)
	for _, row := range trials {
		if loss, err := strconv.ParseFloat(row[column], 64); err == nil && loss < lowest {
			best, lowest = row, loss
		}
	}
	if best == nil {
		return none
	}
	var setting []string
	for i, name := range header {
		if slices.Contains(parameters, name) {
			setting = append(setting, "--"+name+"="+best[i])
		}
	}
	if setting == nil {
		setting = []string{"a setting that you withheld"}
	}
	return fmt.Sprintf("The best of the %d that you released has %s %s, with\n  %s", len(trials), metric, best[column], strings.Join(setting, " "))
}
