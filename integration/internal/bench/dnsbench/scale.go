package dnsbench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// The three sites, as the table names them.
const (
	base        = "base"
	moreTenants = "10× tenants"
	moreRecords = "10× records"
)

// Scale measures ours at the usual size, with ten times the tenants, and with ten times the records in each zone. Knot
// gets the first of the larger two, for its memory.
func Scale(ctx context.Context, s Settings) error {
	if !slices.Contains(s.Servers, "ours") {
		s.Report.Progress("scale is left out, as it measures ours")
		return nil
	}
	return with(ctx, s, []dnsserver.Peer{dnsserver.Knot}, func(b *bench) error {
		b.length /= 4 // for queries and polls, which leave no work for later
		var sites []*dnsserver.Ours
		for _, size := range []struct {
			name             string
			tenants, records int
		}{{moreTenants, 10 * b.tenants, b.records}, {moreRecords, b.tenants, 10 * b.records}, {base, b.tenants, b.records}} {
			ours, err := b.startOurs(ctx, dnsload.NewTenants(size.tenants, size.records))
			if err != nil {
				return err
			}
			if size.name == moreTenants {
				if err := b.weigh(ctx, ours.Server); err != nil {
					return err
				}
			} else if _, err := ours.Restart(ctx); err != nil {
				return err
			}
			ours.Name, sites = size.name, append(sites, ours)
		}
		if err := b.scaleCosts(ctx, sites); err != nil {
			return err
		}
		if err := b.timeOnboarding(ctx, sites[0]); err != nil {
			return err
		}
		return b.scalePolls(ctx, sites)
	})
}

// weigh takes the memory and the start of a server, beside the peers with the same data.
func (b *bench) weigh(ctx context.Context, ours *dnsserver.Server) error {
	var memory footprints
	var start report.Samples
	servers := []*dnsserver.Server{ours}
	for _, peer := range b.peers {
		server, err := b.preparePeer(ctx, peer, ours.Tenants)
		if err != nil {
			return err
		}
		servers = append(servers, server)
	}
	if err := b.rounds(func() error {
		return b.inTurn(ctx, servers, func(server *dnsserver.Server) error {
			took, err := server.Restart(ctx)
			if err != nil {
				return err
			}
			if err := b.warm(ctx, server, usualQueries, b.questions); err != nil {
				return err
			}
			start.Add(server.Name, took.Seconds())
			memory.read(server)
			b.Report.Progress("start, %s: serving after %s s", server.Name, report.Number(took.Seconds()))
			return memory.wait()
		})
	}); err != nil {
		return err
	}
	at := fmt.Sprintf("at %s tenants and %s records", count(len(ours.Tenants)), count(len(ours.Tenants)*b.records))
	b.add(memory.rows("scale", at)...)
	b.add(report.Row{Section: "scale", Measure: "Start to serving " + at, Unit: "s", Values: start.Medians(), Target: report.AtMost(5)})
	if err := b.alone(ctx, ours); err != nil {
		return err
	}
	return ours.SaveProfile(ctx, "heap?gc=1", b.profileFile(ours, "heap"))
}

func serversOf(sites []*dnsserver.Ours) []*dnsserver.Server {
	servers := make([]*dnsserver.Server, len(sites))
	for i, site := range sites {
		servers[i] = site.Server
	}
	return servers
}

func (b *bench) scaleCosts(ctx context.Context, sites []*dnsserver.Ours) error {
	servers := serversOf(sites)
	if err := b.inTurn(ctx, servers, func(server *dnsserver.Server) error {
		return b.warm(ctx, server, usualQueries, b.questions)
	}); err != nil {
		return err
	}
	var queries costs
	if err := b.rounds(func() error {
		return b.inTurn(ctx, servers, func(server *dnsserver.Server) error { return b.timeQueries(ctx, server, usualQueries, &queries) })
	}); err != nil {
		return err
	}
	b.addGrowth("a query", &queries.cpu, 1.3)
	return b.scaleUpdates(ctx, sites)
}

