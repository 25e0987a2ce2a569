package dnsbench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/collector"
)

// flushTime is longer than any server keeps dnstap's messages in a buffer.
const flushTime = 1200 * time.Millisecond

// equipped is a server that runs with a feature.
type equipped struct {
	*dnsserver.Server
	feature dnsserver.Feature
	frames  atomic.Int64 // that its collector has got
}

// logged counts the queries that the server has logged since its start. A query has two of dnstap's messages.
func (e *equipped) logged() (int, error) {
	switch e.feature {
	case dnsserver.QueryLog:
		return e.LoggedQueries()
	case dnsserver.Dnstap:
		return int(e.frames.Load() / 2), nil
	default:
		return 0, nil
	}
}

// comparePlugins is the part "plugins": the usual queries with acl, log and dnstap in turn. It leaves the servers changed.
func (b *bench) comparePlugins(ctx context.Context) error {
	b.length /= 2 // There are ten set-ups to time.
	defer func() { b.length *= 2 }()
	for _, feature := range []dnsserver.Feature{dnsserver.ACL, dnsserver.QueryLog, dnsserver.Dnstap} {
		if err := b.compareFeature(ctx, feature); err != nil {
			return fmt.Errorf("with %s: %w", feature, err)
		}
	}
	return nil
}

func (b *bench) compareFeature(ctx context.Context, feature dnsserver.Feature) error {
	var servers []*equipped
	for _, server := range b.started {
		e := &equipped{Server: server, feature: feature}
		if feature == dnsserver.QueryLog && !server.Has(feature) { // Knot has no other query log.
			e.feature = dnsserver.Dnstap
		}
		if !server.Has(e.feature) {
			continue
		}
		socket := filepath.Join(b.Dir, fmt.Sprint("tap-", server.Addr.Port()))
		listener, err := collector.Listen(socket, func([]byte) { e.frames.Add(1) })
		if err != nil {
			return err
		}
		defer listener.Close()
		if err := b.equip(ctx, e, socket); err != nil {
			return fmt.Errorf("%s: %w", server.Name, err)
		}
		servers = append(servers, e)
	}
	if len(servers) == 0 {
		return nil
	}
	return b.timeFeature(ctx, feature, servers)
}

func (b *bench) equip(ctx context.Context, e *equipped, socket string) error {
	if err := b.alone(ctx, e.Server); err != nil {
		return err
	}
	if err := e.RestartWith(ctx, e.feature, socket); err != nil {
		return err
	}
	if e.feature == dnsserver.ACL {
		if err := expectRefusal(ctx, e.Server); err != nil {
			return err
		}
	}
	return b.warm(ctx, e.Server, usualQueries, b.questions)
}

// expectRefusal shows that the access list is in force. Knot refuses with NOTAUTH.
func expectRefusal(ctx context.Context, server *dnsserver.Server) error {
	client := dns.Client{Dialer: &net.Dialer{LocalAddr: &net.UDPAddr{IP: net.IPv4(127, 0, 0, 2)}, Timeout: 10 * time.Second}}
	reply, _, err := client.ExchangeContext(ctx, new(dns.Msg).SetQuestion(server.Tenants[0].Host(0), dns.TypeA), server.Addr.String())
	if err != nil {
		return err
	}
	if reply.Rcode != dns.RcodeRefused && reply.Rcode != dns.RcodeNotAuth {
		return fmt.Errorf("an address that is not on the access list got %s", dns.RcodeToString[reply.Rcode])
	}
	return nil
}

func (b *bench) timeFeature(ctx context.Context, feature dnsserver.Feature, servers []*equipped) error {
	workload := usualQueries
	workload.name = "queries with " + string(feature)
	before, err := b.countLogged(ctx, feature, servers)
	if err != nil {
		return err
	}
	var timed []*dnsserver.Server
	for _, e := range servers {
		timed = append(timed, e.Server)
	}
	var runs costs
	if err := b.rounds(func() error {
		return b.inTurn(ctx, timed, func(server *dnsserver.Server) error { return b.timeQueries(ctx, server, workload, &runs) })
	}); err != nil {
		return err
	}
	cpu := runs.cpu.Medians()
	b.add(report.Row{
		Section: "plugins", Measure: "Server CPU per query with " + string(feature), Unit: "µs", Values: cpu,
		Against: best(report.Lowest, cpu), Target: report.AtMost(1),
	})
	if feature == dnsserver.ACL {
		return nil
	}

	after, err := b.countLogged(ctx, feature, servers)
	if err != nil {
		return err
	}
	lost := report.Row{Section: "plugins", Measure: "Of those queries, missing from the log", Unit: "%", Target: report.AtMost(0)}
	for i, e := range servers {
		logged, answered := after[i]-before[i], runs.operations[e.Name]
		if logged == 0 {
			return errors.New(e.Name + " logged nothing")
		}
		lost.Values = append(lost.Values, report.Value{Subject: e.Name, Number: 100 * float64(max(answered-logged, 0)) / float64(answered)})
	}
	b.add(lost)
	return nil
}

// countLogged lets all the servers write what they have in buffers, and returns the count of each.
func (b *bench) countLogged(ctx context.Context, feature dnsserver.Feature, servers []*equipped) (counts []int, err error) {
	if feature == dnsserver.ACL {
		return nil, nil
	}
	for _, e := range servers {
		if err := e.Resume(ctx); err != nil {
			return nil, err
		}
	}
	time.Sleep(flushTime)
	for _, e := range servers {
		count, err := e.logged()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.Name, err)
		}
		counts = append(counts, count)
	}
	return counts, nil
}
