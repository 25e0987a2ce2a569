package records

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/rfc2136"
)

// maxPlans is how often an edit starts over because others changed what it had read.
const maxPlans = 20

// Edit runs plan on a draft, and sends the difference. Nothing is sent if plan fails. Each update requires that what
// the plan read of its names is still so; if it is not, plan runs again on a new draft.
// A name, with its _label children, changes all at once. With an error come the changes that were made before it.
func (p *Publisher) Edit(ctx context.Context, dryRun bool, plan func(*Draft) error) ([]Change, error) {
	e := &edit{p: p, dryRun: dryRun, done: []Change{}, seen: map[Change]bool{}}
	err := e.run(ctx, plan)
	if err == nil && len(e.leftovers) > 0 {
		e.last = true
		err = e.run(ctx, removeLeftovers(e.leftovers))
	}
	return e.done, err
}

type edit struct {
	p      *Publisher
	dryRun bool
	done   []Change
	seen   map[Change]bool
	// leftovers is the PTRs to look at again once their addresses are gone, and last says that this is that round.
	leftovers []pointer
	last      bool
	// lookedAgain says that a refused PTR has had its second plan.
	lookedAgain bool
}

// Read returns a draft that is only for reading. It sends no update, and nothing that is changed in it is ever sent.
func (p *Publisher) Read(ctx context.Context) *Draft {
	d := p.draft(ctx)
	d.dryRun = true
	return d
}

func (p *Publisher) draft(ctx context.Context) *Draft {
	return &Draft{ctx: ctx, p: p, nodes: map[place]*node{}, loaded: map[string][]dns.RR{}}
}

func (e *edit) run(ctx context.Context, plan func(*Draft) error) error {
	for try := 1; ; try++ {
		d := e.p.draft(ctx)
		d.dryRun = e.dryRun
		if err := plan(d); err != nil {
			return err
		}
		err := e.send(ctx, d, plan)
		if !errors.Is(err, rfc2136.ErrPrerequisite) {
			return err
		}
		if try == maxPlans {
			return fault.Unavailable("others keep changing these records, so try again later: %w", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(time.Duration(try*try) * 5 * time.Millisecond)):
		}
	}
}

func (e *edit) send(ctx context.Context, d *Draft, plan func(*Draft) error) error {
	renew, err := e.renewal(ctx, d)
	if err != nil {
		return err
	}
	messages, err := d.compile(renew)
	if err != nil {
		return err
	}
	if e.p.AutoPTR && !e.dryRun {
		e.leftovers = append(e.leftovers, d.unpointed...)
	}
	bytes := 0
	for _, m := range messages {
		bytes += m.bytes
	}
	large := len(messages) > 1 && bytes > messageBytes
	for i, m := range messages {
		if e.dryRun {
			e.record(m.changes)
			continue
		}
		update := new(dns.Msg).SetUpdate(m.zone)
		update.Answer, update.Ns = m.guards, m.updates
		err := e.p.Client.Update(ctx, update)
		// A key needs no scope in the reverse zone if the server makes the PTRs, which a key file does not tell.
		// So a refused PTR is looked at again once its address has changed.
		if fault.Is(err, fault.KindRefused) && !e.last {
			if m.early && d.onlyUnpoints(m) {
				e.leftovers = append(e.leftovers, d.unpointed...)
				continue
			}
			if i > 0 && !e.lookedAgain && !slices.ContainsFunc(m.changes, func(c Change) bool { return c.Type != "PTR" }) {
				e.lookedAgain = true
				return e.run(ctx, plan)
			}
		}
		if err == nil || errors.Is(err, rfc2136.ErrMaybeApplied) {
			e.record(m.changes)
		}
		if err != nil {
			return err
		}
		if e.p.Progress != nil && large {
			e.p.Progress(i+1, len(messages))
		}
	}
	if e.dryRun {
		return nil
	}
	return e.confirm(ctx, d)
}

func (d *Draft) onlyUnpoints(m *message) bool {
	return !slices.ContainsFunc(m.changes, func(c Change) bool {
		return c.Action != Removed || !slices.ContainsFunc(d.unpointed, func(p pointer) bool {
			return c.Name == ReverseName(p.addr) && dns.CanonicalName(c.Data) == dns.CanonicalName(p.name)
		})
	})
}

func (e *edit) record(changes []Change) {
	for _, c := range changes {
		if !e.seen[c] {
			e.seen[c], e.done = true, append(e.done, c)
		}
	}
}

// renewal decides which unchanged records are sent again. A PTR is not insisted on: if the server made it, that would
// make it the tenant's own, to outlive its address.
func (e *edit) renewal(ctx context.Context, d *Draft) (renewal, error) {
	insisted := func(rr dns.RR) bool { return d.resend && rr.Header().Rrtype != dns.TypePTR }
	if e.dryRun {
		return insisted, nil
	}
	for _, n := range d.touched {
		for _, s := range n.sets {
			if slices.ContainsFunc(s.asked, func(rr dns.RR) bool { return !insisted(rr) && index(s.was, rr) >= 0 }) {
				leases, err := e.p.Client.Leases(ctx, n.zone)
				if fault.Is(err, fault.KindRefused) || rfc2136.Rcode(err) == dns.RcodeFormatError {
					err = nil // a key that may not update renews nothing, and a real change will show the refusal
				}
				return func(rr dns.RR) bool { return leases || insisted(rr) }, err
			}
		}
	}
	return insisted, nil
}

// confirm reads back the two changes that a server can skip although every guard held: a CNAME at a name that may have
// records of a rare type, and the removal of a PTR that the server makes itself.
func (e *edit) confirm(ctx context.Context, d *Draft) error {
	after := e.p.draft(ctx)
	for _, n := range d.touched {
		if s := n.sets[dns.TypeCNAME]; n.has(dns.TypeCNAME) && len(s.was) == 0 && !n.unused && !n.whole && !n.wipe {
			there, err := after.Get(n.name, dns.TypeCNAME)
			if err != nil {
				return err
			}
			if len(there) == 0 {
				e.forget(Change{Added, n.zone, Show(s.now[0])})
				return n.conflict(dns.TypeCNAME, "the server skipped it, since the name has other records: remove the name first")
			}
		}
		if s := n.sets[dns.TypePTR]; s != nil && len(d.unpointed) == 0 && (e.p.AutoPTR || e.p.Discover) {
			for _, rr := range s.was {
				if index(s.now, rr) >= 0 {
					continue
				}
				if d.loaded[n.zone] != nil { // one transfer, in place of queries for each of many
					if _, err := after.Load(n.zone); err != nil {
						return err
					}
				}
				there, err := after.Get(n.name, dns.TypePTR)
				if err != nil {
					return err
				}
				if index(there, rr) >= 0 {
					e.forget(Change{Removed, n.zone, Show(rr)})
					return fault.Refused("the server keeps %s for an address record (auto_ptr): remove the address instead", Show(rr))
				}
			}
		}
	}
	return nil
}

func (e *edit) forget(c Change) {
	e.done = slices.DeleteFunc(e.done, func(other Change) bool { return other == c })
}
