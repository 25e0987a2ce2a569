package dnsbench

import (
	"context"
	"math"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
)

// verifiedQuestions is how many of a workload's questions have their answers verified, since dnsperf only counts rcodes.
const verifiedQuestions = 200

// CompareSigned is the part "dnssec": queries with DO and updates, where every server signs every zone.
func CompareSigned(ctx context.Context, s Settings) error {
	return with(ctx, s, []dnsserver.Peer{dnsserver.BIND, dnsserver.Knot}, func(b *bench) error {
		b.signed = true
		tenants := dnsload.NewTenants(b.tenants, b.records)
		if err := b.startAll(ctx, tenants); err != nil {
			return err
		}
		for _, workload := range []queryLoad{
			{name: "queries with DO for names that exist", missOneIn: math.MaxInt},
			{name: "queries with DO for NXDOMAIN", missOneIn: 1},
		} {
			if err := b.compareSignedQueries(ctx, workload); err != nil {
				return err
			}
		}
		return b.compareUpdates(ctx, tenants, updateRows{section: "dnssec", noun: "signed update", overAll: 3, intoOne: 3})
	})
}

// awaitSigned waits for a peer, which signs its zones while it already answers.
func awaitSigned(ctx context.Context, server *dnsserver.Server) error {
	for _, t := range server.Tenants {
		// The second name does not exist. A server proves that only once its chain is whole.
		for _, name := range []string{t.Host(t.Records - 1), t.Host(t.Records)} {
			check := func(ctx context.Context) error { return dnsload.ExpectSigned(ctx, server.Addr, name) }
			if err := server.Process.WaitFor(ctx, t.Zone()+" to be signed", check); err != nil {
				return err
			}
		}
	}
	return server.Settle(ctx)
}

func (b *bench) compareSignedQueries(ctx context.Context, workload queryLoad) error {
	if err := b.inTurn(ctx, b.started, func(server *dnsserver.Server) error {
		for _, name := range dnsload.QuestionsMissing(server.Tenants, verifiedQuestions, workload.missOneIn) {
			if err := dnsload.ExpectSigned(ctx, server.Addr, name); err != nil {
				return err
			}
		}
		return b.warm(ctx, server, workload, b.questions)
	}); err != nil {
		return err
	}
	var runs costs
	if err := b.rounds(func() error {
		return b.inTurn(ctx, b.started, func(server *dnsserver.Server) error { return b.timeQueries(ctx, server, workload, &runs) })
	}); err != nil {
		return err
	}
	rates := runs.rate.Medians()
	b.add(
		report.Row{
			Section: "dnssec", Measure: "Rate of " + workload.name, Unit: "1/s", Values: rates, Against: best(report.Highest, rates),
		},
		report.Row{
			Section: "dnssec", Measure: "Server CPU for each of those", Unit: "µs", Values: runs.cpu.Medians(),
			Against: dnsserver.Knot.Name, Target: report.AtMost(1),
		},
	)
	return nil
}
