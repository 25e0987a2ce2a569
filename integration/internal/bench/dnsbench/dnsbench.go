// Package dnsbench measures the DNS server: beside its peers, and beside itself at ten times the size.
package dnsbench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsperf"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// Settings is what a run is given.
type Settings struct {
	Report *report.Report
	// Host is the path of OpenBao or Vault, and Dir an empty folder on the disk to measure.
	Host, Dir string
	// Profile is a folder for profiles of our server, or empty.
	Profile string
	Runs    int
	// Quick makes everything tiny.
	Quick bool
	// Servers is "ours" and the names of peers, in lower case.
	Servers []string
}

type sizes struct {
	tenants, records, questions int
	// updatesPerLane is enough for length at 64,000 a second.
	updatesPerLane int
	// length is that of one timed run.
	length time.Duration
	// probes is the queries whose latency is taken in one run.
	probes      int
	onboardings int
	// rest is how long a server is left alone before its memory is read.
	rest time.Duration
}

var (
	full = sizes{
		tenants: 1000, records: 100, questions: 100_000, updatesPerLane: 2000, length: 2 * time.Second, probes: 3000, onboardings: 11,
		rest: 3 * time.Second,
	}
	quick = sizes{
		tenants: 5, records: 100, questions: 1000, updatesPerLane: 200, length: 100 * time.Millisecond, probes: 50, onboardings: 2,
	}
)

// bench is the servers of one run. They take turns, so that the machine's drift falls on each alike.
type bench struct {
	Settings
	sizes
	cores   machine.Cores
	host    *stack.Host
	peers   []dnsserver.Peer
	started []*dnsserver.Server
	// signed has the servers sign their zones, and the queries ask for the signatures.
	signed bool
}

// with checks the machine, starts the host if ours is wanted, and stops every server after work.
func with(ctx context.Context, s Settings, peers []dnsserver.Peer, work func(*bench) error) (err error) {
	b := &bench{Settings: s, sizes: full}
	if s.Quick {
		b.sizes = quick
	}
	_, err = dnsperf.Find()
	for _, peer := range peers {
		if b.wants(peer.Name) {
			_, missing := peer.Find()
			b.peers, err = append(b.peers, peer), errors.Join(err, missing)
		}
	}
	if s.Profile != "" {
		err = errors.Join(err, os.MkdirAll(s.Profile, 0o755))
	}
	if err != nil {
		return err
	}
	if b.wants("ours") {
		if b.host, err = stack.StartHost(ctx, s.Host, filepath.Join(s.Dir, "host")); err != nil {
			return err
		}
		defer b.host.Close()
	}
	if b.cores, err = machine.Split(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.cores.Release()) }()
	defer func() {
		for _, server := range b.started {
			server.Close()
		}
	}()
	return work(b)
}

func (b *bench) wants(server string) bool { return slices.Contains(b.Servers, strings.ToLower(server)) }

func (b *bench) startOurs(ctx context.Context, tenants []dnsload.Tenant) (*dnsserver.Ours, error) {
	b.Report.Progress("giving ours %d zones of %d records", len(tenants), tenants[0].Records)
	ours, err := dnsserver.StartOurs(ctx, dnsserver.OursConfig{
		Host: b.host, Dir: filepath.Join(b.Dir, fmt.Sprint("ours-", len(b.started))), Cores: b.cores, Tenants: tenants,
		Profiler: b.Profile != "", Signed: b.signed,
	})
	if err != nil {
		return nil, err
	}
	b.started = append(b.started, ours.Server)
	return ours, nil
}

func (b *bench) preparePeer(ctx context.Context, peer dnsserver.Peer, tenants []dnsload.Tenant) (*dnsserver.Server, error) {
	b.Report.Progress("giving %s %d zones of %d records", peer.Name, len(tenants), tenants[0].Records)
	server, err := peer.Prepare(ctx, filepath.Join(b.Dir, peer.Name), b.cores, dnsserver.Zones{Tenants: tenants, Signed: b.signed})
	if err != nil {
		return nil, err
	}
	b.started = append(b.started, server)
	return server, nil
}

// inTurn calls measure for each server, with every other one paused, and names the server in an error.
func (b *bench) inTurn(ctx context.Context, servers []*dnsserver.Server, measure func(*dnsserver.Server) error) error {
	for _, server := range servers {
		err := b.alone(ctx, server)
		if err == nil {
			err = measure(server)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", server.Name, err)
		}
	}
	return nil
}

func (b *bench) alone(ctx context.Context, server *dnsserver.Server) error {
	for _, other := range b.started {
		if other != server {
			other.Pause()
		}
	}
	return server.Resume(ctx)
}

// rounds calls round once for each run, until one fails.
func (b *bench) rounds(round func() error) error {
	for range b.Runs {
		if err := round(); err != nil {
			return err
		}
	}
	return nil
}
