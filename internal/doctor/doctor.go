// Package doctor checks the operator's machine, and gives a remedy for each
// thing that is amiss. It changes no setting.
package doctor

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/hosts"
	"glados-agent/internal/visible"
)

// Level is how much a finding matters.
type Level string

// Only a Fault means that something is broken or leaking now.
const (
	OK      Level = "ok"
	Note    Level = "note"
	Warning Level = "warning"
	Fault   Level = "fault"
)

// Finding is the result of one check.
type Finding struct {
	Level                 Level
	Subject, Text, Remedy string
}

// Setup is what is examined.
type Setup struct {
	// Gateway is this program and its home, which the clients should name.
	Gateway hosts.Gateway
	// Login tries the stored login. An error's next step follows "\nhint: ".
	Login func(context.Context) (summary string, err error)
	// Slurm reads the policy's slurm key, and is nil without one.
	Slurm func() (*slurm.Config, error)
	// Dial connects to the broker's socket.
	Dial func(path string) (*net.UnixConn, error)
	// PassphraseFile may lie in a home that has no vault yet.
	PassphraseFile string
	// Unattended means that there is no way to get the passphrase.
	Unattended bool
}

// Examine runs every check.
func Examine(ctx context.Context, s Setup) []Finding {
	dir := s.Gateway.Home
	findings := []Finding{checkHome(dir, s.PassphraseFile), checkConsole(dir, s.Dial), checkLogin(ctx, s)}
	for _, client := range hosts.Clients {
		findings = append(findings, checkClient(client, s.Gateway))
	}
	findings = append(findings, checkConfine(s.Gateway), checkTrials(s.Gateway.Binary), checkPython(ctx, s.Gateway.Home))
	findings = append(findings, checkSlurm(ctx, s)...)
	findings = append(findings, checkLogout(ctx)...)
	return append(findings, checkTokens(ctx, dir)...)
}

const (
	margin   = len("warning  claude-desktop  ")
	minWidth = 60
)

// Print writes the findings as a table, wrapped if width is a terminal's, and returns the number of faults.
func Print(w io.Writer, findings []Finding, width int) (faults int) {
	for _, f := range findings {
		text := visible.Lines(f.Text)
		if f.Remedy != "" {
			text += "\n→ " + visible.Text(f.Remedy)
		}
		if width >= minWidth {
			text = wrap(text, width-margin)
		}
		fmt.Fprintf(w, "%-7s  %-14s  %s\n", f.Level, f.Subject, strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", margin)))
		if f.Level == Fault {
			faults++
		}
	}
	return faults
}

// wrap breaks at spaces only, so that paths and flags can be copied whole.
func wrap(text string, width int) string {
	const glue = "\u2011" // a hyphen at which no line breaks
	return strings.ReplaceAll(ansi.Wordwrap(strings.ReplaceAll(text, "-", glue), width, ""), glue, "-")
}
