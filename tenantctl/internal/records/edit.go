package records

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/miekg/dns"
	"github.com/sethvargo/go-retry"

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
		e.cleaningUp = true
		err = e.run(ctx, removeLeftovers(e.leftovers))
	}
	return e.done, err
}

// edit is one call of Edit, through all of its plans.
type edit struct {
	p      *Publisher
	dryRun bool
	done   []Change
	seen   map[Change]bool
	// leftovers are the PTRs to check once their addresses are gone. cleaningUp says that this check is under way.
	leftovers  []pointer
	cleaningUp bool
	// replanned says that a refused PTR has had its second plan.
	replanned bool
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

// run plans and sends, and starts over for as long as others get in between the two.
func (e *edit) run(ctx context.Context, plan func(*Draft) error) error {
	// The jitter keeps writers that have collided from colliding again.
	backoff := retry.WithFullJitter(retry.WithCappedDuration(time.Second, retry.NewExponential(5*time.Millisecond)))
	return retry.Do(ctx, retry.WithMaxRetries(maxPlans-1, backoff), func(ctx context.Context) error {
		d := e.p.draft(ctx)
		d.dryRun = e.dryRun
		if err := plan(d); err != nil {
			return err
		}
		err := e.send(ctx, d, plan)
		if errors.Is(err, rfc2136.ErrPrerequisite) {
			return retry.RetryableError(fault.Unavailable("others keep changing these records, so try again later: %w", err))
		}
		return err
	})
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
		e.leftovers = append(e.leftovers, d.stalePTRs...)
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
		update.Answer, update.Ns = m.prerequisites, m.updates
		err := e.p.Client.Update(ctx, update)
		// A key needs no scope in the reverse zone if the server makes the PTRs, which a key file does not say.
		// So a refused PTR is looked at again once its address has changed.
		if fault.Is(err, fault.KindRefused) && !e.cleaningUp {
			if m.early && d.onlyRemovesStalePTRs(m) {
				e.leftovers = append(e.leftovers, d.stalePTRs...)
				continue
			}
			if i > 0 && !e.replanned && !slices.ContainsFunc(m.changes, func(c Change) bool { return c.Type != "PTR" }) {
				e.replanned = true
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

// onlyRemovesStalePTRs reports whether a message does nothing but remove the PTRs of addresses that go.
func (d *Draft) onlyRemovesStalePTRs(m *message) bool {
	return !slices.ContainsFunc(m.changes, func(c Change) bool {
		return c.Action != Removed || !slices.ContainsFunc(d.stalePTRs, func(p pointer) bool {
			return c.Name == ReverseName(p.addr) && dns.CanonicalName(c.Data) == dns.CanonicalName(p.name)
		})
	})
}

func (e *edit) record(changes []Change) {
	for _, c := range changes {
		if !e.seen[c] {
			e.seen[c] = true
			e.done = append(e.done, c)
		}
	}
}

// renewal decides which unchanged records are sent again. A PTR is sent only for its lease: if the server made it,
// sending it would make it the tenant's own, to outlive its address.
func (e *edit) renewal(ctx context.Context, d *Draft) (renewal, error) {
	always := func(rr dns.RR) bool { return d.resend && rr.Header().Rrtype != dns.TypePTR }
	if e.dryRun {
		return always, nil
	}
	for _, n := range d.touched {
		for _, s := range n.sets {
			if slices.ContainsFunc(s.added, func(rr dns.RR) bool { return !always(rr) && index(s.was, rr) >= 0 }) {
				leases, err := e.p.Client.Leases(ctx, n.zone)
				if fault.Is(err, fault.KindRefused) || rfc2136.Rcode(err) == dns.RcodeFormatError {
					err = nil // A key that may not update renews nothing, and a real change will show the refusal.
				}
				return func(rr dns.RR) bool { return leases || always(rr) }, err
			}
		}
	}
	return always, nil
}

// confirm reads back the two changes that a server can skip although every prerequisite was met.
func (e *edit) confirm(ctx context.Context, d *Draft) error {
	after := e.p.draft(ctx)
	for _, n := range d.touched {
		if err := e.confirmCNAME(after, n); err != nil {
			return err
		}
		if err := e.confirmPTRsGone(d, after, n); err != nil {
			return err
		}
	}
	return nil
}

// confirmCNAME is for a new CNAME at a name that may have records of a rare type, which no query asked for.
func (e *edit) confirmCNAME(after *Draft, n *node) error {
	s := n.sets[dns.TypeCNAME]
	if !n.has(dns.TypeCNAME) || len(s.was) > 0 || n.unused || n.whole || n.wipe {
		return nil
	}
	there, err := after.Get(n.name, dns.TypeCNAME)
	if err != nil || len(there) > 0 {
		return err
	}
	e.forget(Change{Added, n.zone, RecordOf(s.now[0])})
	return n.conflict(dns.TypeCNAME, "the server skipped it, since the name has other records: remove the name first")
}

// confirmPTRsGone is for the removal of a PTR that the server may keep for an address record.
func (e *edit) confirmPTRsGone(d, after *Draft, n *node) error {
	s := n.sets[dns.TypePTR]
	if s == nil || len(d.stalePTRs) > 0 || (!e.p.AutoPTR && !e.p.Discover) {
		return nil
	}
	for _, rr := range s.was {
		if index(s.now, rr) >= 0 {
			continue
		}
		if d.loaded[n.zone] != nil { // One transfer saves a query for each of many names.
			if _, err := after.Load(n.zone); err != nil {
				return err
			}
		}
		there, err := after.Get(n.name, dns.TypePTR)
		if err != nil {
			return err
		}
		if index(there, rr) >= 0 {
			e.forget(Change{Removed, n.zone, RecordOf(rr)})
			return fault.Refused("the server keeps %s for an address record (auto_ptr): remove the address instead", RecordOf(rr))
		}
	}
	return nil
}

func (e *edit) forget(c Change) {
	e.done = slices.DeleteFunc(e.done, func(other Change) bool { return other == c })
}
