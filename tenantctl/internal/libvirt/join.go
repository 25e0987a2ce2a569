package libvirt

import (
	"encoding/xml"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/reconcile"
)

type domain struct {
	XMLName xml.Name `xml:"domain"`
	Name    string   `xml:"name"`
	UUID    string   `xml:"uuid"`
	NICs    []struct {
		MAC struct {
			Address string `xml:"address,attr"`
		} `xml:"mac"`
		Source struct {
			Network string `xml:"network,attr"`
			Bridge  string `xml:"bridge,attr"`
		} `xml:"source"`
	} `xml:"devices>interface"`
}

// macsOn lists the MACs of the NICs that name a network, or its bridge.
func (d domain) macsOn(n network) []mac {
	var macs []mac
	for _, nic := range d.NICs {
		byBridge := nic.Source.Network == "" && nic.Source.Bridge != "" && nic.Source.Bridge == n.Bridge.Name
		if m, ok := parseMAC(nic.MAC.Address); ok && (nic.Source.Network == n.Name || byBridge) {
			macs = append(macs, m)
		}
	}
	return macs
}

// join gives each domain the addresses of its MACs. No host name from DHCP is read: a guest chooses that.
func (s *Source) join(taken snapshot) ([]reconcile.Host, error) {
	domains := make([]domain, len(taken.domains))
	for i, text := range taken.domains {
		if err := xml.Unmarshal([]byte(text), &domains[i]); err != nil {
			return nil, fmt.Errorf("a domain's XML: %w", err)
		}
	}
	var hosts []reconcile.Host
	var read []string
	for _, answer := range taken.networks {
		var n network
		if err := xml.Unmarshal([]byte(answer.xml), &n); err != nil {
			return nil, fmt.Errorf("a network's XML: %w", err)
		}
		addrs, err := n.addresses(answer.leases)
		if err != nil {
			return nil, fmt.Errorf("network %q: %w", n.Name, err)
		}
		hosts, read = append(hosts, s.hostsOn(n, domains, addrs)...), append(read, n.Name)
	}
	for _, name := range s.Networks {
		if !slices.Contains(read, name) {
			return nil, fault.Usage("libvirt has no network %q; check --network", name)
		}
	}
	return hosts, nil
}

func (s *Source) hostsOn(n network, domains []domain, addrs map[mac][]netip.Addr) []reconcile.Host {
	owners := map[mac][]string{}
	for _, d := range domains {
		for _, m := range d.macsOn(n) {
			if !slices.Contains(owners[m], d.Name) {
				owners[m] = append(owners[m], d.Name)
			}
		}
	}
	var hosts []reconcile.Host
	for _, d := range domains {
		for _, m := range d.macsOn(n) {
			host := reconcile.Host{Name: d.Name, ID: d.UUID, Addrs: slices.Clone(addrs[m])}
			if s.EUI64 {
				host.Addrs = append(host.Addrs, n.autoconfigured(m)...)
			}
			host.Addrs = slices.DeleteFunc(host.Addrs, func(a netip.Addr) bool { return !s.NAT.Passes(a, n.Name, n.hidden()) })
			if len(owners[m]) > 1 && len(host.Addrs) > 0 {
				host.Addrs = nil
				host.Unknown = fmt.Sprintf("%s share the MAC %s", strings.Join(owners[m], " and "), net.HardwareAddr(m[:]))
			}
			hosts = append(hosts, host)
		}
	}
	return hosts
}
