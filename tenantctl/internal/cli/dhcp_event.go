package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/tenantctl/internal/dnsmasq"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/reconcile"
)

// dnsmasq runs one script at a time. So an event gets little time, and in an outage only a short probe.
const (
	dhcpLimit    = 10 * time.Second
	dhcpPatience = 2 * time.Second
	dhcpProbe    = time.Second
	dhcpOutage   = time.Minute
)

// dhcpScript is one call of dnsmasq's script.
type dhcpScript struct {
	*app
	leases  dnsmasq.Source
	source  syncSource
	options syncOptions
}

// handle saves the event first, and then works on every name that is pending. What it cannot finish goes to the background.
func (d dhcpScript) handle(ctx context.Context, event dnsmasq.Event) error {
	limited, cancel := context.WithTimeout(ctx, dhcpLimit)
	defer cancel()
	table, err := d.leases.Change(limited, func(t *dnsmasq.Table) error { t.Apply(event); return nil })
	if err != nil {
		return err
	}
	d.settings.Timeout = min(d.settings.Timeout, dhcpPatience)
	inOutage := time.Since(table.Outage).Abs() < dhcpOutage
	if inOutage {
		d.settings.Timeout = 0
	}
	s, err := d.newSyncer("dnsmasq", d.options, d.source)
	if err != nil {
		return err
	}
	hosts, waiting := table.Hosts()
	if d.dryRun {
		s.source.Source = knownHosts(hosts)
	}
	d.explainLease(event, waiting)
	if len(table.Pending) == 0 {
		return d.report(syncResult{outcome: d.outcome(false), Owner: s.reconciler.Owner})
	}
	if inOutage && s.stillAway(limited, dhcpProbe) {
		d.retryInBackground()
		return fault.Unavailable("a server is still away: the event is saved")
	}
	r := d.publishPending(limited, s, table)
	if r.stopped != nil || len(r.failures) > 0 {
		d.retryInBackground()
	}
	return s.finish(r)
}

// publishPending runs a round for the table's pending names. The round reads the table again once it has the reconciler's
// lock, and publishes what that says then. It replays no event, so an old one cannot undo a newer one.
func (d dhcpScript) publishPending(ctx context.Context, s *syncer, table dnsmasq.Table) syncResult {
	names := slices.Sorted(maps.Keys(table.Pending))
	s.reconciler.Only = names
	r := s.round(ctx)
	if r.stopped != nil && ctx.Err() != nil {
		r.stopped = fault.Unavailable("out of time: %w", r.stopped)
		r.Error, r.Code = r.err().Error(), fault.KindUnavailable
	}
	d.note(ctx, func(t *dnsmasq.Table) {
		if r.stopped == nil {
			t.Settle(slices.DeleteFunc(names, r.failedAt), table.Events)
			t.Outage = time.Time{}
		} else if fault.Is(r.stopped, fault.KindUnavailable) {
			t.Outage = time.Now()
		}
	})
	return r
}

// note saves the outcome of a try, also of one that has used up its time.
func (d dhcpScript) note(ctx context.Context, change func(*dnsmasq.Table)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dhcpPatience)
	defer cancel()
	_, err := d.leases.Change(ctx, func(t *dnsmasq.Table) error { change(t); return nil })
	if err != nil {
		d.progress("these names will be looked at again: %v", err)
	}
}

// stillAway asks the servers that a round needs, without the reconciler's lock.
func (s *syncer) stillAway(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := s.connect(ctx)
	if err == nil {
		p := s.reconciler.Publisher
		zone, _ := p.Name("@")
		_, err = p.Client.Query(ctx, dns.Fqdn(zone), dns.TypeSOA)
	}
	if err == nil && s.certificates != nil {
		_, err = s.session.Tenant(ctx)
	}
	return fault.Is(err, fault.KindUnavailable) || (err != nil && ctx.Err() != nil)
}

func (r syncResult) failedAt(label string) bool {
	return slices.ContainsFunc(r.failures, func(f reconcile.Failure) bool { return strings.HasPrefix(f.Name, label+".") })
}

func (a *app) explainLease(event dnsmasq.Event, waiting []dnsmasq.Lease) {
	if event.Refusal != "" && !event.Ended {
		a.progress("%s gets no name: %s", event.Lease.Addr, event.Refusal)
	}
	for _, lease := range waiting {
		if lease.Addr == event.Lease.Addr {
			a.progress("%s waits for the name %s, which another lease holds: rename one of the guests", lease.Addr, lease.Name)
		}
	}
}

// knownHosts is the source of a dry run, whose event is not in the table's file.
type knownHosts []reconcile.Host

func (h knownHosts) Read(context.Context) ([]reconcile.Host, error) { return h, nil }
