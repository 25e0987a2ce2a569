package authority

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/autoptr"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// restoreParallel is how many tenants are restored at once, so that they share syncs.
const restoreParallel = 16

// RestoreOptions say how copies are put back.
type RestoreOptions struct {
	DryRun bool
	// Merge only adds the sets that a zone lacks. Otherwise the zone becomes the copy.
	Merge bool
	// Adopt takes a tenant who was granted the zone anew for the copy's tenant, if their names are the same.
	Adopt bool
	// ExtendLeases is the least time that each lease is left with. At 0, records whose lease has ended are left out.
	ExtendLeases time.Duration
	// SerialGap is how far a zone's serial may have gone past its copy's, in a store that this server does not have.
	SerialGap uint32
}

// Outcome is what a restore did to one zone, or would do.
type Outcome struct {
	Pool string
	Zone dnsname.Name
	// Refused says why the zone was left as it is.
	Refused        string
	From, To       uint32 // serials
	Added, Removed int
	Lapsed         int // records left out since their lease has ended
	Kept           int // sets that a merge left out, since the zone has other records in their place
}

// restoration is one copy on its way into a zone.
type restoration struct {
	source *zone.Zone
	floor  uint32 // the serial to end above
	lapsed int
}

// Restore puts copies back into the zones of the same pool, name and tenant. Each tenant's are one ordinary change,
// and a second call changes nothing. The copies must be the caller's own, and one for each zone. The outcomes include
// the reverse zones whose derived PTRs followed.
func (a *Authority) Restore(copies []Copy, o RestoreOptions) (outcomes []Outcome) {
	a.pollAll(commandPollWait) // the operator may have just given the zones to their tenant
	tenants := map[*tenant]map[*held]restoration{}
	var order []*tenant
	for _, c := range copies {
		h, why := a.target(c.Info, o.Adopt)
		if h == nil {
			outcomes = append(outcomes, Outcome{Pool: c.Info.Pool, Zone: c.Info.Name, Refused: why})
			continue
		}
		r := restoration{floor: c.Zone.Head().Serial()}
		switch live := h.data.Load().Head().Serial(); {
		case h.id != c.Info.ID || zone.SerialAfter(r.floor, live): // a new store, or a copy that is older than the backup
			r.floor += o.SerialGap
		case h.pool.gap() != lineage.None: // a copy that is newer than the backup, and older than what was served
			r.floor = live + o.SerialGap
		}
		r.source, r.lapsed = c.asOf(a.Now(), o.ExtendLeases)
		if tenants[h.owner] == nil {
			tenants[h.owner], order = map[*held]restoration{}, append(order, h.owner)
		}
		tenants[h.owner][h] = r
	}

	each := make([][]Outcome, len(order))
	var group errgroup.Group
	group.SetLimit(restoreParallel)
	for i, t := range order {
		group.Go(func() error {
			each[i] = a.restoreTenant(t, tenants[t], o)
			return nil
		})
	}
	_ = group.Wait()
	return append(slices.Concat(each...), outcomes...)
}

// target returns the zone that may get a copy's records, or else says why there is none.
func (a *Authority) target(was store.Info, adopt bool) (h *held, why string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p := a.pools[was.Pool]; p != nil {
		h, _ = p.zones.Get(was.Name)
	}
	switch {
	case h == nil:
		return nil, fmt.Sprintf("the server does not have this zone: give it to the tenant of %s again, "+
			"and see that the server follows the feed of this pool", was.Tenant)
	case h.info.Tenant != was.Tenant:
		return nil, fmt.Sprintf("the records are those of the tenant of %s, and the zone now belongs to that of %s", was.Tenant, h.info.Tenant)
	case !adopt && h.id != was.ID && !h.info.GrantedAt.Equal(was.GrantedAt):
		return nil, fmt.Sprintf("the zone was granted anew at %s, perhaps to another tenant of the same name: "+
			"if it is the same one, add -adopt", h.info.GrantedAt.UTC().Format(time.RFC3339))
	}
	return h, ""
}

// asOf is the copy with its leases extended or ended, and without the delegations that the server made.
func (c Copy) asOf(now time.Time, extend time.Duration) (z *zone.Zone, lapsed int) {
	edit := c.Zone.Edit()
	if end := now.Add(extend).Unix(); extend > 0 {
		for name := range c.Zone.Expired(end) {
			for set := range c.Zone.Node(name).Sets() {
				for r := range set.Records() {
					if r.Expires != 0 {
						r.Expires = max(r.Expires, end+1)
						edit.At(name).Put(set.Type, set.TTL, r)
					}
				}
			}
		}
	}
	for _, name := range c.Info.Children {
		if name.Within(c.Zone.Apex()) {
			edit.At(name).DeleteSet(dns.TypeNS)
			edit.At(name).DeleteSet(dns.TypeDS)
		}
	}
	z = edit.Finish().After
	for r := update.Expire(z, now); r.Changed(); r = update.Expire(z, now) {
		z, lapsed = r.After, lapsed+len(r.Removed)
	}
	return z, lapsed
}

func (a *Authority) restoreTenant(t *tenant, zones map[*held]restoration, o RestoreOptions) (outcomes []Outcome) {
	run := func(b *batch, _ time.Time) (steps []step, no *refusal.Refusal) {
		if steps, outcomes, no = t.planRestore(b, zones, o.Merge); o.DryRun {
			return nil, no
		}
		return steps, no
	}
	no := await(func(done func(*refusal.Refusal)) {
		a.submit(t, &job{origin: journal.Origin{Cause: journal.Restore}, run: run, done: done})
	})
	if no != nil {
		outcomes = nil
		for h := range zones {
			outcomes = append(outcomes, Outcome{Pool: h.pool.name, Zone: h.name, Refused: no.Text})
		}
	}
	slices.SortFunc(outcomes, func(x, y Outcome) int { return cmp.Compare(x.Zone, y.Zone) })
	return outcomes
}

