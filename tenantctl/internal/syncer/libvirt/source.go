package libvirt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	rpc "github.com/digitalocean/go-libvirt"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/nat"
)

const readTimeout = time.Minute

// Source is the domains of one daemon, running or not.
type Source struct {
	Daemon Daemon
	// Networks are the ones to read. Empty means all.
	Networks []string
	NAT      *nat.Filter
	// EUI64 adds the address that a NIC would make from its MAC, on networks without DHCPv6.
	EUI64 bool
}

// snapshot is what the daemon said, not yet parsed.
type snapshot struct {
	domains  []string // XML
	networks []networkAnswer
	// unreadDomains and unreadNetworks hold the daemon's error for each that it lists and cannot describe.
	unreadDomains, unreadNetworks map[string]error
}

type networkAnswer struct {
	xml    string
	leases []rpc.NetworkDhcpLease
}

// Info names the daemon.
func (s *Source) Info() syncer.Info {
	return syncer.Info{Kind: "libvirt", Place: s.Daemon.String(), MayBeEmpty: true}
}

// Read returns every host. A name can come several times. A domain or network that cannot be read costs only its own
// addresses, and makes the error a syncer.PartialError.
func (s *Source) Read(ctx context.Context) ([]syncer.Host, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	snap, err := withConnection(ctx, s.Daemon, s.snapshot)
	if err != nil {
		return nil, err
	}
	return s.join(snap)
}

func (s *Source) snapshot(client *rpc.Libvirt) (snapshot, error) {
	snap := snapshot{unreadDomains: map[string]error{}, unreadNetworks: map[string]error{}}
	domains, _, err := client.ConnectListAllDomains(1, 0)
	if err != nil {
		return snap, fmt.Errorf("listing domains: %w", err)
	}
	for _, d := range domains {
		text, err := client.DomainGetXMLDesc(d, 0)
		switch {
		case err == nil:
			snap.domains = append(snap.domains, text)
		case rpc.IsNotFound(err): // It was removed after it was listed.
		case isDaemonError(err):
			snap.unreadDomains[d.Name] = err
		default:
			return snap, fmt.Errorf("reading domain %q: %w", d.Name, err)
		}
	}
	networks, _, err := client.ConnectListAllNetworks(1, 0)
	if err != nil {
		return snap, fmt.Errorf("listing networks: %w", err)
	}
	for _, n := range networks {
		if !s.selects(n.Name) {
			continue
		}
		var answer networkAnswer
		answer.xml, err = client.NetworkGetXMLDesc(n, 0)
		if err == nil {
			answer.leases, _, err = client.NetworkGetDhcpLeases(n, nil, 1, 0)
		}
		switch {
		case err == nil:
			snap.networks = append(snap.networks, answer)
		case isDaemonError(err):
			snap.unreadNetworks[n.Name] = err
		default:
			return snap, fmt.Errorf("reading network %q: %w", n.Name, err)
		}
	}
	return snap, nil
}

func (s *Source) selects(network string) bool {
	return len(s.Networks) == 0 || slices.Contains(s.Networks, network)
}

// Watch follows the domains' lifecycle events. There is none for a lease, so it does not replace polling.
func (s *Source) Watch(ctx context.Context, wake func()) error {
	_, err := withConnection(ctx, s.Daemon, func(client *rpc.Libvirt) (struct{}, error) {
		events, err := client.LifecycleEvents(ctx)
		if err != nil {
			return struct{}{}, err
		}
		wake()
		for range events {
			wake()
		}
		return struct{}{}, errors.New("the connection was closed")
	})
	return err
}
