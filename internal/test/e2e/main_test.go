package e2e

import (
	"testing"

	"glados-agent/internal/test/testkit"
)

func TestMain(m *testing.M) {
	testkit.BypassShim()
	m.Run()
}
