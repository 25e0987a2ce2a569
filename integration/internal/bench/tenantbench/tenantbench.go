// Package tenantbench measures a site with very many tenants beside a small one. Each has a host on Raft and a DNS server.
package tenantbench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsperf"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
)

// Part is the name of the rows.
const Part = "tenants"

// Small is how many tenants the small site has.
const Small = 1000

// Settings is what a run is given.
type Settings struct {
	Report *report.Report
	// Host is the path of OpenBao or Vault, and Dir an empty folder on the disk to measure.
	Host, Dir string
	// Profile is a folder for profiles of the DNS servers, or empty.
	Profile string
	Runs    int
	// Quick makes everything tiny.
	Quick bool
	// Large is how many tenants the large site has.
	Large int
}

// sizes is the tenants of the two sites, and the work in one run at each.
type sizes struct {
	small, large int
	// writes is how many onboardings there are, and how many signatures.
	writes, polls  int
	questions      int
	queryTime      time.Duration
	updatesPerLane int
}

func (s Settings) sizes() sizes {
	if s.Quick {
		return sizes{small: 70, large: 140, writes: 3, polls: 3, questions: 1000, queryTime: 100 * time.Millisecond, updatesPerLane: 5}
	}
	return sizes{small: Small, large: s.Large, writes: 60, polls: 200, questions: 200_000, queryTime: time.Second, updatesPerLane: 1000}
}

type bench struct {
	Settings
	sizes
	// sites is the small one and then the large one.
	sites [2]*site
}

// step is a measure, or work that some of them need.
type step struct {
	name string
	run  func(ctx context.Context, name string) error
}

// Run adds a row for each measure that works, and returns the failures of the others.
func Run(ctx context.Context, s Settings) error {
	_, err := dnsperf.Find()
	if s.Profile != "" {
		err = errors.Join(err, os.MkdirAll(s.Profile, 0o755))
	}
	if err != nil {
		return err
	}
	b := &bench{Settings: s, sizes: s.sizes()}
	for i, size := range []int{b.small, b.large} {
		b.sites[i] = newSite(size, filepath.Join(s.Dir, fmt.Sprint(size)))
		defer b.sites[i].close()
		s.Report.Progress("%s: onboarding %s", Part, b.sites[i].name)
		if err := b.sites[i].startEngine(ctx, s.Host); err != nil {
			return fmt.Errorf("%s: %w", b.sites[i].name, err)
		}
	}
	// This is many times what any step takes.
	patience := time.Duration(s.Runs) * (30*time.Second + time.Duration(b.large)*2*time.Millisecond)
	return runSteps(ctx, s.Report, b.steps(), patience)
}

func (b *bench) steps() []step {
	return []step{
		{"Signing the tenants' certificates", b.atBoth((*site).signSome)},
		{"Reading the tenants' keys", b.atBoth((*site).readFeed)},
		{"An idle poll of the feed", b.cost(b.polls, (*site).poll)},
		{"A signature", b.cost(b.writes, (*site).sign)},
		{"`delegations`", b.growth((*site).delegations)},
		{"`metrics`", b.growth((*site).metrics)},
		{"Filling the DNS servers", b.atBoth(func(s *site, ctx context.Context) error { return s.fillDNS(ctx, b.Profile != "") })},
		{"The DNS server's CPU for a query", b.onOneCore(b.queries)},
		{"The DNS server's CPU for an update", b.onOneCore(b.updates)},
		{"The DNS server's start", b.growth((*site).restartDNS)},
		{"`doctor`", b.growth((*site).doctor)},
		{"A backup", b.growth((*site).backUp)},
		{"The first feed", b.growth((*site).firstFeed)},
		{"A restore", b.growth((*site).restore)},
		{"The engine's start", b.growth((*site).restartHost)},
		// This is last, because it adds tenants.
		{"An onboarding", b.cost(b.writes, (*site).onboardOne)},
	}
}

// runSteps goes on after a step has failed, or has not ended in time.
func runSteps(ctx context.Context, r *report.Report, steps []step, patience time.Duration) error {
	var failures []error
	for _, step := range steps {
		r.Progress("%s: %s", Part, step.name)
		limited, cancel := context.WithTimeout(ctx, patience)
		err := step.run(limited, step.name)
		cancel()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %s: %w", Part, step.name, err))
			r.Progress("%s: FAILED: %v", Part, err)
		}
	}
	return errors.Join(failures...)
}

func (b *bench) atBoth(work func(*site, context.Context) error) func(context.Context, string) error {
	return func(ctx context.Context, _ string) error {
		for _, s := range b.sites {
			if err := work(s, ctx); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		return nil
	}
}

// addRow judges the large site by the small one. Both must have a run.
func (b *bench) addRow(measure, unit string, runs [2][]float64, most float64) {
	small, large := report.MedianOf(b.sites[0].name, runs[0]), report.MedianOf(b.sites[1].name, runs[1])
	b.Report.Progress("%s: %s, in %s: %s; %s", Part, measure, unit, large, small)
	b.Report.Add(report.Row{
		Section: Part, Measure: measure, Unit: unit,
		Values: []report.Value{large, small}, Against: small.Subject, Target: report.AtMost(most),
	})
}

func microsEach(total time.Duration, count int) float64 {
	return float64(total) / float64(time.Microsecond) / float64(count)
}

func expectCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("there are %d %s, and should be %d", got, what, want)
	}
	return nil
}
