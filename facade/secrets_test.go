package facade_test

import (
	"fmt"
	"strings"
	"testing"

	"glados-agent/handoff/view"
	"glados-agent/keys"
)

func TestStoredSecretsAreMaskedEvenOnceReplacedOrRemoved(t *testing.T) {
	s := onStock(t)
	id := s.held(s.ada, "a\nfirst-value\nsecond-value\nline-one line-two\n")
	for _, set := range [][2]string{{"TOKEN", "first-value"}, {"TOKEN", "second-value"}, {"KEY", "line-one\r\nline-two"}} {
		s.Must(s.Gate.Secrets.Set(set[0], keys.NewSecret(set[1])))
	}
	s.Must(s.Gate.Secrets.Remove("TOKEN"))
	s.Restart()
	equal(t, "the names", fmt.Sprint(s.Gate.Secrets.Names()), "[KEY]")
	s.Release(id, view.Spec{})
	equal(t, "the release", s.ada.Read(id), "a\n***********\n************\n******** ********\n")
	lacks(t, fmt.Sprint(s.Gate.Recent(500)), "-value")
}

func TestBadSecretsAreRefused(t *testing.T) {
	s := onEngine(t)
	for _, name := range []string{"", "1A", "A=B", "A B", strings.Repeat("A", 65)} {
		fails(t, s.Gate.Secrets.Set(name, keys.NewSecret("value")), "not a name")
	}
	for _, value := range []string{"", "abc", "a\nb\nc\nd", "abcd\x00", strings.Repeat("a", 16<<10+1)} {
		fails(t, s.Gate.Secrets.Set("A", keys.NewSecret(value)), "4 bytes to 16 KiB")
	}
	fails(t, s.Gate.Secrets.Remove("A"), "no secret A")
}
