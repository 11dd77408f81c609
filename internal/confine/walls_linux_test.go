package confine

import (
	"net"
	"strings"
	"testing"
)

func TestProofFailsOutsideTheSandbox(t *testing.T) {
	secret := t.TempDir()
	canary, err := net.Listen("unix", "@"+secret)
	if err != nil {
		t.Fatal(err)
	}
	defer canary.Close()
	err = survey([]string{secret}, canary.Addr().String()).prove()
	for _, breach := range []string{secret, "ns/pid", "ns/user", "abstract sockets"} {
		if err == nil || !strings.Contains(err.Error(), breach) {
			t.Errorf("%s is not among the breaches: %v", breach, err)
		}
	}
}

func TestKernelWithoutScopingIsRefused(t *testing.T) {
	if checkScoping(-1) == nil || checkScoping(5) == nil || checkScoping(6) != nil {
		t.Error("scoping starts with version 6 of Landlock")
	}
}