// planRestore holds the zones to the limits of the server, but not to the tenant's max_records, which is the
// operator's own. It needs Authority.write.
func (t *tenant) planRestore(b *batch, zones map[*held]restoration, merge bool) (steps []step, outcomes []Outcome, no *refusal.Refusal) {
	results, kept := map[*held]zone.Result{}, map[*held]int{}
	for h, r := range zones {
		if h.retired {
			return nil, nil, refusal.NotServed.Because("the zone %s was deleted meanwhile: run this again", h.name)
		}
		live := b.current(h)
		edit := live.Edit()
		if merge {
			kept[h] = mergeInto(edit, live, r.source)
		} else {
			replaceWith(edit, live, r.source)
		}
		h.keepDelegations(edit, live)
		results[h] = edit.Finish()
	}
	t.alignPointers(b, results)

	for h, result := range results {
		r, chosen := zones[h]
		if chosen {
			result = result.Past(r.floor)
		} else if !result.Changed() {
			continue
		}
		steps = append(steps, step{h, result})
		outcomes = append(outcomes, Outcome{
			Pool: h.pool.name, Zone: h.name, From: result.Before.Head().Serial(), To: result.After.Head().Serial(),
			Added: len(result.Added), Removed: len(result.Removed), Lapsed: r.lapsed, Kept: kept[h],
		})
	}
	if no := checkGrowth(&grant{policy: &feed.Tenant{}}, b, steps); no != nil {
		return nil, nil, no
	}
	return steps, outcomes, nil
}

func putSet(d *zone.Draft, set zone.Set) {
	for r := range set.Records() {
		d.Put(set.Type, set.TTL, r)
	}
}

func replaceWith(edit *zone.Edit, live, source *zone.Zone) {
	for name, node := range live.Nodes() {
		if source.Node(name) != node {
			edit.At(name).Clear()
		}
	}
	for name, node := range source.Nodes() {
		if live.Node(name) != node {
			for set := range node.Sets() {
				putSet(edit.At(name), set)
			}
		}
	}
}

// mergeInto adds each set in whose place the tenant has written nothing, and counts those that give way to others.
func mergeInto(edit *zone.Edit, live, source *zone.Zone) (kept int) {
	for name, node := range source.Nodes() {
		there := live.Node(name)
		for set := range node.Sets() {
			switch {
			case covers(there.Set(set.Type), set):
			case !displaces(there, set.Type):
				putSet(edit.At(name), set)
			default:
				kept++
			}
		}
	}
	return kept
}

// covers reports whether one set has all that the tenant wrote in another.
func covers(set, other zone.Set) bool {
	written := map[string]bool{}
	for r := range set.Records() {
		written[r.Data] = !r.Derived
	}
	for r := range other.Records() {
		if !r.Derived && !written[r.Data] {
			return false
		}
	}
	return true
}

// displaces reports whether a name's records leave no room for a set of this type from elsewhere.
func displaces(there zone.Node, rrtype uint16) bool {
	for set := range there.Sets() {
		switch {
		case set.Type == rrtype:
			for r := range set.Records() {
				if !r.Derived {
					return true
				}
			}
		case set.Type == dns.TypeCNAME || rrtype == dns.TypeCNAME:
			return true
		case set.Type == dns.TypeNS && rrtype == dns.TypeDS: // it may be for other servers' keys
			return true
		}
	}
	return false
}

// keepDelegations leaves the delegations to the tenant's own zones as the server made them. It needs Authority.write.
func (h *held) keepDelegations(edit *zone.Edit, live *zone.Zone) {
	for _, name := range h.children {
		for _, rrtype := range []uint16{dns.TypeNS, dns.TypeDS, dns.TypeCNAME} {
			edit.At(name).DeleteSet(rrtype)
		}
		putSet(edit.At(name), live.Set(name, dns.TypeNS))
	}
}

// alignPointers amends and adds to results, so that the derived PTRs are those that the tenant's addresses then call
// for: none, without auto_ptr. It needs Authority.write.
func (t *tenant) alignPointers(b *batch, results map[*held]zone.Result) {
	after := func(h *held) zone.Result {
		if r, ok := results[h]; ok {
			return r
		}
		return b.current(h).Edit().Finish()
	}
	derive := func(into map[*held]*zone.Edit) {
		for name, h := range t.zones {
			if t.autoPTR && !autoptr.IsReverse(name) {
				autoptr.Derive(after(h).After, func(name dnsname.Name) *zone.Edit { return into[t.holder(name)] })
			}
		}
	}
	edits, wanted := map[*held]*zone.Edit{}, map[*held]*zone.Edit{}
	for name, h := range t.zones {
		if autoptr.IsReverse(name) {
			edits[h], wanted[h] = after(h).Reopen(), zone.New(name, after(h).After.Head()).Edit()
		}
	}
	derive(wanted)
	derive(edits)
	for h, edit := range edits {
		for name, node := range after(h).After.Nodes() {
			for r := range node.Set(dns.TypePTR).Records() {
				if !r.Derived {
					continue
				}
				if _, ok := wanted[h].At(name).Find(dns.TypePTR, r.Data); !ok {
					edit.At(name).Delete(dns.TypePTR, r.Data)
				}
			}
		}
		results[h] = edit.Finish()
	}
}
