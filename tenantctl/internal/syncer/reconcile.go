package syncer

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/internal/statefile"
)

const (
	// manyNames is the number of names from which one transfer costs less than their queries, if the zone is small.
	manyNames = 10
	// recordsPerName is how many records a transfer brings in the time that the queries for one name take.
	recordsPerName = 200
)

// reconciler is the DNS half of one round. Its names are full, except for those in only.
type reconciler struct {
	policy
	publisher  *records.Publisher
	dryRun     bool
	noTransfer bool
	ledgerPath string
	only       []string // If it is not nil, the round is about these hosts alone.
	result     *Result

	// ledger lists the names that may be ours, because a key that may not transfer cannot search for markers.
	// It only says where to look. The markers say what is ours.
	ledger map[string]bool
	listed map[string]Host // These are the source's hosts.
	scope  map[string]bool // These are the names that the round is about.
	// owned is true for a name that has our marker, and false for one that was found to have none.
	owned map[string]bool
	// complete says that a name which is not listed is gone, unless it lies below unlisted.
	complete bool
	unlisted string

	// zoneSizes has the number of records in each zone at its last transfer.
	zoneSizes map[string]int
	// conflicts has those that are in the result already.
	conflicts map[Note]bool
	// full is the refusal of a new name for lack of room. The new names after it get the same, and are not sent.
	full error
}

// outcome is what the steps found at one name.
type outcome struct {
	upToDate bool
	// isNew says that the name had no marker of ours before the last step, and marked that it has one after it.
	isNew, marked bool
	conflict      string
}

// run makes DNS agree with what a Source's Read returned. After an error, the result has what was done before it.
func (r *reconciler) run(ctx context.Context, hosts []Host, readErr error) error {
	ledger, err := statefile.Load[map[string]bool](r.ledgerPath)
	if err != nil {
		return err
	}
	r.ledger, r.zoneSizes, r.conflicts = map[string]bool{}, map[string]int{}, map[Note]bool{}
	maps.Copy(r.ledger, ledger)
	if err := r.mergeHosts(ctx, hosts); err != nil {
		return err
	}
	if err := r.checkCompleteness(readErr); err != nil {
		return err
	}
	if err := r.findScope(ctx); err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(r.scope))
	for _, name := range names {
		if reason := r.listed[name].Unknown; reason != "" {
			r.result.Skipped = append(r.result.Skipped, Note{name, reason})
		}
	}

	if r.dryRun {
		// Nothing is sent, so the steps share one draft, in which each sees what the one before it has planned.
		_, _, err = r.edit(ctx, names, steps...)
	} else {
		err = r.publish(ctx, names)
	}
	if err != nil || readErr != nil || r.complete {
		return err
	}
	maps.DeleteFunc(r.owned, func(_ string, owned bool) bool { return !owned })
	if len(r.owned) > 0 {
		return fault.Attention("the source lists no usable hosts, so its %d names are kept: give --allow-empty to remove them",
			len(r.owned))
	}
	return nil
}

// publish first renews the names that need no change, and then changes the others.
func (r *reconciler) publish(ctx context.Context, names []string) error {
	outcomes, refusals, err := r.edit(ctx, names, (*entry).renew)
	if err != nil {
		return err
	}
	r.result.Failures = refusals
	names = slices.DeleteFunc(names, func(name string) bool {
		found, read := outcomes[name]
		return !read || found.upToDate
	})
	// The names are saved before they are written, so that a run which is killed leaves no name that the next cannot find.
	if err := r.saveLedger(names); err != nil {
		return err
	}
	refusals, err = r.change(ctx, names)
	if err == nil && len(refusals) > 0 {
		// A server that keeps a PTR for an address refuses to remove the PTR first. So only a second refusal counts.
		refusals, err = r.change(ctx, names)
	}
	r.result.Failures = append(r.result.Failures, refusals...)
	if err != nil {
		return err
	}
	return r.saveLedger(nil)
}

