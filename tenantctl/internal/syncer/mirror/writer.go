package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// maxRefusals ends a round, since finding each refused name takes requests that count against the operator's account.
const maxRefusals = 20

// writer makes one round's changes to the target.
type writer struct {
	options Options
	dryRun  bool
	// zone and soa are the source's. A withdrawal has no soa.
	zone   string
	soa    *dns.SOA
	wanted syncer.RecordsByName
	// publisher knows only the hosted zone, so that no name leads it into another. finder is for asking, and knows none.
	publisher, finder *records.Publisher
	hosted            string

	changes   []records.Change
	conflicts map[string][]syncer.Note
	refusals  []syncer.Failure
	// doubt, if set, is why nothing was done. It lasts as long as the source and the target stay as they are.
	doubt error
}

// open finds the hosted zone. If the settings name any, it must be among those.
func (w *writer) open(ctx context.Context, s *session.Session) (err error) {
	w.finder, err = s.Publisher(ctx)
	if err != nil {
		return err
	}
	named := w.finder.Zones
	hosted, isNamed := w.finder.ZoneOf(w.zone)
	w.finder.Zones = nil
	if !isNamed || !w.options.Withdraw { // A mirror can be withdrawn from a zone that is no longer the closest.
		hosted, err = w.finder.FindZone(ctx, w.zone)
		if err != nil {
			return fmt.Errorf("the target needs a zone at or above %s: %w", w.zone, err)
		}
	}
	w.hosted = hosted
	if len(named) > 0 && !slices.Contains(named, w.hosted) {
		return fault.Usage("%s lies in the target's zone %s, and --zone names %s: name that zone, or none",
			w.zone, w.hosted, strings.Join(named, ", "))
	}
	w.publisher, err = s.Publisher(ctx)
	if err != nil {
		return err
	}
	w.publisher.Zones, w.publisher.Discover = []string{w.hosted}, false
	w.conflicts = map[string][]syncer.Note{}
	return nil
}

// write changes some names, or with nil all. If the target refuses, it halves the names until it knows which one is refused.
func (w *writer) write(ctx context.Context, names []string) error {
	var planned *plan
	changes, err := w.publisher.Edit(ctx, w.dryRun, func(d *records.Draft) (err error) {
		planned, err = w.plan(ctx, d, names)
		return err
	})
	w.changes = append(w.changes, changes...)
	if planned == nil { // A refused read would be refused for any half too.
		return err
	}
	for _, name := range names {
		delete(w.conflicts, name)
	}
	maps.Copy(w.conflicts, planned.conflicts)
	isRefusal := fault.Is(err, fault.KindRefused) || fault.Is(err, fault.KindUsage)
	if !isRefusal || len(planned.changing) == 0 {
		return err
	}
	if len(planned.changing) == 1 {
		w.refusals = append(w.refusals, syncer.Failure{Name: planned.changing[0], Err: err})
		return nil
	}
	for half := range slices.Chunk(planned.changing, (len(planned.changing)+1)/2) {
		if len(w.refusals) >= maxRefusals {
			w.doubt = fault.Refused("the target has refused %d names, so the rest were not tried", len(w.refusals))
			return nil
		}
		if err := w.write(ctx, half); err != nil {
			return err
		}
	}
	return nil
}

// plan returns nil with an error, or with a doubt.
func (w *writer) plan(ctx context.Context, d *records.Draft, names []string) (*plan, error) {
	all, err := d.Load(w.hosted)
	if errors.Is(err, records.ErrNoTransfer) {
		return nil, fmt.Errorf("%w. Let the key transfer the target, since only that shows whose its records are", err)
	}
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(all, w.isSourcesSOA) {
		return nil, fault.Usage("the target has the source's own SOA, so it is the source or a secondary of it: name another server")
	}
	foreign, err := w.publisher.Foreign(ctx, w.hosted)
	if err != nil {
		return nil, err
	}
	p := &plan{
		target: readTarget(w.hosted, w.zone, w.options.Owner, all, foreign), draft: d, wanted: w.wanted,
		findZone:      func(name string) (string, error) { return w.finder.FindZone(ctx, name) },
		oneTTLPerName: w.publisher.Rules().OneTTLPerName, room: w.options.MaxRecords,
	}
	if names == nil {
		names = p.names()
	}
	w.doubt = w.doubtAbout(p.target)
	if w.doubt != nil {
		return nil, nil //nolint:nilerr // The plan is empty, and the round reports the doubt.
	}
	if err := p.carryOut(names); err != nil {
		return nil, err
	}
	return p, nil
}

func (w *writer) isSourcesSOA(rr dns.RR) bool {
	soa, ok := rr.(*dns.SOA)
	return ok && w.soa != nil && soa.Hdr.Name == w.zone && strings.EqualFold(soa.Ns, w.soa.Ns) && strings.EqualFold(soa.Mbox, w.soa.Mbox)
}

// doubtAbout says why a person must look before anything is changed, or returns nil.
func (w *writer) doubtAbout(t target) error {
	if w.options.Withdraw {
		owners := slices.Compact(slices.Sorted(maps.Values(t.otherOwners)))
		if len(t.markers) == 0 && len(owners) > 0 {
			return fault.Attention("the mirror of %s belongs to %s, and not to %s: to withdraw it, give its --owner",
				w.zone, strings.Join(owners, " and "), t.owner)
		}
		return nil
	}
	if len(w.wanted) == 0 && len(t.ours) > 0 && !w.options.AllowEmpty {
		return fault.Attention("%s has nothing to mirror, so its %d names are kept: give --allow-empty to remove them",
			w.zone, len(t.ours))
	}
	if set, hidden := t.hidingAll(); hidden {
		return fault.Attention("no query would find the mirror, since %s has %s: remove them, or make a zone for %s at the target",
			w.hosted, set, w.zone)
	}
	return nil
}

// report adds all but the changes to a result, and returns the doubt.
func (w *writer) report(result *syncer.Result) error {
	for _, name := range slices.Sorted(maps.Keys(w.conflicts)) {
		result.Conflicts = append(result.Conflicts, w.conflicts[name]...)
	}
	result.Failures = w.refusals
	return w.doubt
}
