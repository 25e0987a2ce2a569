// Package etcdbench measures three DNS servers on a three-member etcd. All six processes and the load share this
// machine's cores and its disk, so the figures are a floor for a real site's.
package etcdbench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/etcd"
	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// Part is the name of this part.
const Part = "etcd"

const serverCount, memberCount = 3, 3

// Settings is what a run is given.
type Settings struct {
	Report *report.Report
	// Host is the path of OpenBao or Vault, and Dir an empty folder on the disk to measure.
	Host, Dir string
	Runs      int
	// Quick makes everything tiny.
	Quick bool
}

type sizes struct {
	tenants, records int
	// length is that of one flood, and updatesPerLane is enough for it at 32,000 a second.
	length         time.Duration
	updatesPerLane int
	// probes is the updates whose lag is taken in one run.
	probes int
}

var (
	full  = sizes{tenants: 99, records: 100, length: 2 * time.Second, updatesPerLane: 1000, probes: 300}
	quick = sizes{tenants: 3, records: 100, length: 100 * time.Millisecond, updatesPerLane: 200, probes: 6}
)

type bench struct {
	Settings
	sizes
	zones   []dnsload.Tenant
	servers []*stack.CoreDNS
}

// Run takes the update rate, and the lag between servers.
func Run(ctx context.Context, s Settings) error {
	b := &bench{Settings: s, sizes: full}
	if s.Quick {
		b.sizes = quick
	}
	b.Report.Progress("giving %d servers on etcd %d zones of %d records", serverCount, b.tenants, b.records)
	cluster, err := etcd.Start(ctx, filepath.Join(s.Dir, "etcd"), memberCount, nil)
	if err != nil {
		return err
	}
	defer cluster.Close()
	host, err := stack.StartHost(ctx, s.Host, filepath.Join(s.Dir, "host"))
	if err != nil {
		return err
	}
	defer host.Close()
	site, err := host.NewSite(ctx, stack.PluginName)
	if err != nil {
		return err
	}
	defer site.Close()
	if err := b.onboard(ctx, site); err != nil {
		return err
	}

	var urls []string
	for _, member := range cluster.Members {
		urls = append(urls, member.URL())
	}
	for i := range serverCount {
		p, err := port.Reserve()
		if err != nil {
			return err
		}
		defer p.Release()
		config := stack.CoreDNSConfig{Port: p, Plugin: []string{"etcd " + strings.Join(urls, " ")}}
		server, err := site.NewCoreDNS(filepath.Join(s.Dir, fmt.Sprint("server", i)), config)
		if err != nil {
			return err
		}
		defer server.Close()
		if err := server.Start(ctx); err != nil {
			return err
		}
		if err := server.WaitFirstPoll(ctx); err != nil {
			return err
		}
		b.servers = append(b.servers, server)
	}
	for _, t := range b.zones {
		if err := t.Fill(ctx, "tcp", b.servers[0].Addr()); err != nil {
			return err
		}
	}
	if err := b.lag(ctx); err != nil {
		return err
	}
	return b.rate(ctx)
}

func (b *bench) onboard(ctx context.Context, site *stack.Site) error {
	if err := site.Configure(ctx); err != nil {
		return err
	}
	b.zones = dnsload.NewTenants(b.tenants, b.records)
	for i := range b.zones {
		if err := dnsserver.Onboard(ctx, site, &b.zones[i]); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) rate(ctx context.Context) error {
	var rates report.Samples
	for range b.Runs {
		for _, load := range []struct {
			subject string
			servers []*stack.CoreDNS
		}{{"all to one", b.servers[:1]}, {"to all three", b.servers}} {
			rate, err := b.flood(ctx, load.servers)
			if err != nil {
				return fmt.Errorf("updates %s: %w", load.subject, err)
			}
			b.Report.Progress("updates on etcd, %s: %s a second", load.subject, report.Number(rate))
			rates.Add(load.subject, rate)
		}
	}
	b.Report.Add(report.Row{
		Section: Part, Unit: "updates/s", Values: rates.Medians(),
		Measure: fmt.Sprintf("Signed updates on three servers, %d in flight to each that gets any", dnsload.InFlight),
	})
	return nil
}

// flood gives each target a share of the zones, and then requires that every server has what all of them accepted.
func (b *bench) flood(ctx context.Context, targets []*stack.CoreDNS) (rate float64, err error) {
	share := len(b.zones) / len(targets)
	updates, floods := make([]*dnsload.Updates, len(targets)), make([]dnsload.Flood, len(targets))
	for i := range targets {
		if updates[i], err = dnsload.SignUpdates(b.zones[i*share:][:share], b.updatesPerLane); err != nil {
			return 0, err
		}
	}
	timed, cancel := context.WithTimeout(ctx, b.length)
	defer cancel()
	var senders errgroup.Group
	began := time.Now()
	for i, target := range targets {
		senders.Go(func() (err error) {
			floods[i], err = updates[i].Send(ctx, target.Addr(), timed.Done())
			return err
		})
	}
	if err := senders.Wait(); err != nil {
		return 0, err
	}
	took := time.Since(began)
	for _, flood := range floods {
		rate += float64(flood.Accepted) / took.Seconds()
		for _, server := range b.servers {
			check := func(ctx context.Context) error { return flood.Check(ctx, server.Addr()) }
			err = errors.Join(err, server.Process.WaitFor(ctx, "every server to have the updates", check))
		}
	}
	return rate, err
}
