package records

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/miekg/dns"
	"github.com/sethvargo/go-retry"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// maxPlans is how often an edit starts over because others changed what it had read.
const maxPlans = 20

// Edit runs plan on a draft, and sends the difference. Nothing is sent if plan fails. Each update requires that what
// the plan read of its names is still so; if it is not, plan runs again on a new draft.
// A name, with its _label children, changes all at once. With an error come the changes that were made before it.
func (p *Publisher) Edit(ctx context.Context, dryRun bool, plan func(*Draft) error) ([]Change, error) {
	client := p.Client
	client.Command = rand.Uint64()
	e := &edit{p: p, server: client, dryRun: dryRun}
	err := e.run(ctx, plan)
	if err == nil && len(e.leftovers) > 0 {
		e.cleaningUp = true
		err = e.run(ctx, removeLeftovers(e.leftovers))
	}
	return e.changes(), err
}

// edit is one call of Edit, through all of its plans.
type edit struct {
	p *Publisher
	// server marks its updates as one change in the history. It is not used if there is a service.
	server backend.Backend
	dryRun bool
	// done is what the messages have changed so far, and plans is how many plans they came from.
	done  []sent
	plans int
	// leftovers are the PTRs to check once their addresses are gone. cleaningUp says that this check is under way.
	leftovers  []pointer
	cleaningUp bool
	// replanned says that a refused PTR has had its second plan.
	replanned bool
}

// sent is the changes of one message.
type sent struct {
	zone    string
	changes []change
}

// changes turns what was done into text, and lets go of the records as it does so. It lists each change once, although
// a later plan may have made it again.
func (e *edit) changes() []Change {
	count := 0
	for _, s := range e.done {
		count += len(s.changes)
	}
	all := make([]Change, 0, count)
	for i, s := range e.done {
		for _, c := range s.changes {
			all = append(all, Change{c.action, s.zone, RecordOf(c.rr)})
		}
		e.done[i] = sent{}
	}
	if e.plans == 1 {
		return all
	}
	seen := map[Change]bool{}
	return slices.DeleteFunc(all, func(c Change) bool {
		repeated := seen[c]
		seen[c] = true
		return repeated
	})
}

// Read returns a draft that is only for reading. It sends no update, and nothing that is changed in it is ever sent.
func (p *Publisher) Read(ctx context.Context) *Draft {
	d := p.draft(ctx)
	d.dryRun = true
	return d
}

func (p *Publisher) draft(ctx context.Context) *Draft {
	return &Draft{
		ctx: ctx, p: p,
		nodes: map[string]map[string]*node{}, loaded: map[string]*loadedZone{}, nameServers: map[place]int{}, ties: map[place]place{},
	}
}

