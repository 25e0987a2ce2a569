package dnsbench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
)

// Memory measures ours beside Knot, at the usual size and with ten times the records in each zone.
func Memory(ctx context.Context, s Settings) error {
	return with(ctx, s, []dnsserver.Peer{dnsserver.Knot}, func(b *bench) error {
		if err := b.compareMemory(ctx, b.records); err != nil {
			return err
		}
		return b.compareMemory(ctx, 10*b.records)
	})
}

// compareMemory gives each run servers of its own, since a server can be filled only once.
func (b *bench) compareMemory(ctx context.Context, records int) error {
	tenants := dnsload.NewTenants(b.tenants, records)
	size := fmt.Sprintf("%s zones and %s records", count(b.tenants), count(b.tenants*records))
	var updated, restarted footprints
	var ours []*dnsserver.Server

	for range b.Runs {
		if b.wants("ours") {
			server, err := b.startOurs(ctx, slices.Clone(tenants))
			if err != nil {
				return err
			}
			ours = append(ours, server.Server)
			if err := b.weighAtRest(ctx, server.Server, &updated); err != nil {
				return err
			}
		}
		for _, peer := range b.peers {
			server, err := b.fillPeer(ctx, peer, tenants)
			if err != nil {
				return err
			}
			if err := b.weighAtRest(ctx, server, &updated); err != nil {
				return err
			}
		}
	}
	if err := updated.wait(); err != nil {
		return err
	}

	// A peer starts from zone files, which takes it less memory than to read its journal.
	servers := ours
	for _, peer := range slices.Repeat(b.peers, b.Runs) {
		server, err := b.prepareAnother(ctx, peer, tenants)
		if err != nil {
			return err
		}
		servers = append(servers, server)
	}
	for _, server := range servers {
		if _, err := server.RestartBusy(ctx); err != nil {
			return err
		}
		if err := b.weighAtRest(ctx, server, &restarted); err != nil {
			return err
		}
	}
	if err := restarted.wait(); err != nil {
		return err
	}
	b.add(restarted.rows("memory", "at "+size+", after a start")...)
	b.add(updated.rows("memory", "at "+size+", after taking them by update")...)
	return nil
}

// prepareAnother is preparePeer for a part that has several of one peer.
func (b *bench) prepareAnother(ctx context.Context, peer dnsserver.Peer, tenants []dnsload.Tenant) (*dnsserver.Server, error) {
	dir := filepath.Join(b.Dir, fmt.Sprint(peer.Name, "-", len(b.started)))
	server, err := peer.Prepare(ctx, dir, b.cores, dnsserver.Zones{Tenants: tenants})
	if err != nil {
		return nil, err
	}
	b.started = append(b.started, server)
	return server, nil
}

// fillPeer starts a peer with one record in each zone, which shows that it serves, and sends it the updates that ours gets.
func (b *bench) fillPeer(ctx context.Context, peer dnsserver.Peer, tenants []dnsload.Tenant) (*dnsserver.Server, error) {
	b.Report.Progress("giving %s %d zones of %d records by update", peer.Name, len(tenants), tenants[0].Records)
	bare := slices.Clone(tenants)
	for i := range bare {
		bare[i].Records = 1
	}
	server, err := b.prepareAnother(ctx, peer, bare)
	if err != nil {
		return nil, err
	}
	if _, err := server.Restart(ctx); err != nil {
		return nil, err
	}
	server.Tenants = tenants
	return server, server.Fill(ctx)
}

// weighAtRest asks a server its questions, and reads its memory after a rest. That goes on while the caller turns to the next server.
func (b *bench) weighAtRest(ctx context.Context, server *dnsserver.Server, into *footprints) error {
	if err := b.warm(ctx, server, usualQueries, b.questions); err != nil {
		return fmt.Errorf("%s: %w", server.Name, err)
	}
	into.resting.Go(func() {
		time.Sleep(b.rest)
		into.read(server)
	})
	return nil
}

// footprints is the runs of one measure of memory.
type footprints struct {
	resting sync.WaitGroup

	mu                  sync.Mutex
	resident, anonymous report.Samples
	err                 error
}

func (f *footprints) read(server *dnsserver.Server) {
	resident, residentErr := server.Resident()
	anonymous, anonymousErr := machine.Anonymous(server.Process.PID())
	f.mu.Lock()
	defer f.mu.Unlock()
	f.resident.Add(server.Name, resident)
	f.anonymous.Add(server.Name, anonymous)
	f.err = errors.Join(f.err, residentErr, anonymousErr)
}

func (f *footprints) wait() error {
	f.resting.Wait()
	return f.err
}

// rows shows the anonymous memory too, since the rest is pages of files, which a server may have mapped or leave to the page cache.
func (f *footprints) rows(section, when string) []report.Row {
	knot := dnsserver.Knot.Name
	return []report.Row{
		{
			Section: section, Measure: "Resident memory " + when, Unit: "MB", Values: f.resident.Medians(), Against: knot,
			Target: report.AtMost(1),
		},
		{Section: section, Measure: "The anonymous part of that", Unit: "MB", Values: f.anonymous.Medians(), Against: knot},
	}
}
