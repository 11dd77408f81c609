package view

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"glados-agent/keys/mask"
)

var token = "gho_" + strings.Repeat("aB3", 12)

func stars(s string) string { return strings.Repeat("*", len(s)) }

func TestMaskingDoesNotDependOnHowTheTextIsRead(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	secrets := []string{"known, with\na break", strings.Repeat("long", 100) + "!", ""}
	hidden := []string{token, "github_pat_" + strings.Repeat("x_1", 27), secrets[0], secrets[1]}
	var text, want string
	for range 300 {
		filler, secret := strings.Repeat(" high ghp_short ", random.IntN(8))+" ", hidden[random.IntN(len(hidden))]
		text, want = text+filler+secret, want+filler+stars(secret)
	}
	for _, size := range []int{1, 7, 333, 5000, len(text)} {
		var written strings.Builder
		w := mask.Secrets(secrets).Writer(&written)
		for chunk := range slices.Chunk([]byte(text), size) {
			_, _ = w.Write(chunk)
		}
		if err := w.Close(); err != nil || written.String() != want {
			t.Errorf("in writes of %d bytes: wrong text, %v", size, err)
		}
	}
	reader := masked(inMemory([]byte(text)), secrets)
	for range 500 {
		from := random.IntN(len(text))
		to := min(from+random.IntN(50), len(text))
		if got, err := ReadRange(reader, int64(from), int64(to)); err != nil || string(got) != want[from:to] {
			t.Fatalf("at %d: %q, %v; want %q", from, got, err, want[from:to])
		}
	}
}

func TestSecretsAreMaskedBeforeAnyCut(t *testing.T) {
	const secret = "left,right\nbelow"
	text := "a,b\n" + secret + "," + token + "\n"
	archive := zipOf("t.csv", text, token+".txt", "")
	archive.Secrets = []string{secret}
	table := source(Results, text)
	table.Secrets = archive.Secrets
	for _, c := range []struct {
		src  Source
		spec Spec
	}{
		{table, Spec{}}, {table, Spec{Form: Table, Columns: columns("a")}}, {table, Spec{Form: Lines, From: 2, To: 2}},
		{archive, Spec{}}, {archive, Spec{Member: "t.csv", Form: Table}},
	} {
		got, err := render(c.src, c.spec)
		if err != nil || !strings.Contains(got, "****") || strings.Contains(got, "left") || strings.Contains(got, "aB3") {
			t.Errorf("%v: %q, %v", c.spec, got, err)
		}
	}
	z, _ := OpenZip(zipOf("t", "x "+token).Data, nil)
	start, _ := z.Peek(t.Context(), z.Members[0], 10)
	if got, _ := ReadRange(start, 0, 99); string(got) != "x ********" {
		t.Errorf("a preview that ends inside a token shows %q", got)
	}
}
