package confine

import (
	"net"
	"strings"
	"testing"
)

func TestVerifyFailsOutsideTheSandbox(t *testing.T) {
	secret := t.TempDir()
	canary, err := net.Listen("unix", "@"+secret)
	if err != nil {
		t.Fatal(err)
	}
	defer canary.Close()
	err = snapshotOutside([]string{secret}, canary.Addr().String()).verify()
	for _, failure := range []string{secret, "ns/pid", "ns/user", "abstract sockets"} {
		if err == nil || !strings.Contains(err.Error(), failure) {
			t.Errorf("%s is not among the failures: %v", failure, err)
		}
	}
}

func TestKernelWithoutScopingIsRefused(t *testing.T) {
	if checkScoping(-1) == nil || checkScoping(5) == nil || checkScoping(6) != nil {
		t.Error("scoping starts with version 6 of Landlock")
	}
}
