package libvirt

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// kcliAddress is the static address that kcli has given the first NIC, or the zero value. kcli configures it in the guest,
// so no network of libvirt's knows it.
func (d domain) kcliAddress() (netip.Addr, error) {
	text := strings.TrimSpace(d.Metadata.Kcli.IP)
	// kcli writes what the plan has, unchecked. An empty "ip:" there becomes Python's None.
	if text == "" || text == "None" || len(d.NICs) == 0 {
		return netip.Addr{}, nil
	}
	withoutLength, _, _ := strings.Cut(text, "/")
	addr, err := netip.ParseAddr(withoutLength)
	if err != nil || !addr.IsGlobalUnicast() {
		return netip.Addr{}, fmt.Errorf("its <kvirt:ip>, %.80q, is no usable address: mend it with kcli update vm", text)
	}
	return addr.Unmap(), nil
}

// kcliAddressesOn has kcli's address if the first NIC is on the network.
func (d domain) kcliAddressesOn(n network) []netip.Addr {
	addr, _ := d.kcliAddress()
	if !addr.IsValid() || !d.NICs[0].isOn(n) {
		return nil
	}
	return []netip.Addr{addr}
}

// kcliHosts has the static addresses that kcli notes in the domains.
func (s *Source) kcliHosts(snap snapshot, domains []domain, networks []network) []syncer.Host {
	var hosts []syncer.Host
	// Two networks can have the same subnet, so an address is shared only on one link.
	type place struct {
		link string
		addr netip.Addr
	}
	hostsAt := map[place][]int{} // indexes into hosts
	for _, d := range domains {
		addr, err := d.kcliAddress()
		if err == nil && !addr.IsValid() {
			continue
		}
		first := d.NICs[0]
		known := slices.IndexFunc(networks, first.isOn)
		// A bridge or device of the host's own has no NAT that libvirt knows of. It is none of the networks of --network.
		onHostLink := first.Source.Network == "" && first.Source.Bridge+first.Source.Device != "" &&
			len(s.Networks) == 0 && !snap.mayHide(first)
		host := syncer.Host{Name: d.Name, ID: d.UUID}
		switch {
		case known < 0 && !onHostLink:
			continue
		case err != nil:
			host.Unknown = err.Error()
		case known < 0 || s.NAT.Passes(addr, networks[known].Name, networks[known].behindNAT()):
			host.Addrs = []netip.Addr{addr}
			at := place{cmp.Or(first.Source.Network, first.Source.Bridge, first.Source.Device), addr}
			hostsAt[at] = append(hostsAt[at], len(hosts))
		}
		hosts = append(hosts, host)
	}
	// A clone has its original's metadata.
	for at, sharers := range hostsAt {
		if len(sharers) == 1 {
			continue
		}
		for _, i := range sharers {
			hosts[i].Addrs = nil
			hosts[i].Unknown = fmt.Sprintf("another domain has its <kvirt:ip>, %s, too: mend one with kcli update vm", at.addr)
		}
	}
	return hosts
}