// run plans and sends, and starts over for as long as others get in between the two.
func (e *edit) run(ctx context.Context, plan func(*Draft) error) error {
	// The jitter keeps writers that have collided from colliding again.
	backoff := retry.WithFullJitter(retry.WithCappedDuration(time.Second, retry.NewExponential(5*time.Millisecond)))
	return retry.Do(ctx, retry.WithMaxRetries(maxPlans-1, backoff), func(ctx context.Context) error {
		d := e.p.draft(ctx)
		d.dryRun = e.dryRun
		e.plans++
		if err := plan(d); err != nil {
			return err
		}
		err := e.send(ctx, d, plan)
		if err == nil && !e.dryRun && e.p.OnWritten != nil {
			d.reportWritten(e.p.OnWritten)
		}
		if errors.Is(err, backend.ErrChanged) {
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
	d.shareTTLs()
	messages, err := d.compile(renew)
	if err != nil {
		return err
	}
	if err := e.p.checkApproved(messages, renew); err != nil {
		return err
	}
	if e.p.Service != nil {
		return e.sendBatches(ctx, messages)
	}
	if e.p.AutoPTR && !e.dryRun {
		e.checkLater(d)
	}
	bytes := 0
	for _, m := range messages {
		bytes += m.bytes
	}
	large := len(messages) > 1 && bytes > messageBytes
	isStalePTR := d.stalePTRTest()
	for i, m := range messages {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		content := m.content(renew)
		if e.dryRun {
			e.record(m.zone, content.changes)
			continue
		}
		_, err := e.server.Apply(ctx, m.zone, []backend.Group{content.Group})
		// A key needs no scope in the reverse zone if the server makes the PTRs, which a key file does not say.
		// So a refused PTR is looked at again once its address has changed.
		if fault.Is(err, fault.KindRefused) && !e.cleaningUp {
			if m.early && content.only(isStalePTR) {
				e.checkLater(d)
				continue
			}
			if i > 0 && !e.replanned && content.only(isPTR) {
				e.replanned = true
				return e.run(ctx, plan)
			}
		}
		if err == nil || errors.Is(err, backend.ErrMaybeApplied) {
			e.record(m.zone, content.changes)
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

// checkLater adds a draft's stale PTRs to the leftovers, once.
func (e *edit) checkLater(d *Draft) {
	if !d.checkedLater {
		d.checkedLater = true
		e.leftovers = append(e.leftovers, d.stalePTRs...)
	}
}

// only reports whether every change of an update passes the test.
func (u update) only(test func(change) bool) bool {
	return !slices.ContainsFunc(u.changes, func(c change) bool { return !test(c) })
}

func isPTR(c change) bool { return c.rr.Header().Rrtype == dns.TypePTR }

// stalePTRTest returns a test for whether a change removes the PTR of an address that goes.
func (d *Draft) stalePTRTest() func(change) bool {
	stale := map[pointer]bool{}
	for _, p := range d.stalePTRs {
		stale[pointer{dns.CanonicalName(p.name), p.addr.Unmap().WithZone("")}] = true
	}
	return func(c change) bool {
		ptr, ok := c.rr.(*dns.PTR)
		return ok && c.action == Removed && stale[pointer{dns.CanonicalName(ptr.Ptr), addressAt(ptr.Hdr.Name)}]
	}
}

func (e *edit) record(zone string, changes []change) {
	e.done = append(e.done, sent{zone, slices.Clone(changes)}) // The copy has no spare room.
}

// renewal decides which unchanged records are sent again. A PTR is sent only for its lease: if the server made it,
// sending it would make it the tenant's own, to outlive its address.
func (e *edit) renewal(ctx context.Context, d *Draft) (renewal, error) {
	if e.p.Service != nil {
		return renewNothing, nil // It has no leases.
	}
	always := func(rr dns.RR) bool { return d.resend && rr.Header().Rrtype != dns.TypePTR }
	if e.dryRun {
		return always, nil
	}
	for _, n := range d.touched {
		for _, s := range n.sets {
			was := lookupOf(s.was)
			if slices.ContainsFunc(s.added, func(rr dns.RR) bool { return !always(rr) && was.has(rr) }) {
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
	s := n.set(dns.TypeCNAME)
	if !n.has(dns.TypeCNAME) || len(s.was) > 0 || n.unused || n.whole || n.wipe {
		return nil
	}
	there, err := after.Get(n.name, dns.TypeCNAME)
	if err != nil || len(there) > 0 {
		return err
	}
	e.forget(change{Added, s.now[0]})
	return n.conflict(dns.TypeCNAME, "the server skipped it, since the name has other records: remove the name first")
}

// confirmPTRsGone is for the removal of a PTR that the server may keep for an address record.
func (e *edit) confirmPTRsGone(d, after *Draft, n *node) error {
	s := n.set(dns.TypePTR)
	if s == nil || len(d.stalePTRs) > 0 || (!e.p.AutoPTR && !e.p.Discover) {
		return nil
	}
	removed := without(s.was, s.now)
	if len(removed) == 0 {
		return nil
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
	kept := lookupOf(there)
	i := slices.IndexFunc(removed, kept.has)
	if i < 0 {
		return nil
	}
	e.forget(change{Removed, removed[i]})
	return fault.Refused("the server keeps %s %w: remove the address instead", RecordOf(removed[i]), ErrAutoPTR)
}

func (e *edit) forget(c change) {
	for i := range e.done {
		e.done[i].changes = slices.DeleteFunc(e.done[i].changes, func(other change) bool {
			return other.action == c.action && dns.IsDuplicate(other.rr, c.rr)
		})
	}
}
