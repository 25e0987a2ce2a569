package dnsbench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
)

// updatePause lies between one probing update's reply and the next, so that the updates take little from the signing.
const updatePause = 20 * time.Millisecond

// Enable is the part "dnssec-enable": it turns DNSSEC on for zones that are full, while queries and updates go on.
func Enable(ctx context.Context, s Settings) error {
	if !slices.Contains(s.Servers, "ours") {
		s.Report.Progress("dnssec-enable is left out, as it measures ours")
		return nil
	}
	return with(ctx, s, nil, func(b *bench) error {
		tenants := dnsload.NewTenants(b.tenants, 10*b.records)
		ours, err := b.startOurs(ctx, tenants)
		if err != nil {
			return err
		}
		if _, err := ours.Restart(ctx); err != nil {
			return err
		}
		p := prober{server: ours.Server, names: dnsload.Questions(tenants, b.probes/3)}
		before, err := p.during(ctx, func(context.Context) error { time.Sleep(b.length); return nil })
		if err != nil {
			return err
		}
		b.Report.Progress("turning DNSSEC on")
		signing, err := p.during(ctx, func(ctx context.Context) error { return signAll(ctx, ours) })
		if err != nil {
			return err
		}
		if err := awaitSigned(ctx, ours.Server); err != nil {
			return err
		}
		if err := p.checkUpdates(ctx); err != nil {
			return err
		}
		after, err := ours.Resident()
		if err != nil {
			return err
		}
		b.addEnabling(len(tenants)*tenants[0].Records, before, signing, after)
		return nil
	})
}

// signAll returns once every zone shows its key, which it does when all of it is signed.
func signAll(ctx context.Context, ours *dnsserver.Ours) error {
	if err := ours.Sign(ctx); err != nil {
		return err
	}
	for _, t := range ours.Tenants {
		if err := ours.Process.WaitFor(ctx, t.Zone()+" to be signed", func(ctx context.Context) error {
			_, err := dnsload.ZoneKey(ctx, ours.Addr, t.Zone())
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) addEnabling(records int, before, signing probed, memoryAfter float64) {
	const section = "dnssec-enable"
	latency := func(measure, unit string, samples, quiet []float64) report.Row {
		return report.Row{Section: section, Measure: measure, Unit: unit, Values: []report.Value{
			{Subject: "p99", Number: report.Percentile(samples, 99)}, {Subject: "worst", Number: slices.Max(samples)},
			{Subject: "p99 before", Number: report.Percentile(quiet, 99)},
		}}
	}
	b.add(
		report.Row{
			Section: section, Measure: "Turning DNSSEC on for " + count(records) + " records", Unit: "s",
			Values: []report.Value{{Subject: "ours", Number: signing.took.Seconds()}},
		},
		latency("A query meanwhile", "µs", signing.queries, before.queries),
		latency("An update meanwhile", "ms", signing.updates, before.updates),
		report.Row{Section: section, Measure: "Resident memory", Unit: "MB", Values: []report.Value{
			{Subject: "after", Number: memoryAfter}, {Subject: "most", Number: max(signing.mostMemory, memoryAfter)},
			{Subject: "before", Number: before.mostMemory},
		}},
	)
}

// prober is a light load of queries and updates.
type prober struct {
	server *dnsserver.Server
	// names is one round of queries, and added what the updates have made so far.
	names []string
	added []*dns.A
}

// probed has the queries' latencies in microseconds, and the updates' in milliseconds.
type probed struct {
	took             time.Duration
	queries, updates []float64
	mostMemory       float64
}

// during probes for as long as work runs.
func (p *prober) during(ctx context.Context, work func(context.Context) error) (result probed, err error) {
	group, ctx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	repeat := func(step func() error) {
		group.Go(func() error {
			for {
				if err := step(); err != nil {
					return err
				}
				select {
				case <-done:
					return nil
				default:
				}
			}
		})
	}
	repeat(func() error {
		latencies, err := probe(ctx, p.server, p.names)
		if err != nil {
			return err
		}
		megabytes, err := p.server.Resident()
		result.queries, result.mostMemory = append(result.queries, latencies...), max(result.mostMemory, megabytes)
		return err
	})
	repeat(func() error {
		time.Sleep(updatePause)
		began := time.Now()
		err := p.addName(ctx)
		result.updates = append(result.updates, micros(time.Since(began))/1000)
		return err
	})
	group.Go(func() error {
		defer close(done)
		began := time.Now()
		err := work(ctx)
		result.took = time.Since(began)
		return err
	})
	err = group.Wait()
	return result, err
}

// addName goes round the zones, so it meets some that are signed, some that are not, and some that are half way.
func (p *prober) addName(ctx context.Context) error {
	t := p.server.Tenants[len(p.added)%len(p.server.Tenants)]
	record := t.Record(0)
	record.Hdr.Name = fmt.Sprintf("added-%d.%s", len(p.added), t.Zone())
	p.added = append(p.added, record)
	return t.Add(ctx, "udp", p.server.Addr, []dns.RR{record})
}

// checkUpdates requires that every name which was added is there, and signed.
func (p *prober) checkUpdates(ctx context.Context) error {
	for _, record := range p.added {
		if err := dnsload.Expect(ctx, p.server.Addr, record); err != nil {
			return err
		}
		if err := dnsload.ExpectSigned(ctx, p.server.Addr, record.Hdr.Name); err != nil {
			return err
		}
	}
	return nil
}
