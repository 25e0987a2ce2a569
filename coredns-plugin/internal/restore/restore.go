package restore

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/derived"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/quota"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// restoreParallel is how many tenants are restored at once, so that they share syncs.
const restoreParallel = 64

// Options say how copies are put back.
type Options struct {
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

// Restore puts copies back into the zones of the same pool, name and tenant. Each tenant's are one ordinary change, and a
// second call changes nothing. There must be one copy for each zone. The outcomes include the reverse zones whose derived
// PTR records followed.
func (r *Restorer) Restore(copies []Copy, o Options) []Outcome {
	r.Polls.PollToEnd(commandPollWait) // The operator may have just given the zones to their tenant.
	var refused []Outcome
	var tenants []*zoneset.Tenant
	work := map[*zoneset.Tenant]map[*zoneset.Zone]restoration{}
	for _, c := range copies {
		z, err := r.target(c.Info, o.Adopt)
		if err != nil {
			refused = append(refused, Outcome{Pool: c.Info.Pool, Zone: c.Info.Name, Refused: err.Error()})
			continue
		}
		if work[z.Tenant] == nil {
			work[z.Tenant] = map[*zoneset.Zone]restoration{}
			tenants = append(tenants, z.Tenant)
		}
		source, lapsed := c.asOf(r.Now(), o.ExtendLeases)
		work[z.Tenant][z] = restoration{source, r.serialFloor(z, c, o.SerialGap), lapsed}
	}

	outcomes := make([][]Outcome, len(tenants))
	var group errgroup.Group
	group.SetLimit(restoreParallel)
	for i, t := range tenants {
		group.Go(func() error {
			outcomes[i] = r.restoreTenant(t, work[t], o)
			return nil
		})
	}
	_ = group.Wait()
	return append(slices.Concat(outcomes...), refused...)
}

// target returns the zone that may get a copy's records.
func (r *Restorer) target(was store.Info, adopt bool) (*zoneset.Zone, error) {
	z := r.Committer.Zones.Pool(was.Pool).Index().Zone(was.Name)
	if z == nil {
		return nil, fmt.Errorf("the server does not have this zone: give it to the tenant of %s again, "+
			"and see that the server follows the feed of this pool", was.Tenant)
	}
	is := z.Info()
	if is.Tenant != was.Tenant {
		return nil, fmt.Errorf("the records are those of the tenant of %s, and the zone now belongs to that of %s", was.Tenant, is.Tenant)
	}
	if !adopt && is.ID != was.ID && !is.GrantedAt.Equal(was.GrantedAt) {
		return nil, fmt.Errorf("the zone was granted anew at %s, perhaps to another tenant of the same name: "+
			"if it is the same one, add -adopt", is.GrantedAt.UTC().Format(time.RFC3339))
	}
	return z, nil
}

// serialFloor is the highest serial that a secondary may have of a zone, from a store that this server does not have.
func (r *Restorer) serialFloor(z *zoneset.Zone, c Copy, serialGap uint32) uint32 {
	saved, live := c.Zone.Head().Serial(), z.Records().Head().Serial()
	switch {
	case z.ID != c.Info.ID || zone.SerialAfter(saved, live): // The store is new, or older than the backup.
		return saved + serialGap
	case r.Views.CheckPool(c.Info.Pool) != nil: // The store is newer than the backup, and older than what was served.
		return live + serialGap
	}
	return saved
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
	if feed.IsSiteOwner(c.Info.Tenant) {
		derived.Strip(edit, c.Zone)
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

func (r *Restorer) restoreTenant(t *zoneset.Tenant, zones map[*zoneset.Zone]restoration, o Options) (outcomes []Outcome) {
	decide := func(b *commit.Batch, _ time.Time) (edits []commit.Edit, refused *refusal.Refusal) {
		edits, outcomes, refused = r.plan(b, t, zones, o.Merge)
		if o.DryRun {
			return nil, refused
		}
		return edits, refused
	}
	refused := r.Committer.Do(&commit.Job{Tenant: t.ID, Origin: journal.Origin{Cause: journal.Restore}, Decide: decide})
	if refused != nil {
		outcomes = nil
		for z := range zones {
			outcomes = append(outcomes, Outcome{Pool: t.ID.Pool, Zone: z.Name, Refused: refused.Text})
		}
	}
	slices.SortFunc(outcomes, func(x, y Outcome) int { return cmp.Compare(x.Zone, y.Zone) })
	return outcomes
}

// plan holds the zones to the limits of the server, but not to the tenant's max_records and max_bytes, which are the
// operator's own.
func (r *Restorer) plan(
	b *commit.Batch, t *zoneset.Tenant, zones map[*zoneset.Zone]restoration, merge bool,
) (edits []commit.Edit, outcomes []Outcome, refused *refusal.Refusal) {
	results, kept := map[*zoneset.Zone]zone.Result{}, map[*zoneset.Zone]int{}
	for z, work := range zones {
		if z.Deleted() {
			return nil, nil, refusal.NotServed.Because("the zone %s was deleted meanwhile: run this again", z.Name)
		}
		live := b.Current(z)
		edit := live.Edit()
		if merge {
			kept[z] = mergeInto(edit, live, work.source)
		} else {
			replaceWith(edit, live, work.source)
		}
		derived.KeepDelegations(z, live, edit)
		if t.IsSite() {
			derived.AddServerAddresses(edit, z.Name, r.Keys.Settings(t.ID.Pool))
		}
		results[z] = edit.Finish()
	}
	derived.AlignPointers(b, t, results)

	for z, result := range results {
		work, chosen := zones[z]
		if chosen {
			result = result.Past(work.floor)
		} else if !result.Changed() {
			continue
		}
		edits = append(edits, commit.Edit{Zone: z, Result: result})
		outcomes = append(outcomes, Outcome{
			Pool: t.ID.Pool, Zone: z.Name, From: result.Before.Head().Serial(), To: result.After.Head().Serial(),
			Added: len(result.Added), Removed: len(result.Removed), Lapsed: work.lapsed, Kept: kept[z],
		})
	}
	if refused := quota.CheckGrowth(b, edits, zone.Usage{}); refused != nil {
		return nil, nil, refused
	}
	return edits, outcomes, nil
}
