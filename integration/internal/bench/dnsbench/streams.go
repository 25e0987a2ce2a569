package dnsbench

import (
	"context"
	"slices"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsperf"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
)

// compareStreams pipelines the usual questions on one connection: by TCP, and then by TLS to the servers that have it.
func (b *bench) compareStreams(ctx context.Context) error {
	if err := b.compareOver(ctx, dnsperf.TCP, "TCP", b.started); err != nil {
		return err
	}
	secure := slices.DeleteFunc(slices.Clone(b.started), func(server *dnsserver.Server) bool { return !server.HasTLS() })
	if err := b.inTurn(ctx, secure, func(server *dnsserver.Server) error { return server.ServeTLS(ctx, b.Dir) }); err != nil {
		return err
	}
	return b.compareOver(ctx, dnsperf.TLS, "TLS", secure)
}

func (b *bench) compareOver(ctx context.Context, mode dnsperf.Mode, name string, servers []*dnsserver.Server) error {
	workload := queryLoad{name: "queries over " + name, missOneIn: dnsload.MissOneIn, mode: mode}
	// PowerDNS caches its packets for TCP apart from those for UDP.
	if err := b.inTurn(ctx, servers, func(server *dnsserver.Server) error {
		return b.warm(ctx, server, workload, b.questions)
	}); err != nil {
		return err
	}
	var queries costs
	if err := b.rounds(func() error {
		return b.inTurn(ctx, servers, func(server *dnsserver.Server) error { return b.timeQueries(ctx, server, workload, &queries) })
	}); err != nil {
		return err
	}
	rates, cpu := queries.rate.Medians(), queries.cpu.Medians()
	b.add(
		report.Row{Section: "streams", Measure: "Queries over " + name, Unit: "1/s", Values: rates, Against: best(report.Highest, rates)},
		report.Row{
			Section: "streams", Measure: "Server CPU per query over " + name, Unit: "µs", Values: cpu,
			Against: best(report.Lowest, cpu), Target: report.AtMost(1),
		},
	)
	return nil
}
