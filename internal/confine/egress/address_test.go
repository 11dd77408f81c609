package egress

import (
	"net"
	"net/netip"
	"slices"
	"testing"
)

// These tests ask the check alone, and dial nothing.

func TestWhichAddressesAreRefused(t *testing.T) {
	own := []netip.Prefix{netip.MustParsePrefix("198.51.100.7/32"), netip.MustParsePrefix("2001:db8::7/128")}
	const always, ifOpen, never = 0, 1, 2
	for reached, addresses := range [][]string{
		always: {"198.51.100.8", "10.1.2.3", "2001:db8::8", "::ffff:198.51.100.8"},
		ifOpen: {"127.0.0.1", "127.9.9.9", "0.0.0.0", "0.1.2.3", "::", "::1", "::1%lo", "::ffff:127.0.0.1", "198.51.100.7", "::ffff:198.51.100.7", "2001:db8::7%eth0"},
		never:  {"169.254.169.254", "::ffff:169.254.0.1", "fe80::1%eth0", "fd00:ec2::254", "100.100.100.200", "224.0.0.1", "ff02::1"},
	} {
		for _, address := range addresses {
			allowed := func(port uint16) bool {
				return checkAddress(netip.AddrPortFrom(netip.MustParseAddr(address), port), own, []uint16{11434}) == nil
			}
			if allowed(8888) != (reached == always) || allowed(11434) != (reached != never) {
				t.Errorf("%s: allowed at a closed port %v, at an open one %v", address, allowed(8888), allowed(11434))
			}
		}
	}
}

func TestEveryAddressOfThisMachineIsRefused(t *testing.T) {
	addrs, err := net.InterfaceAddrs()
	check(t, err)
	for _, a := range addrs {
		if addr := netip.MustParsePrefix(a.String()).Addr(); New(nil).check(netip.AddrPortFrom(addr, 8888)) == nil {
			t.Errorf("%s is allowed", addr)
		}
	}
}

func TestContainersCountAsThisMachine(t *testing.T) {
	guests := []string{"docker0", "br-0123456789ab", "podman1", "virbr0"}
	for _, name := range append([]string{"eth0", "br0", "br-lan"}, guests...) {
		own := ownPart(net.Interface{Name: name}, netip.MustParsePrefix("172.17.0.1/16"))
		if !own.Contains(netip.MustParseAddr("172.17.0.1")) || own.Contains(netip.MustParseAddr("172.17.0.2")) != slices.Contains(guests, name) {
			t.Errorf("%s: %s", name, own)
		}
	}
}

func TestNamesThatMayMeanAnAddressAreRefused(t *testing.T) {
	for _, name := range []string{"127.1", "2130706433", "0x7f000001", "0177.0.0.1.", "LOCALHOST", "a.localhost.", "１２７.０.０.１", "a b", "a@b", ""} {
		if checkName(name) == nil {
			t.Errorf("%q is allowed", name)
		}
	}
	for _, name := range []string{"api.example.com", "gpu-01", "1.example.", "localhost.example.com"} {
		check(t, checkName(name))
	}
}
