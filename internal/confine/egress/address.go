package egress

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
)

// refusal is an error that the proxy answers with 403.
type refusal string

func (r refusal) Error() string { return string(r) }

// metadata are the addresses at which clouds hand out a machine's credentials, beside the link-local one.
var metadata = []netip.Addr{
	netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd20:ce::254"), netip.MustParseAddr("100.100.100.200"),
}

// alwaysOwn lead to this machine whatever its interfaces are.
var alwaysOwn = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::/127"),
}

// checkAddress refuses link-local addresses, and this machine's own at any but the open ports.
func checkAddress(to netip.AddrPort, own []netip.Prefix, open []uint16) error {
	addr := to.Addr().Unmap().WithZone("")
	isOwn := slices.ContainsFunc(slices.Concat(alwaysOwn, own), func(p netip.Prefix) bool { return p.Contains(addr) })
	switch {
	case addr.IsLinkLocalUnicast() || addr.IsMulticast() || slices.Contains(metadata, addr):
		return refusal(fmt.Sprintf("%s is a link-local, multicast or cloud metadata address", addr))
	case isOwn && !slices.Contains(open, to.Port()):
		return refusal(fmt.Sprintf("%s is on this machine; the operator can open it with --port %d", addr, to.Port()))
	}
	return nil
}

// guestBridge matches the interfaces behind which this machine runs containers and virtual machines.
var guestBridge = regexp.MustCompile(`^((docker|podman|cni-podman|cni|virbr|lxcbr|lxdbr|incusbr)\d+|br-[0-9a-f]{12})$`)

// ownAddresses lists this machine's addresses as they are now, and those of its guests.
func ownAddresses() (own []netip.Prefix, err error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, i := range interfaces {
		addrs, err := i.Addrs()
		if err != nil {
			return nil, err
		}
		for _, a := range addrs {
			network, err := netip.ParsePrefix(a.String())
			if err != nil {
				return nil, err
			}
			own = append(own, ownPart(i, network))
		}
	}
	return own, nil
}

// ownPart is the part of an interface's network that is on this machine.
func ownPart(i net.Interface, network netip.Prefix) netip.Prefix {
	if i.Flags&net.FlagLoopback != 0 || guestBridge.MatchString(i.Name) {
		return network
	}
	return netip.PrefixFrom(network.Addr(), network.Addr().BitLen())
}

var (
	plainName = regexp.MustCompile(`^([\w-]+\.)*[\w-]+\.?$`)
	// Other resolvers read such a name as an address, as they do 127.1, or as this machine.
	nameOfAnAddress = regexp.MustCompile(`(?i)(^|\.)(\d+|0x[0-9a-f]*|localhost)\.?$`)
)

// checkName refuses a name that did not resolve here, and that a site's proxy might take for an address.
func checkName(name string) error {
	if !plainName.MatchString(name) || nameOfAnAddress.MatchString(name) {
		return refusal(fmt.Sprintf("%q is neither an address nor another machine's name", name))
	}
	return nil
}
