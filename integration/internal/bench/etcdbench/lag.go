package etcdbench

import (
	"context"
	"fmt"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// lag sends one update at a time, to each server in turn, and after the reply asks the others until both show it.
// The time of those queries counts, so the lag is never less than two round trips.
func (b *bench) lag(ctx context.Context) error {
	b.Report.Progress("taking the lag between servers")
	var commits, lags report.Samples
	for run := range b.Runs {
		var commitTimes, lagTimes []float64
		for i := range b.probes {
			tenant, writer := b.zones[i%len(b.zones)], b.servers[i%len(b.servers)]
			record := tenant.Record(tenant.Records + run*b.probes + i)
			sent := time.Now()
			if err := tenant.Add(ctx, "udp", writer.Addr(), []dns.RR{record}); err != nil {
				return err
			}
			acknowledged := time.Now()
			for _, reader := range b.servers {
				if reader == writer {
					continue
				}
				if err := awaitRecord(ctx, reader, record); err != nil {
					return err
				}
			}
			commitTimes = append(commitTimes, milliseconds(acknowledged.Sub(sent)))
			lagTimes = append(lagTimes, milliseconds(time.Since(acknowledged)))
		}
		for _, p := range []float64{50, 99} {
			commits.Add(fmt.Sprint("p", p), report.Percentile(commitTimes, p))
			lags.Add(fmt.Sprint("p", p), report.Percentile(lagTimes, p))
		}
	}
	b.Report.Add(
		report.Row{Section: Part, Measure: "One update alone, until its reply", Unit: "ms", Values: commits.Medians()},
		report.Row{Section: Part, Measure: "From that reply until both other servers show it", Unit: "ms", Values: lags.Medians()},
	)
	return nil
}

// awaitRecord does not pause between queries, since a pause would be most of the lag.
func awaitRecord(ctx context.Context, server *stack.CoreDNS, record *dns.A) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		if err := dnsload.Expect(ctx, server.Addr(), record); err == nil || ctx.Err() != nil {
			return err
		}
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
