package view

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

const (
	largeBytes  = 32_000
	largeTokens = 10_000
	largeGrowth = 5
	bombRatio   = 100
)

const whatIsMasked = "only known ones are masked"

// Warning is something to know before a release.
type Warning struct {
	Short string // a word or two, for the queue
	Long  string
}

// Size writes a number of bytes for people.
func Size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

// Warnings lists what is notable about an artifact, the gravest first. Pass 0
// for a trial count or an earlier release that is unknown.
func Warnings(f Facts, trials, lastReleaseBytes int64) []Warning {
	var list []Warning
	add := func(applies bool, short, long string) {
		if applies {
			list = append(list, Warning{short, long})
		}
	}
	add(f.Secret, "secret?", "some text looks like a secret; "+whatIsMasked)
	add(f.Hidden && !f.Binary, "hidden characters", "it holds control, bidirectional or zero-width characters")
	add(f.Binary, "binary", "it holds binary content")
	add(f.NotUTF8 && !f.Binary, "not UTF-8", "some of it is not UTF-8 text; that part cannot be released")
	add(f.Bytes == 0, "empty", "it is empty")
	add(f.Unreadable != "" && f.Bytes > 0, "malformed", f.Unreadable)
	add(f.UnsafeNames > 0, "unsafe names", Count(f.UnsafeNames, "member")+" would unpack outside the archive's folder")
	add(f.Unpacked > MaxMemberBytes && f.Unpacked/bombRatio > f.Bytes, "zip bomb?",
		fmt.Sprintf("%s would unpack to %s", Size(f.Bytes), Size(f.Unpacked)))
	add(f.Ragged > 0, "ragged", Count(f.Ragged, "row")+" with more or fewer cells than the header")
	add(f.Kind == Results && f.Unreadable == "" && f.Rows < trials, Count(trials-f.Rows, "row")+" missing",
		Count(f.Rows, "row")+" for "+Count(trials, "trial"))
	add(f.Bytes > largeBytes || f.Tokens > largeTokens, "large", "large: "+f.String())
	if lastReleaseBytes > 0 {
		growth := f.Bytes / lastReleaseBytes
		add(growth >= largeGrowth, fmt.Sprintf("%d× last", growth),
			fmt.Sprintf("%d times the size of the last release (%s)", growth, Size(lastReleaseBytes)))
	}
	return list
}

// String gives the size in bytes, rows and tokens.
func (f Facts) String() string {
	noun := "line"
	switch {
	case f.Kind == Archive:
		return Size(f.Bytes) + ", " + Count(f.Rows, "member")
	case f.Kind.IsTable() && f.Unreadable == "":
		noun = "row"
	}
	return fmt.Sprintf("%s, %s, ~%s", Size(f.Bytes), Count(f.Rows, noun), Count(f.Tokens, "token"))
}
