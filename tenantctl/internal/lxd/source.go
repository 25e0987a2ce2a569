package lxd

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/nat"
	"github.com/tenantzone/tenantzone/tenantctl/internal/reconcile"
)

// Source is the instances, gateways and uplinks of one project.
type Source struct {
	Client  *Client
	Project string
	// Networks are the ones to read. Empty means all that the daemon manages.
	Networks []string
	NAT      *nat.Filter
}

// Read returns every host, or none if any part cannot be read. A name comes once for each address.
func (s *Source) Read(ctx context.Context) ([]reconcile.Host, error) {
	// A project that is missing, or hidden from this client, would list as empty.
	if _, err := get[struct{}](ctx, s.Client, "projects/"+url.PathEscape(s.Project), nil); err != nil {
		return nil, err
	}
	networks, err := s.networks(ctx)
	if err != nil {
		return nil, err
	}
	instances, err := get[[]instance](ctx, s.Client, "instances", s.query("recursion", "1"))
	if err != nil {
		return nil, err
	}
	var hosts []reconcile.Host
	for _, i := range instances {
		if i.unreadable() {
			hosts = append(hosts, reconcile.Host{Name: i.Name, Unknown: "the daemon cannot read this instance"})
		}
	}
	for _, n := range networks {
		more, err := s.hostsOn(ctx, n, instances)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, more...)
	}
	return hosts, nil
}

func (s *Source) query(name, value string) url.Values {
	return url.Values{"project": {s.Project}, name: {value}}
}

func (s *Source) networks(ctx context.Context) ([]network, error) {
	networks, err := get[[]network](ctx, s.Client, "networks", s.query("recursion", "1"))
	if err != nil {
		return nil, err
	}
	networks = slices.DeleteFunc(networks, func(n network) bool {
		return !n.hasLeases() || len(s.Networks) > 0 && !slices.Contains(s.Networks, n.Name)
	})
	for _, name := range s.Networks {
		if !slices.ContainsFunc(networks, func(n network) bool { return n.Name == name }) {
			return nil, fault.Usage("project %q has no managed bridge or OVN network %q; check --network", s.Project, name)
		}
	}
	return networks, nil
}

func (s *Source) hostsOn(ctx context.Context, n network, instances []instance) ([]reconcile.Host, error) {
	leases, err := get[[]lease](ctx, s.Client, "networks/"+url.PathEscape(n.Name)+"/leases", url.Values{"project": {s.Project}})
	if err != nil {
		return nil, err
	}
	var hosts []reconcile.Host
	owners := map[string][]string{}
	for _, i := range instances {
		for _, mac := range i.macsOn(n.Name) {
			hosts = append(hosts, reconcile.Host{Name: i.Name, ID: i.Config["volatile.uuid"]})
			if mac != "" && !slices.Contains(owners[mac], i.Name) {
				owners[mac] = append(owners[mac], i.Name)
			}
		}
	}
	for _, l := range leases {
		addr, err := netip.ParseAddr(l.Address)
		if err != nil {
			return nil, fmt.Errorf("a lease of network %q: %w", n.Name, err)
		}
		if addr = addr.Unmap(); !s.NAT.Passes(addr, n.Name, n.hidden()) {
			continue
		}
		addrs := []netip.Addr{addr}
		switch names := owners[canonicalMAC(l.MAC)]; {
		case l.Type == "gateway" || l.Type == "uplink":
			// The daemon makes these names itself.
			hosts = append(hosts, reconcile.Host{Name: l.Hostname, Addrs: addrs, NoCertificate: true})
		case len(names) == 1:
			hosts = append(hosts, reconcile.Host{Name: names[0], Addrs: addrs})
		case len(names) > 1:
			for _, name := range names {
				hosts = append(hosts, reconcile.Host{Name: name, Unknown: fmt.Sprintf("%s share the MAC %s", strings.Join(names, " and "), l.MAC)})
			}
		case l.MAC == "":
			name, err := s.holder(ctx, n, instances, l.Hostname, addr)
			if err != nil {
				return nil, err
			}
			if name != "" {
				hosts = append(hosts, reconcile.Host{Name: name, Addrs: addrs})
			}
		}
	}
	return hosts, nil
}

// holder names the instance that has a DHCPv6 lease, or nobody. Such a lease has no MAC, and a guest may have chosen its
// host name. So that name only says whom to ask about: it counts if the daemon sees the address on that instance's NIC.
func (s *Source) holder(ctx context.Context, n network, instances []instance, claimed string, addr netip.Addr) (string, error) {
	for _, i := range instances {
		if !strings.EqualFold(i.Name, claimed) || i.Status == "Stopped" || len(i.macsOn(n.Name)) == 0 {
			continue
		}
		state, err := get[instanceState](ctx, s.Client, "instances/"+url.PathEscape(i.Name)+"/state", url.Values{"project": {s.Project}})
		if err != nil {
			return "", err
		}
		if state.holds(addr, i.macsOn(n.Name)) {
			return i.Name, nil
		}
	}
	return "", nil
}
