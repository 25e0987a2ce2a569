package dnsbench

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
)

// probeRate is the queries a second whose latency is taken. At several times this, a hypervisor polls on behalf of both
// idle cores, and one with a CPU quota then stalls the machine for longer than any server does.
const probeRate = 1000

// latencies is the runs of the latency part: p99 in microseconds, and the updates a second that were taken meanwhile.
type latencies struct{ quiet, flooded, floodRate report.Samples }

func (b *bench) compareLatency(ctx context.Context, tenants []dnsload.Tenant) error {
	names := dnsload.Questions(tenants, b.probes)
	var runs latencies
	if err := b.rounds(func() error {
		updates, err := dnsload.SignUpdates(tenants, 3*b.updatesPerLane)
		if err != nil {
			return err
		}
		return b.inTurn(ctx, b.started, func(server *dnsserver.Server) error { return b.timeLatency(ctx, server, names, updates, &runs) })
	}); err != nil {
		return err
	}
	at := fmt.Sprintf("Query p99 at %s/s", count(probeRate))
	quiet, flooded, rates := runs.quiet.Medians(), runs.flooded.Medians(), runs.floodRate.Medians()
	peer := best(report.Lowest, flooded)
	b.add(
		report.Row{Section: "latency", Measure: at + ", quiet", Unit: "µs", Values: quiet, Against: best(report.Lowest, quiet)},
		report.Row{Section: "latency", Measure: at + ", in a flood of updates", Unit: "µs", Values: flooded, Against: peer},
		report.Row{Section: "latency", Measure: "Updates in that flood", Unit: "1/s", Values: rates, Against: best(report.Highest, rates)},
	)
	if b.wants("ours") {
		b.add(floodVerdict(quiet[0].Number, flooded[0].Number, runs.flooded.Medians(peer)))
	}
	return nil
}

// floodVerdict judges by the easier of the target's two bounds: twice our quiet p99, or the best peer's in a flood.
func floodVerdict(quiet, flooded float64, bestPeer []report.Value) report.Row {
	bounds := append([]report.Value{{Subject: "twice quiet", Number: 2 * quiet}}, bestPeer...)
	return report.Row{
		Section: "latency", Measure: "Our p99 in the flood, by the higher bound", Unit: "µs",
		Values:  append([]report.Value{{Subject: "ours", Number: flooded}}, bounds...),
		Against: report.Highest(bounds), Target: report.AtMost(1),
	}
}

func (b *bench) timeLatency(
	ctx context.Context, server *dnsserver.Server, names []string, updates *dnsload.Updates, into *latencies,
) error {
	// Earlier updates have emptied its caches.
	if err := b.warm(ctx, server, usualQueries, len(names)); err != nil {
		return err
	}
	runtime.GC()
	quiet, err := probe(ctx, server, names)
	if err != nil {
		return err
	}
	var flooded []float64
	var flood dnsload.Flood
	if err := b.profiled(ctx, server, "latency", func() (err error) {
		stop := make(chan struct{})
		var probeErr error
		go func() {
			defer close(stop)
			flooded, probeErr = probe(ctx, server, names)
		}()
		flood, err = updates.Send(ctx, server.Addr, stop)
		<-stop
		return errors.Join(err, probeErr)
	}); err != nil {
		return err
	}
	if flood.RanOut && !b.Quick {
		return fmt.Errorf("the flood's %d updates ran out before the queries did", flood.Accepted)
	}
	rate := float64(flood.Accepted) / flood.Took.Seconds()
	into.quiet.Add(server.Name, report.Percentile(quiet, 99))
	into.flooded.Add(server.Name, report.Percentile(flooded, 99))
	into.floodRate.Add(server.Name, rate)
	b.Report.Progress("latency, %s: quiet %s; with %s updates a second %s", server.Name, spread(quiet), report.Number(rate),
		spread(flooded))
	if err := server.Settle(ctx); err != nil {
		return err
	}
	return b.check(ctx, server, flood)
}

// probe returns microseconds.
func probe(ctx context.Context, server *dnsserver.Server, names []string) ([]float64, error) {
	taken, err := dnsload.Probe(ctx, server.Addr, names, probeRate)
	samples := make([]float64, len(taken))
	for i, latency := range taken {
		samples[i] = micros(latency)
	}
	return samples, err
}

func spread(samples []float64) string {
	at := func(p float64) string { return report.Number(report.Percentile(samples, p)) }
	return fmt.Sprintf("p50 %s, p90 %s, p99 %s, worst %s µs", at(50), at(90), at(99), at(100))
}
