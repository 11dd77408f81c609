package audit

import "testing"

const bigLog = 1_000_000

func BenchmarkNote(b *testing.B) {
	l, r := newSite(b, 0).open(Options{}), sample(1)
	b.ReportAllocs()
	for b.Loop() {
		l.Note(r)
	}
}

func BenchmarkBigLog(b *testing.B) {
	big := newSite(b, bigLog)
	for name, s := range map[string]site{"open": big, "open empty": newSite(b, 0)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, s.open(Options{}).Close())
			}
		})
	}
	for name, filter := range map[string]Filter{"page": {}, "absent agent": {Agent: "nobody"}, "absent text": {Text: "nowhere"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := big.reader().Before(b.Context(), End, 50, filter)
				must(b, err)
			}
		})
	}
}
