package dnsbench

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
)

// Compare measures the servers side by side. The parts are "queries", "updates", "latency", "streams" and "plugins".
func Compare(ctx context.Context, s Settings, parts []string) error {
	return with(ctx, s, []dnsserver.Peer{dnsserver.BIND, dnsserver.Knot, dnsserver.PowerDNS}, func(b *bench) error {
		tenants := dnsload.NewTenants(b.tenants, b.records)
		err := b.startAll(ctx, tenants)
		if err == nil && slices.Contains(parts, "queries") {
			err = b.compareQueries(ctx)
		}
		if err == nil && slices.Contains(parts, "updates") {
			err = b.compareUpdates(ctx, tenants, updateRows{section: "updates", noun: "update", overAll: 10, intoOne: 6})
		}
		if err == nil && slices.Contains(parts, "latency") {
			err = b.compareLatency(ctx, tenants)
		}
		if err == nil && slices.Contains(parts, "streams") {
			err = b.compareStreams(ctx)
		}
		if err == nil && slices.Contains(parts, "plugins") {
			err = b.comparePlugins(ctx)
		}
		return err
	})
}

// startAll gives every server the same zones.
func (b *bench) startAll(ctx context.Context, tenants []dnsload.Tenant) error {
	if b.wants("ours") {
		if _, err := b.startOurs(ctx, tenants); err != nil {
			return err
		}
	}
	for _, peer := range b.peers {
		if _, err := b.preparePeer(ctx, peer, tenants); err != nil {
			return err
		}
	}
	// Ours too starts from what is on its disk.
	return b.inTurn(ctx, b.started, func(server *dnsserver.Server) error {
		if _, err := server.RestartBusy(ctx); err != nil {
			return err
		}
		if !b.signed {
			return server.Settle(ctx)
		}
		b.Report.Progress("waiting until %s has signed every zone", server.Name)
		return awaitSigned(ctx, server)
	})
}

func (b *bench) compareQueries(ctx context.Context) error {
	if err := b.inTurn(ctx, b.started, func(server *dnsserver.Server) error {
		return b.warm(ctx, server, usualQueries, b.questions)
	}); err != nil {
		return err
	}
	var queries costs
	var memory footprints
	if err := b.rounds(func() error {
		return b.inTurn(ctx, b.started, func(server *dnsserver.Server) error {
			err := b.timeQueries(ctx, server, usualQueries, &queries)
			memory.read(server)
			return errors.Join(err, memory.wait())
		})
	}); err != nil {
		return err
	}
	rates := queries.rate.Medians()
	b.add(
		report.Row{Section: "queries", Measure: "Queries", Unit: "1/s", Values: rates, Against: best(report.Highest, rates)},
		report.Row{
			Section: "queries", Measure: "Server CPU per query", Unit: "µs", Values: queries.cpu.Medians(),
			Against: dnsserver.Knot.Name, Target: report.AtMost(0.9),
		},
	)
	b.add(memory.rows("queries", "after each run of those")...)
	return nil
}

// updateRows is how a part names its updates in the table, and how many times the best peer's rate its targets are.
type updateRows struct {
	section, noun    string
	overAll, intoOne float64
}

func (b *bench) compareUpdates(ctx context.Context, tenants []dnsload.Tenant, rows updateRows) error {
	for _, workload := range []struct {
		where   string
		tenants []dnsload.Tenant
		target  float64
	}{
		{fmt.Sprintf("over %s zones", count(len(tenants))), tenants, rows.overAll},
		{"into one zone", tenants[:1], rows.intoOne},
	} {
		var runs costs
		if err := b.rounds(func() error {
			updates, err := dnsload.SignUpdates(workload.tenants, b.updatesPerLane)
			if err != nil {
				return err
			}
			return b.inTurn(ctx, b.started, func(server *dnsserver.Server) error {
				return b.timeUpdates(ctx, server, rows.noun+"s "+workload.where, updates, &runs)
			})
		}); err != nil {
			return err
		}
		rates, cpu := runs.rate.Medians(), runs.cpu.Medians()
		b.add(
			report.Row{
				Section: rows.section, Measure: "Durable " + rows.noun + "s " + workload.where, Unit: "1/s", Values: rates,
				Against: best(report.Highest, rates), Target: report.AtLeast(workload.target),
			},
			report.Row{
				Section: rows.section, Measure: "Server CPU per " + rows.noun + " " + workload.where, Unit: "µs", Values: cpu,
				Against: best(report.Lowest, cpu),
			},
		)
	}
	return nil
}

// best is the peer that pick chooses among the values.
func best(pick func([]report.Value) string, values []report.Value) string {
	peers := slices.DeleteFunc(slices.Clone(values), func(v report.Value) bool { return v.Subject == "ours" })
	if len(peers) == 0 {
		return "the best peer"
	}
	return pick(peers)
}

// add keeps rows that begin with ours. If that was not measured, there is nothing to judge.
func (b *bench) add(rows ...report.Row) {
	for _, row := range rows {
		if !b.wants("ours") {
			row.Against, row.Target = "", report.Target{}
		}
		b.Report.Add(row)
	}
}

func count(n int) string {
	if n < 100 {
		return fmt.Sprint(n)
	}
	return report.Number(float64(n))
}
