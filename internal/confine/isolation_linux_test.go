package confine

import (
	"strings"
	"testing"
)

func TestVerifyFailsOutsideTheSandbox(t *testing.T) {
	secret := t.TempDir()
	err := snapshotOutside([]string{secret}).verify()
	for _, failure := range []string{secret, "ns/pid", "ns/user", "ns/net"} {
		if err == nil || !strings.Contains(err.Error(), failure) {
			t.Errorf("%s is not among the failures: %v", failure, err)
		}
	}
}
