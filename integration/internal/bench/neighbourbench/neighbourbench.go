// Package neighbourbench measures what a quiet tenant gets while a loud one, with only the tenant policy and the default
// limits, does its worst.
package neighbourbench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// Part is the name of this part of the benchmark.
const Part = "neighbours"

// A median meets its target if it is within either of these.
const (
	timesQuiet  = 5
	enoughMilli = 50
)

const (
	quietTime = 2 * time.Second
	// deletions is how many keys are deleted under each load. Each takes up to a poll's interval to stop.
	deletions = 3
)

// Settings is what the part is given.
type Settings struct {
	Report *report.Report
	// Host is the path of OpenBao or Vault.
	Host string
	// Dir is a folder for the servers' files.
	Dir string
	// Loads is some of LoadNames.
	Loads []string
	// LoadTime is how long the quiet tenant is timed under each load.
	LoadTime time.Duration
	// Quick makes the sizes and times tiny.
	Quick bool
}

// size returns n, or a fiftieth of it in a quick run.
func (s Settings) size(n int) int {
	if s.Quick {
		return max(n/50, 1)
	}
	return n
}

// time returns d, or 0 in a quick run, which leaves one sample.
func (s Settings) time(d time.Duration) time.Duration {
	if s.Quick {
		return 0
	}
	return d
}

// Run gives each load a host of its own, so that none is measured while the last is being tidied. A quick run has one for all.
func Run(ctx context.Context, s Settings) error {
	chosen := slices.DeleteFunc(slices.Clone(loads), func(l load) bool { return !slices.Contains(s.Loads, l.name) })
	perHost := 1
	if s.Quick {
		perHost = len(loads)
	}
	for some := range slices.Chunk(chosen, perHost) {
		if err := s.runOnOneHost(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (s Settings) runOnOneHost(ctx context.Context, some []load) error {
	dir := filepath.Join(s.Dir, some[0].name)
	defer os.RemoveAll(dir)
	host, err := stack.StartHost(ctx, s.Host, filepath.Join(dir, "host"))
	if err != nil {
		return err
	}
	defer host.Close()
	for _, l := range some {
		s.Report.Progress("%s: %s", Part, l.name)
		if err := s.measure(ctx, host, dir, l); err != nil {
			return fmt.Errorf("%s, under the load %s: %w", Part, l.name, err)
		}
	}
	return nil
}

func (s Settings) measure(ctx context.Context, host *stack.Host, dir string, l load) error {
	w := &world{Settings: s, dir: dir}
	defer w.close()
	if err := w.start(ctx, host, l.name); err != nil {
		return err
	}
	alone, err := w.quiet.sample(ctx, s.time(quietTime))
	if err != nil {
		return err
	}
	step, err := l.prepare(ctx, w.loud)
	if err != nil {
		return fmt.Errorf("preparing: %w", err)
	}

	var beside samples
	var lingered time.Duration
	err = w.loud.while(ctx, max(s.size(l.workers), min(l.workers, 2)), step, func(ctx context.Context) (err error) {
		beside, err = w.quiet.sample(ctx, s.time(s.LoadTime))
		if err != nil {
			return err
		}
		lingered, err = w.quiet.longestLinger(ctx, s.size(deletions))
		return err
	})
	if err != nil {
		return err
	}
	if w.loud.accepted.Load() == 0 {
		return errors.New("every request of the loud tenant was refused, so there was no load")
	}
	left, err := w.leftBehind(ctx)
	if err != nil {
		return err
	}
	s.Report.Add(rows(l.name, alone, beside, lingered, left)...)
	return nil
}

func rows(load string, alone, beside samples, lingered time.Duration, left leftovers) []report.Row {
	row := func(measure, unit string, target report.Target, values ...report.Value) report.Row {
		return report.Row{Section: Part, Measure: load + ": " + measure, Unit: unit, Values: values, Target: target}
	}
	var all []report.Row
	for _, measure := range measures {
		quiet := report.Median(alone.milliseconds[measure])
		all = append(all, row(measure, "ms", report.AtMost(max(math.Floor(timesQuiet*quiet), enoughMilli)),
			report.Value{Subject: "under load", Number: report.Median(beside.milliseconds[measure])},
			report.Value{Subject: "quiet", Number: quiet}))
	}
	return append(all,
		row("new keys that got BADKEY", "keys", report.AtMost(0),
			report.Value{Number: float64(beside.badKeys)},
			report.Value{Subject: "of", Number: float64(len(beside.milliseconds[firstUpdate]))}),
		row("a deleted key works for, at worst", "s", report.AtMost(2), report.Value{Number: lingered.Seconds()}),
		row("left behind", "MB", report.Target{}, left.megabytes...),
		row("the loud tenant's work", "count", report.Target{}, left.counts...),
	)
}