func (b *bench) addGrowth(of string, cpu *report.Samples, atMost float64) {
	for _, larger := range []string{moreTenants, moreRecords} {
		b.add(report.Row{
			Section: "scale", Measure: "DNS server's CPU for " + of + " at " + larger, Unit: "µs",
			Values: cpu.Medians(larger, base), Against: base, Target: report.AtMost(atMost),
		})
	}
}

// timeOnboarding times the operator's write, the read of the key and one update, which must be accepted at its first try.
func (b *bench) timeOnboarding(ctx context.Context, ours *dnsserver.Ours) error {
	// Slower than the server's limit on early polls, and out of step with its regular ones.
	const apart = 130 * time.Millisecond
	if err := b.alone(ctx, ours.Server); err != nil {
		return err
	}
	var millis []float64
	for i := range b.onboardings {
		time.Sleep(apart)
		tenant, began := dnsload.Tenant{Name: fmt.Sprint("new", i), Records: 1}, time.Now()
		if err := ours.Onboard(ctx, &tenant); err != nil {
			return err
		}
		if err := tenant.Fill(ctx, "udp", ours.Addr); err != nil {
			return fmt.Errorf("just after onboarding: %w", err)
		}
		millis = append(millis, micros(time.Since(began))/1000)
		if err := dnsload.Expect(ctx, ours.Addr, tenant.Record(0)); err != nil {
			return err
		}
	}
	b.add(report.Row{
		Section: "scale", Measure: fmt.Sprintf("Onboarding to first accepted update at %s tenants", count(len(ours.Tenants))), Unit: "ms",
		Values: []report.Value{
			{Subject: fmt.Sprint("worst of ", len(millis)), Number: slices.Max(millis)}, {Subject: "median", Number: report.Median(millis)},
		},
		Target: report.AtMost(500),
	})
	return nil
}

// scalePolls has one server at a time poll as often as it can be set to, so that polls are nearly all that it does.
func (b *bench) scalePolls(ctx context.Context, sites []*dnsserver.Ours) error {
	var cpu report.Samples
	if err := b.rounds(func() error {
		for _, site := range sites {
			each, err := b.timePolls(ctx, site)
			if err != nil {
				return fmt.Errorf("%s: %w", site.Name, err)
			}
			cpu.Add(site.Name, each)
			b.Report.Progress("idle polls, %s: %s µs of CPU each", site.Name, report.Number(each))
		}
		return nil
	}); err != nil {
		return err
	}
	b.addGrowth("an idle poll", &cpu, 1.3)
	return nil
}

func (b *bench) timePolls(ctx context.Context, site *dnsserver.Ours) (float64, error) {
	if err := b.alone(ctx, site.Server); err != nil {
		return 0, err
	}
	if err := refresh(ctx, site, 10*time.Millisecond); err != nil {
		return 0, err
	}
	before, err := site.CoreDNS.Polls(ctx, stack.PollOK)
	if err != nil {
		return 0, err
	}
	// The scrapes cost more than a poll, so the CPU is taken between them and the count is scaled to that time.
	began := time.Now()
	var idle time.Duration
	used, err := site.CPUDuring(func() error {
		time.Sleep(b.length)
		idle = time.Since(began)
		return ctx.Err()
	})
	if err != nil {
		return 0, err
	}
	after, err := site.CoreDNS.Polls(ctx, stack.PollOK)
	if err != nil {
		return 0, err
	}
	if after == before {
		return 0, fmt.Errorf("no poll ended well in %s", idle)
	}
	polls := float64(after-before) * idle.Seconds() / time.Since(began).Seconds()
	return micros(used) / polls, refresh(ctx, site, 0)
}

func refresh(ctx context.Context, site *dnsserver.Ours, every time.Duration) error {
	site.CoreDNS.Config.Refresh = every
	if err := site.CoreDNS.Reload(ctx); err != nil {
		return err
	}
	return site.Settle(ctx)
}
