package mask

import (
	"slices"
	"strings"
	"testing"
)

func TestWriterPassesOnEachLineAndMasksAcrossWrites(t *testing.T) {
	const secret = "hunter2hunter2"
	text := strings.Repeat("a "+secret+"\r", 20) + strings.Repeat("no end "+secret, 900) + "\n"
	for _, size := range []int{1, 5, 4099, len(text)} {
		var written strings.Builder
		w := Lines(" " + secret + "\nab\n").Writer(&written)
		for chunk := range slices.Chunk([]byte(text), size) {
			_, _ = w.Write(chunk)
		}
		if written.String() != strings.ReplaceAll(text, secret, strings.Repeat("*", len(secret))) {
			t.Errorf("in writes of %d bytes: wrong text before Close", size)
		}
	}
}

func TestFinderSeesASecretAcrossWrites(t *testing.T) {
	padding := strings.Repeat("\x00", 1000)
	for text, want := range map[string]bool{padding + "hunter22" + padding: true, "hunter2" + padding + "2": false} {
		for _, size := range []int{1, 7, 1003, 4000} {
			finder := Finder{Secrets: Secrets{"hunter22"}}
			for part := range slices.Chunk([]byte(text), size) {
				_, _ = finder.Write(part)
			}
			if finder.Found != want {
				t.Errorf("in parts of %d: found is %v", size, finder.Found)
			}
		}
	}
}
