package dnsbench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
)

// In a run the sites take many short turns. So the machine's drift falls on each alike, and none rests for long enough to do
// what an idle server does. None is paused: each pays for its own background work, in whoever's turn that runs.
const (
	turnsPerRun = 20
	// maxTurns is for a run that has not yet held a collection and a compaction at every site.
	maxTurns = 3 * turnsPerRun
)

// scaleUpdates measures an update's share of all that the server does for a long flood, its collections and compactions included.
func (b *bench) scaleUpdates(ctx context.Context, sites []*dnsserver.Ours) error {
	var floods []*longFlood
	for _, site := range sites {
		if err := site.Resume(ctx); err != nil {
			return err
		}
		none, err := dnsload.SignUpdates(site.Tenants, 0)
		if err != nil {
			return err
		}
		floods = append(floods, &longFlood{site: site, updates: none})
	}
	var cpu report.Samples
	if err := b.rounds(func() error {
		var profiles errgroup.Group
		for _, site := range sites {
			profile := fmt.Sprint("profile?seconds=", math.Ceil(turnsPerRun*b.length.Seconds())) // about as long as a run
			profiles.Go(func() error { return site.SaveProfile(ctx, profile, b.profileFile(site.Server, "updates")) })
		}
		return errors.Join(b.timeLongRun(ctx, floods, &cpu), profiles.Wait())
	}); err != nil {
		return err
	}
	b.addGrowth("an update", &cpu, 1.2)
	return nil
}

func (b *bench) timeLongRun(ctx context.Context, floods []*longFlood, cpu *report.Samples) error {
	for _, f := range floods {
		if err := f.begin(ctx); err != nil {
			return err
		}
	}
	// The tiny sizes write too little for a compaction.
	tooShort := func(f *longFlood) bool { return !b.Quick && (f.run.collections == 0 || f.run.tablesGone == 0) }
	for turn := 1; turn <= maxTurns; turn++ {
		for _, f := range floods {
			if err := f.takeTurn(ctx, b.updatesPerLane/turnsPerRun); err != nil {
				return fmt.Errorf("%s: %w", f.site.Name, err)
			}
		}
		if turn < turnsPerRun {
			continue
		}
		for _, f := range floods {
			if err := f.read(ctx); err != nil {
				return err
			}
		}
		if !slices.ContainsFunc(floods, tooShort) {
			break
		}
	}

	for _, f := range floods {
		held := fmt.Sprintf("%s updates held %d collections, and compactions of %d tables", count(f.run.updates), f.run.collections,
			f.run.tablesGone)
		if tooShort(f) {
			return fmt.Errorf("%s: %s, and a run must hold some of each: make it longer", f.site.Name, held)
		}
		each := micros(f.run.cpu) / float64(f.run.updates)
		cpu.Add(f.site.Name, each)
		b.Report.Progress("updates, %s: %s µs of CPU each; %s", f.site.Name, report.Number(each), held)
		if err := b.check(ctx, f.site.Server, f.last); err != nil {
			return fmt.Errorf("%s: %w", f.site.Name, err)
		}
	}
	return nil
}

// longFlood is the updates to one site, which go on from run to run.
type longFlood struct {
	site    *dnsserver.Ours
	updates *dnsload.Updates // of the last turn
	last    dnsload.Flood
	tables  []string // the store's, after the last turn

	before serverCounters // when the run began
	run    longRun
}

// serverCounters count from the server's start.
type serverCounters struct {
	cpu         time.Duration
	collections int
}

// longRun is what a run has held so far.
type longRun struct {
	serverCounters
	updates int
	// tablesGone counts the store's tables that were removed, which only a compaction does.
	tablesGone int
}

func (f *longFlood) begin(ctx context.Context) (err error) {
	f.run = longRun{}
	f.before, err = f.counters(ctx)
	if err != nil {
		return err
	}
	f.tables, err = f.listTables()
	return err
}

func (f *longFlood) takeTurn(ctx context.Context, perLane int) (err error) {
	f.updates, err = f.updates.Next(perLane)
	if err != nil {
		return err
	}
	f.last, err = f.updates.Send(ctx, f.site.Addr, nil)
	if err != nil {
		return err
	}
	f.run.updates += f.last.Accepted

	earlier := f.tables
	f.tables, err = f.listTables()
	for _, table := range earlier {
		if !slices.Contains(f.tables, table) {
			f.run.tablesGone++
		}
	}
	return err
}

// read brings the run's counters up to date.
func (f *longFlood) read(ctx context.Context) error {
	now, err := f.counters(ctx)
	f.run.serverCounters = serverCounters{now.cpu - f.before.cpu, now.collections - f.before.collections}
	return err
}

func (f *longFlood) counters(ctx context.Context) (serverCounters, error) {
	collections, err := f.site.CoreDNS.Metric(ctx, "go_gc_duration_seconds", nil)
	if err != nil {
		return serverCounters{}, err
	}
	cpu, err := machine.CPU(f.site.Process.PID())
	return serverCounters{cpu, int(collections)}, err
}

func (f *longFlood) listTables() ([]string, error) {
	return filepath.Glob(filepath.Join(f.site.CoreDNS.DataDir, "records", "*.sst"))
}
