package lxd

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// segment is one network, with the addresses that are known on it.
type segment struct {
	network
	nics []nic
	// byInstance has the NICs by their instances' names in lower case, and sharers the instances that have a NIC with a MAC.
	byInstance map[string][]nic
	sharers    map[string][]string
	// addrs holds the addresses of each MAC, and taken those of anybody.
	addrs map[string][]netip.Addr
	taken map[netip.Addr]bool
	// hasLeaseList is false if the daemon did not list the leases.
	hasLeaseList bool
}

func (seg *segment) add(mac string, addr netip.Addr) {
	seg.taken[addr] = true
	if mac != "" && !slices.Contains(seg.addrs[mac], addr) {
		seg.addrs[mac] = append(seg.addrs[mac], addr)
	}
}

// hostsOn returns the hosts of a network also if it returns an error, which says what could not be read.
func (s *Source) hostsOn(ctx context.Context, n network, nics []nic) ([]syncer.Host, error) {
	seg := &segment{network: n, nics: nics, addrs: map[string][]netip.Addr{}, taken: map[netip.Addr]bool{}}
	seg.byInstance, seg.sharers = map[string][]nic{}, map[string][]string{}
	for _, c := range nics {
		name := c.instance.Name
		seg.byInstance[strings.ToLower(name)] = append(seg.byInstance[strings.ToLower(name)], c)
		if c.mac != "" && !slices.Contains(seg.sharers[c.mac], name) {
			seg.sharers[c.mac] = append(seg.sharers[c.mac], name)
		}
		for _, addr := range c.static {
			seg.add(c.mac, addr)
		}
	}
	var leases []lease
	err := n.readErr
	if err == nil {
		leases, err = s.leases(ctx, n.Name)
	}
	seg.hasLeaseList = err == nil

	var hosts []syncer.Host
	if seg.hasLeaseList {
		hosts = s.joinLeases(ctx, seg, leases)
	} else {
		s.joinWithoutLeases(ctx, seg)
		err = fmt.Errorf("the names on network %q keep their addresses: %w", n.Name, err)
	}
	mayKeep := func(old netip.Addr) bool { return s.mayKeep(seg, old) }
	if !slices.ContainsFunc(leases, func(l lease) bool { return l.Type == "gateway" }) {
		hosts = append(hosts, syncer.Host{Name: n.Name + ".gw", NoCertificate: true, Keeps: mayKeep})
	}
	for _, c := range nics {
		hosts = append(hosts, s.hostsOf(seg, c)...)
	}
	return hosts, err
}

// joinLeases gives each lease to its MAC, and returns the names that the daemon makes itself.
func (s *Source) joinLeases(ctx context.Context, seg *segment, leases []lease) []syncer.Host {
	var hosts []syncer.Host
	for _, l := range leases {
		addr := l.Address.Unmap()
		switch {
		case l.Type == "gateway" || l.Type == "uplink":
			host := s.filtered(seg.network, l.Hostname, []netip.Addr{addr})
			host.NoCertificate = true
			hosts = append(hosts, host)
			seg.add("", addr)
		case l.MAC != "":
			seg.add(canonicalMAC(l.MAC), addr)
		default:
			// A DHCPv6 lease has no MAC, and a guest may have chosen its host name. So that name only says whom to ask
			// about: the lease counts if the daemon sees the address on that instance's NIC.
			for _, c := range seg.byInstance[strings.ToLower(l.Hostname)] {
				if slices.Contains(s.observed(ctx, c), addr) {
					seg.add(c.mac, addr)
				}
			}
		}
	}
	return hosts
}

// joinWithoutLeases is for a cluster with a member away, where the daemon lists no lease of any bridge. A NIC without
// a static IPv4 address gets the one that its guest shows. A guest can show anything, so only one address counts,
// and only if it is in the network's subnet and nobody else has or shows it.
func (s *Source) joinWithoutLeases(ctx context.Context, seg *segment) {
	if seg.configWithheld() {
		return
	}
	shownBy := map[netip.Addr][]string{}
	for _, c := range seg.nics {
		if slices.ContainsFunc(c.static, netip.Addr.Is4) {
			continue
		}
		for _, addr := range s.observed(ctx, c) {
			subnet := seg.subnet(addr)
			if addr.Is4() && subnet.Contains(addr) && addr != subnet.Addr() {
				shownBy[addr] = append(shownBy[addr], c.mac)
				break
			}
		}
	}
	for addr, macs := range shownBy {
		if len(macs) == 1 && !seg.taken[addr] {
			seg.add(macs[0], addr)
		}
	}
}

// hostsOf returns what is known of a NIC's addresses, and what its name keeps besides.
func (s *Source) hostsOf(seg *segment, c nic) []syncer.Host {
	addrs := seg.addrs[c.mac]
	known := s.filtered(seg.network, c.instance.Name, addrs)
	known.ID = c.instance.Config["volatile.uuid"]
	if names := seg.sharers[c.mac]; len(names) > 1 && len(known.Addrs) > 0 {
		known.Addrs, known.Keeps = nil, nil
		known.Unknown = fmt.Sprintf("%s share the MAC %s", strings.Join(names, " and "), c.mac)
	}

	// A bridge's leases come from a file that dnsmasq empties and writes again, and OVN's leave out any port that the
	// daemon failed to read. So a missing lease is evidence only for a stopped instance on a bridge.
	if seg.hasLeaseList && seg.Type == "bridge" && c.instance.stopped() {
		return []syncer.Host{known}
	}
	kept := syncer.Host{Name: known.Name, Keeps: func(old netip.Addr) bool {
		replaced := slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return addr.Is4() == old.Is4() })
		return !replaced && s.mayKeep(seg, old)
	}}
	if seg.hasLeaseList && seg.Type == "ovn" && len(addrs) == 0 && !c.instance.stopped() {
		kept.Unknown = fmt.Sprintf("the daemon lists no address for it on network %q: check that it reaches OVN", seg.Name)
	}
	return []syncer.Host{known, kept}
}

// mayKeep is false for an address that is known to be somebody else's, on another network, or behind NAT.
func (s *Source) mayKeep(seg *segment, old netip.Addr) bool {
	return !seg.taken[old] && seg.mayHave(old) && s.NAT.Passes(old, seg.Name, seg.behindNAT())
}

// filtered is a host with those of the addresses that pass the NAT filter. Where the daemon withholds whether there is
// NAT, an address is not added, and is not removed either.
func (s *Source) filtered(n network, name string, addrs []netip.Addr) syncer.Host {
	host := syncer.Host{Name: name}
	var undecided []netip.Addr
	for _, addr := range addrs {
		if n.configWithheld() && !s.NAT.Wants(addr) {
			undecided = append(undecided, addr)
		} else if s.NAT.Passes(addr, n.Name, n.behindNAT()) {
			host.Addrs = append(host.Addrs, addr)
		}
	}
	host.Keeps = func(old netip.Addr) bool { return slices.Contains(undecided, old) }
	if len(undecided) > 0 && n.readErr == nil {
		host.Unknown = fmt.Sprintf("the daemon does not show this client whether network %q is behind NAT: "+
			"give --nat ipv4, ipv6 or all for the families to publish", n.Name)
	}
	return host
}
