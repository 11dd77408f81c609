package metrics

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

var (
	lowerIsBetter  = wordSet("loss error err mse rmse mae mape nll ppl perplexity wer cer fid regret cost logloss bpc")
	higherIsBetter = wordSet("acc accuracy auc auroc f1 precision recall score reward return r2 bleu rouge map iou miou dice psnr ssim ndcg mrr")
	splits         = map[string]int{"val": 3, "valid": 3, "validation": 3, "eval": 3, "dev": 3, "cv": 3, "test": 1, "train": -1, "training": -1}
)

// Direction is the way in which a metric gets better.
type Direction int

// The directions.
const (
	Unknown Direction = iota
	Lower
	Higher
)

// Goal guesses a metric's direction from the last word in its name that tells.
func Goal(name string) (goal Direction) {
	for word := range wordsOf(name) {
		if stem := strings.TrimRight(word, "0123456789"); lowerIsBetter[stem] {
			goal = Lower
		} else if higherIsBetter[word] || higherIsBetter[stem] {
			goal = Higher
		}
	}
	return goal
}

func wordsOf(name string) iter.Seq[string] {
	return strings.FieldsFuncSeq(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// Candidates returns the metrics that a sweep could optimise, the likeliest first:
// those with a known goal, and of these, those measured on validation data.
func (r Result) Candidates() (best Result) {
	merit := func(name string) (n int) {
		if Goal(name) != Unknown {
			n = 10
		}
		for word := range wordsOf(name) {
			n += splits[word]
		}
		return n
	}
	best.Names = slices.DeleteFunc(slices.Clone(r.Names), func(name string) bool { return stepRank(name) > 0 })
	slices.SortStableFunc(best.Names, func(a, b string) int { return merit(b) - merit(a) })
	for _, name := range best.Names {
		best.Values = append(best.Values, r.Values[slices.Index(r.Names, name)])
	}
	return best
}
