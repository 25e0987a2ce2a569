package libvirt

import (
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// join gives each domain the addresses of its MACs. No host name from DHCP is read: a guest chooses that.
func (s *Source) join(snap snapshot) ([]syncer.Host, error) {
	domains := make([]domain, len(snap.domains))
	for i, text := range snap.domains {
		if err := xml.Unmarshal([]byte(text), &domains[i]); err != nil {
			return nil, fmt.Errorf("a domain's XML: %w", err)
		}
	}
	var hosts []syncer.Host
	networks := make([]network, len(snap.networks))
	for i, answer := range snap.networks {
		n := &networks[i]
		if err := xml.Unmarshal([]byte(answer.xml), n); err != nil {
			return nil, fmt.Errorf("a network's XML: %w", err)
		}
		addrs, err := n.addresses(answer.leases)
		if err != nil {
			return nil, fmt.Errorf("network %q: %w", n.Name, err)
		}
		hosts = append(hosts, s.hostsOn(*n, domains, addrs)...)
	}
	for _, name := range s.Networks {
		if !slices.ContainsFunc(networks, func(n network) bool { return n.Name == name }) && snap.unreadNetworks[name] == nil {
			return nil, fault.Usage("libvirt has no network %q; check --network", name)
		}
	}
	hosts = slices.Concat(hosts, s.kcliHosts(snap, domains, networks), s.unknownHosts(snap, domains, networks))
	return hosts, snap.partialError()
}

func (s *Source) hostsOn(n network, domains []domain, addrs map[mac][]netip.Addr) []syncer.Host {
	owners := map[mac][]string{}
	for _, d := range domains {
		for _, m := range d.macsOn(n) {
			if !slices.Contains(owners[m], d.Name) {
				owners[m] = append(owners[m], d.Name)
			}
		}
	}
	taken := map[netip.Addr]bool{}
	for _, leased := range addrs {
		for _, addr := range leased {
			taken[addr] = true
		}
	}
	var hosts []syncer.Host
	for _, d := range domains {
		for _, m := range d.macsOn(n) {
			host := syncer.Host{Name: d.Name, ID: d.UUID, Addrs: slices.Clone(addrs[m])}
			if s.EUI64 {
				host.Addrs = append(host.Addrs, n.autoconfigured(m)...)
			}
			host.Addrs = slices.DeleteFunc(host.Addrs, func(a netip.Addr) bool { return !s.NAT.Passes(a, n.Name, n.behindNAT()) })
			if len(owners[m]) > 1 && len(host.Addrs) > 0 {
				host.Addrs = nil
				host.Unknown = fmt.Sprintf("%s share the MAC %s", strings.Join(owners[m], " and "), net.HardwareAddr(m[:]))
			} else if d.ID != "" {
				host.Keeps = s.keepsWhileRunning(n, slices.Concat(addrs[m], d.kcliAddressesOn(n)), taken)
			}
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// keepsWhileRunning is for a NIC that has the addresses own. libvirt lists no leases, and no error, if its file of them is
// lost, as it is when a network is restarted. So a running domain keeps an address until it, or the address, has moved on.
func (s *Source) keepsWhileRunning(n network, own []netip.Addr, taken map[netip.Addr]bool) func(netip.Addr) bool {
	return func(old netip.Addr) bool {
		replaced := slices.ContainsFunc(own, func(addr netip.Addr) bool { return addr.Is4() == old.Is4() })
		return !replaced && !taken[old] && n.mayLease(old) && s.NAT.Passes(old, n.Name, n.behindNAT())
	}
}

// unknownHosts has the domains that exist, and whose addresses libvirt does not give.
func (s *Source) unknownHosts(snap snapshot, domains []domain, networks []network) []syncer.Host {
	var hosts []syncer.Host
	for name := range snap.unreadDomains {
		hosts = append(hosts, syncer.Host{Name: name, Unknown: "libvirt cannot read this domain"})
	}
	for _, d := range domains {
		for _, c := range d.NICs {
			host := syncer.Host{Name: d.Name, ID: d.UUID}
			switch {
			case slices.ContainsFunc(networks, c.isOn):
				continue
			case c.Source.Network != "" && s.selects(c.Source.Network):
				host.Unknown = fmt.Sprintf("libvirt shows no network %q: bring that back, or detach the NIC", c.Source.Network)
			case snap.mayHide(c):
				host.Unknown = fmt.Sprintf("its bridge %q may be that of a network which libvirt cannot read", c.Source.Bridge)
			default:
				continue
			}
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// mayHide reports whether a NIC names only a bridge, which could be that of a network that was not read.
func (t snapshot) mayHide(c nic) bool {
	return len(t.unreadNetworks) > 0 && c.Source.Network == "" && c.Source.Bridge != ""
}

// partialError is nil if the daemon described all that it listed.
func (t snapshot) partialError() error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(t.unreadDomains)) {
		errs = append(errs, fault.Refused("libvirt cannot read domain %q: %w", name, t.unreadDomains[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(t.unreadNetworks)) {
		errs = append(errs, fault.Refused("libvirt cannot read network %q: %w", name, t.unreadNetworks[name]))
	}
	if len(errs) == 0 {
		return nil
	}
	return &syncer.PartialError{Err: errors.Join(errs...)}
}
