package view

import (
	"strings"
	"testing"
)

func TestWarnings(t *testing.T) {
	padding := strings.Repeat("a", 16<<10)
	for name, c := range map[string]struct {
		src          Source
		trials, last int64
		want         string
	}{
		"clean":                {source(Results, trials), 8, 100, ""},
		"as Windows saves it":  {source(Results, byteOrderMark+"é,b\r\n1,\t2\r\n\r\n"), 1, 0, ""},
		"ordinary words":       {source(Logs, "tokens: 123456\ntoken = 1234567\ntask-that-has-a-rather-long-name https://host:80/a@b\n"), 0, 0, ""},
		"at the size limit":    {source(Logs, strings.Repeat("a", largeBytes)), 0, 0, ""},
		"over the size limit":  {source(Logs, strings.Repeat("a", largeBytes+1)), 0, 0, "large"},
		"many tokens":          {source(Logs, strings.Repeat("1,", 8000)), 0, 0, "large"},
		"grown":                {source(Logs, "1234567890"), 0, 2, "5× last"},
		"missing rows":         {source(Results, trials), 10, 0, "2 rows missing"},
		"ragged":               {source(Results, "a,b\n1\n"), 0, 0, "ragged"},
		"stray quote":          {source(Results, "a,b\n\"1\n"), 9, 0, "malformed"},
		"empty":                {source(Results, ""), 9, 0, "empty"},
		"binary":               {source(Logs, "\x00\xff"), 0, 0, "binary"},
		"Latin-1":              {source(Logs, "caf\xe9"), 0, 0, "not UTF-8"},
		"escape":               {source(Logs, "\x1b[2J"), 0, 0, "hidden characters"},
		"carriage return":      {source(Logs, "a\rb"), 0, 0, "hidden characters"},
		"zero width":           {source(Logs, padding+"\u200b"), 0, 0, "hidden characters"},
		"GitHub token":         {source(Logs, padding+token), 0, 0, "secret?"},
		"assigned password":    {source(Logs, `"DB_PASSWORD": "correct-horse"`), 0, 0, "secret?"},
		"password in a URL":    {source(Logs, "mongodb://user:pw@host"), 0, 0, "secret?"},
		"private key":          {source(Logs, "-----BEGIN EC PRIVATE KEY"+"-----"), 0, 0, "secret?"},
		"names that lead away": {zipOf("../a", "", "/b", "", `c\..\..\d`, "", "./fine", ""), 0, 0, "unsafe names"},
		"bomb":                 {declaring(1 << 40), 0, 0, "zip bomb?"},
		"no zip":               {source(Archive, "text"), 0, 0, "malformed"},
	} {
		facts, err := Inspect(t.Context(), c.src)
		var got []string
		for _, w := range Warnings(facts, c.trials, c.last) {
			got = append(got, w.Short)
		}
		if err != nil || strings.Join(got, ", ") != c.want {
			t.Errorf("%s: %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestScannerDoesNotDependOnHowTheTextIsCut(t *testing.T) {
	for shift := range 8 {
		var s scanner
		for _, b := range []byte(strings.Repeat(" ", shift) + strings.Repeat("語😀\r\n", 5000)) {
			_, _ = s.Write([]byte{b})
		}
		if f := s.finish(); f.NotUTF8 || f.Hidden || f.Rows != 5000 {
			t.Errorf("shifted by %d: %#v", shift, f)
		}
	}
}
