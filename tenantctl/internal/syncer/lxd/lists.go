package lxd

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"slices"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// names lists a collection without loading its members. The list with details leaves out any member that fails to load,
// and still answers 200. This one comes straight from the daemon's database, so it is the evidence of what exists.
func (s *Source) names(ctx context.Context, collection string) ([]string, error) {
	links, err := get[[]string](ctx, s.Client, collection, s.inProject())
	if err != nil {
		return nil, err
	}
	names := make([]string, len(links))
	for i, link := range links {
		parsed, err := url.Parse(link)
		if err != nil {
			return nil, fmt.Errorf("reading %s from %s: %w", collection, s.Client.place, err)
		}
		names[i] = path.Base(parsed.Path)
	}
	return names, nil
}

// instances returns one that the daemon left out as the daemon itself shows one whose cluster member is away.
func (s *Source) instances(ctx context.Context) ([]instance, error) {
	instances, err := get[[]instance](ctx, s.Client, "instances", s.query("recursion", "1"))
	if err != nil {
		return nil, err
	}
	names, err := s.names(ctx, "instances")
	if err != nil {
		return nil, err
	}
	described := map[string]bool{}
	for _, i := range instances {
		described[i.Name] = true
	}
	for _, name := range names {
		if !described[name] {
			instances = append(instances, instance{Name: name, Status: "Error"})
		}
	}
	return instances, nil
}

// networks returns the networks that count, and those that may but cannot be read.
func (s *Source) networks(ctx context.Context, nics []nic) ([]network, error) {
	names, err := s.names(ctx, "networks")
	if err != nil {
		return nil, err
	}
	described, err := get[[]network](ctx, s.Client, "networks", s.query("recursion", "1"))
	if err != nil {
		return nil, err
	}
	// The daemon refuses to delete a network that is in use, so a NIC is evidence too.
	inUse := map[string]bool{}
	for _, c := range nics {
		names = append(names, c.network)
		inUse[c.network] = inUse[c.network] || c.managed
	}
	for _, n := range described {
		names = append(names, n.Name)
	}
	if len(s.Networks) > 0 {
		names = s.Networks
	}
	var networks []network
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		var n network
		if i := slices.IndexFunc(described, func(n network) bool { return n.Name == name }); i >= 0 {
			n = described[i]
		} else {
			n = s.undescribedNetwork(ctx, name, inUse[name])
		}
		if n.readErr != nil || n.hasLeases() {
			networks = append(networks, n)
		} else if len(s.Networks) > 0 {
			return nil, fault.Usage("project %q has no managed bridge or OVN network %q; check --network", s.Project, name)
		}
	}
	return networks, nil
}

// undescribedNetwork asks for a network that the list did not describe. It returns the zero value if that is no managed network.
func (s *Source) undescribedNetwork(ctx context.Context, name string, inUse bool) network {
	n, readErr := get[network](ctx, s.Client, "networks/"+url.PathEscape(name), s.inProject())
	if readErr == nil {
		return n
	}
	// Incus without Open vSwitch fails to describe some interfaces of its host, such as WireGuard's. Asked for their
	// leases, it says that there is no such network.
	_, err := s.leases(ctx, name)
	if fault.Is(err, fault.KindRefused) && !inUse {
		return network{}
	}
	return network{Name: name, readErr: readErr}
}

func (s *Source) leases(ctx context.Context, network string) ([]lease, error) {
	return get[[]lease](ctx, s.Client, "networks/"+url.PathEscape(network)+"/leases", s.inProject())
}

// observed lists the addresses that the daemon sees on a NIC. An instance that cannot be asked shows none, which takes
// nothing from it: a running instance keeps an address until it is known to have another.
func (s *Source) observed(ctx context.Context, c nic) []netip.Addr {
	if c.instance.stopped() {
		return nil
	}
	state, err := get[instanceState](ctx, s.Client, "instances/"+url.PathEscape(c.instance.Name)+"/state", s.inProject())
	if err != nil {
		return nil
	}
	return state.addressesOf(c.mac)
}