// change sends each step for all the names before it begins the next.
func (r *reconciler) change(ctx context.Context, names []string) ([]Failure, error) {
	var all []Failure
	for _, next := range steps {
		r.full = nil // What has been removed since may have made room.
		_, refusals, err := r.edit(ctx, names, next)
		all = append(all, refusals...)
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

// saveLedger saves the names that are ours, and those that are about to be.
func (r *reconciler) saveLedger(coming []string) error {
	maps.Copy(r.ledger, r.owned)
	maps.DeleteFunc(r.ledger, func(_ string, owned bool) bool { return !owned })
	for _, name := range coming {
		r.ledger[name] = true
	}
	return statefile.Save(r.ledgerPath, r.ledger)
}

// edit takes the steps for each name. If the server refuses, it halves the names until it knows which one is refused,
// so that one name does not hold up the others.
func (r *reconciler) edit(ctx context.Context, names []string, steps ...step) (map[string]outcome, []Failure, error) {
	if len(names) == 0 {
		return nil, nil, nil
	}
	var outcomes map[string]outcome
	changes, err := r.publisher.Edit(ctx, r.dryRun, func(d *records.Draft) (err error) {
		outcomes, err = r.plan(d, names, steps)
		return err
	})
	r.result.Changes = append(r.result.Changes, changes...)
	switch {
	case err == nil:
		for _, name := range names {
			r.record(name, outcomes[name])
		}
		return outcomes, nil, nil
	case outcomes == nil || !fault.Is(err, fault.KindRefused): // A refused read would be refused for any half too.
		return nil, nil, err
	case len(names) == 1:
		if rfc2136.IsFull(err) && outcomes[names[0]].isNew {
			r.full = err
		}
		return nil, []Failure{{names[0], err}}, nil
	}
	return r.editHalves(ctx, names, outcomes, steps)
}

// editHalves takes the outcomes of the plan that was refused as a whole.
func (r *reconciler) editHalves(
	ctx context.Context, names []string, planned map[string]outcome, steps []step,
) (map[string]outcome, []Failure, error) {
	outcomes := map[string]outcome{}
	var refusals []Failure
	for half := range slices.Chunk(names, (len(names)+1)/2) {
		var toSend []string
		for _, name := range half {
			// To find each of these by halving would take two updates for every host that does not fit.
			if found := planned[name]; r.full != nil && found.isNew && found.marked {
				refusals = append(refusals, Failure{name, r.full})
			} else {
				toSend = append(toSend, name)
			}
		}
		done, refused, err := r.edit(ctx, toSend, steps...)
		refusals = append(refusals, refused...)
		if err != nil {
			return nil, refusals, err
		}
		maps.Copy(outcomes, done)
	}
	return outcomes, refusals, nil
}

// plan takes the steps in a draft, and returns each name's last outcome.
func (r *reconciler) plan(d *records.Draft, names []string, steps []step) (map[string]outcome, error) {
	if _, err := r.transfer(d, r.worthTransfer(names)); err != nil {
		return nil, err
	}
	outcomes := make(map[string]outcome, len(names))
	for _, next := range steps {
		for _, name := range names {
			found, err := r.takeStep(d, name, next)
			if err != nil {
				return nil, err
			}
			outcomes[name] = found
		}
	}
	return outcomes, nil
}

// worthTransfer returns the zones in which the names have so much to read that a transfer is cheaper than queries.
func (r *reconciler) worthTransfer(names []string) map[string]bool {
	reads := map[string]int{}
	for _, name := range names {
		zone, _ := r.publisher.ZoneOf(name)
		reads[zone]++
		if !r.addsPTRs() {
			continue
		}
		for _, addr := range r.listed[name].Addrs {
			zone, _ := r.publisher.ZoneOf(r.publisher.ReverseName(addr))
			reads[zone]++
		}
	}
	zones := map[string]bool{}
	for zone, count := range reads {
		if zone != "" && count >= max(manyNames, r.zoneSizes[zone]/recordsPerName) {
			zones[zone] = true
		}
	}
	return zones
}

func (r *reconciler) takeStep(d *records.Draft, name string, next step) (outcome, error) {
	host := r.listed[name]
	keeps := func(addr netip.Addr) bool { return r.inDoubt(name) || host.keeps(addr) }
	e, err := r.readEntry(d, name, desired{addrs: host.Addrs, keeps: keeps})
	if err != nil {
		return outcome{}, err
	}
	reason, err := e.heldByForeignSet(d, host)
	if err != nil || reason != "" {
		return outcome{upToDate: true, isNew: e.ours == nil, marked: e.ours != nil, conflict: reason}, err
	}
	if r.publisher.Rules().OneTTLPerName {
		if err := e.keepOthersTTL(d); err != nil {
			return outcome{}, err
		}
	}
	err = next(e)
	if conflict, ok := errors.AsType[*records.ConflictError](err); ok {
		e.conflict = conflict.Error()
	} else if err != nil {
		return outcome{}, err
	}
	after, _, err := r.markersAt(d, name)
	return outcome{upToDate: e.upToDate(), isNew: e.ours == nil, marked: len(after) > 0, conflict: e.conflict}, err
}

// record notes whose a name has turned out to be.
func (r *reconciler) record(name string, found outcome) {
	r.owned[name] = found.marked
	conflict := Note{name, found.conflict}
	if found.conflict != "" && !r.conflicts[conflict] {
		r.conflicts[conflict] = true
		r.result.Conflicts = append(r.result.Conflicts, conflict)
	}
}
