package libvirt

import (
	"cmp"
	"encoding/xml"
	"net"
	"net/netip"
	"slices"

	rpc "github.com/digitalocean/go-libvirt"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/nat"
)

type network struct {
	XMLName xml.Name `xml:"network"`
	Name    string   `xml:"name"`
	Bridge  struct {
		Name string `xml:"name,attr"`
	} `xml:"bridge"`
	Forward *struct {
		Mode string `xml:"mode,attr"`
		NAT  struct {
			IPv6 string `xml:"ipv6,attr"`
		} `xml:"nat"`
	} `xml:"forward"`
	Subnets []subnet `xml:"ip"`
}

type subnet struct {
	Address netip.Addr `xml:"address,attr"`
	Prefix  int        `xml:"prefix,attr"`
	Netmask netip.Addr `xml:"netmask,attr"`
	DHCP    *struct {
		Hosts []hostEntry `xml:"host"`
	} `xml:"dhcp"`
}

// prefix covers the whole family if the XML gives neither a length nor a mask.
func (s subnet) prefix() netip.Prefix {
	maskLength, _ := net.IPMask(s.Netmask.AsSlice()).Size()
	return netip.PrefixFrom(s.Address, cmp.Or(s.Prefix, maskLength))
}

// hostEntry is a static address. One for IPv6 has a DUID in place of a MAC.
type hostEntry struct {
	MAC     string     `xml:"mac,attr"`
	DUID    string     `xml:"id,attr"`
	Address netip.Addr `xml:"ip,attr"`
}

// behindNAT returns the families that other networks cannot reach. Mode nat routes IPv6 unless told otherwise.
func (n network) behindNAT() nat.Families {
	switch {
	case n.Forward == nil: // isolated
		return nat.All
	case n.Forward.Mode != "nat" && n.Forward.Mode != "":
		return nat.None
	case n.Forward.NAT.IPv6 == "yes":
		return nat.All
	}
	return nat.IPv4
}

// mayLease reports whether the network has a DHCP server for addr's family, and that addr is in one of its subnets.
func (n network) mayLease(addr netip.Addr) bool {
	served, inside := false, false
	for _, s := range n.Subnets {
		served = served || (s.DHCP != nil && s.Address.Is4() == addr.Is4())
		inside = inside || s.prefix().Contains(addr)
	}
	return served && inside
}

// addresses lists the static and leased addresses of each MAC.
func (n network) addresses(leases []rpc.NetworkDhcpLease) (map[mac][]netip.Addr, error) {
	addrs := map[mac][]netip.Addr{}
	add := func(m mac, addr netip.Addr) {
		if addr.IsValid() && !slices.Contains(addrs[m], addr) {
			addrs[m] = append(addrs[m], addr)
		}
	}
	for _, subnet := range n.Subnets {
		if subnet.DHCP == nil {
			continue
		}
		for _, entry := range subnet.DHCP.Hosts {
			if m, ok := parseMAC(entry.MAC); ok {
				add(m, entry.Address)
			} else if m, ok := macOfDUID(entry.DUID); ok {
				add(m, entry.Address)
			}
		}
	}
	// A guest that changes its client ID, as between installer and system, leaves a lease behind that it no longer uses.
	type client struct {
		mac  mac
		ipv4 bool
	}
	served := map[client]bool{}
	for _, lease := range slices.SortedStableFunc(slices.Values(leases), newestFirst) {
		addr, err := netip.ParseAddr(lease.Ipaddr)
		if err != nil {
			return nil, err
		}
		if len(lease.Mac) == 0 {
			continue
		}
		if m, ok := parseMAC(lease.Mac[0]); ok && !served[client{m, addr.Is4()}] {
			served[client{m, addr.Is4()}] = true
			add(m, addr)
		}
	}
	return addrs, nil
}

// newestFirst orders leases by their end. One that never ends has 0, which wraps around to the latest.
func newestFirst(a, b rpc.NetworkDhcpLease) int {
	return cmp.Compare(uint64(b.Expirytime-1), uint64(a.Expirytime-1))
}

// autoconfigured is the EUI-64 addresses of a MAC. A network offers no autoconfiguration once it serves DHCPv6.
func (n network) autoconfigured(m mac) []netip.Addr {
	var addrs []netip.Addr
	for _, subnet := range n.Subnets {
		if subnet.Address.Is6() && subnet.DHCP != nil {
			return nil
		}
		if subnet.Address.Is6() && subnet.Prefix == 64 {
			addrs = append(addrs, m.eui64(subnet.Address))
		}
	}
	return addrs
}
