package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDoctorCommand(t *testing.T) {
	u := newHostUser(t)
	u.expect(0, "Connected", "connect", "cursor")
	u.expect(0, `connected as "agent"`, "doctor")
	u.expect(0, "embedded engine", "doctor")
	u.expect(0, "not checked without the passphrase", "doctor", "--passphrase-file", "")

	u.Headless()
	u.expect(0, "embedded engine", "doctor")
	if err := os.WriteFile(filepath.Join(u.userHome, ".token.glados"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	u.expect(1, "error: found 1 fault\n", "doctor")
}
