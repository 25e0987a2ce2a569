package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	api "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
)

// maxListed bounds the changes and the conflicts that are named one by one.
const maxListed = 20

// Undo is a records.Operation that reverses changes which keys made. With no field set, it reverses the last.
type Undo struct {
	// Change is the ID of the one to reverse.
	Change string
	// To chooses all that began after it.
	To time.Time
	// Force overwrites later changes to the same records.
	Force bool
}

// Apply carries out the operation.
func (o Undo) Apply(ctx context.Context, p *records.Publisher, dryRun bool) (records.Result, error) {
	if o.Change != "" && !o.To.IsZero() {
		return records.Result{}, fault.Usage("give either --change or --to")
	}
	h, err := Read(ctx, p, "")
	if err != nil {
		return records.Result{}, err
	}
	chosen, left, err := o.choose(h)
	if err != nil {
		return records.Result{}, err
	}
	result := records.Result{Notes: slices.Concat(describe("undoing", chosen), describe("leaving the server's own", left))}
	ids, zones := map[string]bool{}, map[string]bool{}
	for _, e := range chosen {
		ids[e.ID()] = true
		for _, part := range e.entries {
			if !part.ZoneDeleted {
				zones[part.Zone.String()] = true
			}
		}
	}
	result.Zones = slices.Sorted(maps.Keys(zones))

	editor := *p // A key file names only some of its zones.
	editor.Zones = slices.Concat(p.Zones, result.Zones)
	var overwritten []string
	result.Changes, err = editor.Edit(ctx, dryRun, func(d *records.Draft) (err error) {
		overwritten, err = o.plan(ctx, &editor, d, h, ids)
		return err
	})
	for _, conflict := range overwritten {
		result.Notes = append(result.Notes, overwriting+conflict)
	}
	return result, err
}

const overwriting = "overwriting: "

// Overwritten returns the later changes that an undo with Force goes over, each as a sentence.
func Overwritten(undo records.Result) (conflicts []string) {
	for _, note := range undo.Notes {
		if conflict, found := strings.CutPrefix(note, overwriting); found {
			conflicts = append(conflicts, conflict)
		}
	}
	return conflicts
}

// Reversible reports whether the event is a change that can be undone.
func (e *Event) Reversible() bool {
	return e.ID() != "" && e.first().Cause == api.Update && e.hasRecords() && !e.inDeletedZones() && !e.Partial
}

// choose returns the changes to reverse, and those of the same time that are not a tenant's to reverse.
func (o Undo) choose(h *History) (chosen, left []*Event, err error) {
	changes := slices.DeleteFunc(slices.Clone(h.Events), func(e *Event) bool { return e.ID() == "" })
	switch {
	case o.Change != "":
		chosen, err = chooseByID(changes, o.Change)
	case !o.To.IsZero():
		if h.DroppedUntil.Truncate(time.Millisecond).After(o.To) {
			return nil, nil, fault.Refused("the history is whole only since %s: give that time or a later one, or restore a backup",
				FormatTime(h.DroppedUntil))
		}
		chosen, left = chooseSince(changes, o.To)
	default:
		chosen, err = chooseLast(changes)
	}
	if i := slices.IndexFunc(chosen, func(e *Event) bool { return e.Partial }); i >= 0 {
		return nil, nil, fault.Refused("the start of %s is no longer kept, so it cannot be undone: restore a backup", chosen[i].brief())
	}
	return chosen, left, err
}

func chooseByID(changes []*Event, id string) ([]*Event, error) {
	i := slices.IndexFunc(changes, func(e *Event) bool { return strings.EqualFold(e.ID(), id) })
	if i < 0 {
		return nil, fault.Refused("there is no change %q in the history that this key may see: `tenantctl dns history` has the IDs", id)
	}
	if changes[i].first().Cause != api.Update {
		return nil, fault.Refused("%s was made by the server, and only what a key did can be undone: "+
			"add or remove the records yourself, or ask the operator", changes[i].brief())
	}
	if changes[i].inDeletedZones() {
		return nil, fault.Refused("%s was made in a zone that has since been deleted: ask the operator to restore that", changes[i].brief())
	}
	return changes[i : i+1], nil
}

func chooseSince(changes []*Event, to time.Time) (chosen, left []*Event) {
	for _, e := range changes {
		switch {
		case !e.Time().After(to) || !e.hasRecords() || e.inDeletedZones():
		case e.first().Cause == api.Update:
			chosen = append(chosen, e)
		default:
			left = append(left, e)
		}
	}
	return chosen, left
}

func chooseLast(changes []*Event) ([]*Event, error) {
	var last *Event
	for _, e := range changes {
		reversible := e.first().Cause == api.Update && e.hasRecords() && !e.inDeletedZones()
		if reversible && (last == nil || !e.last().order.Before(last.last().order)) {
			last = e
		}
	}
	if last == nil {
		return nil, fault.Refused("there is no change to undo in the history that this key may see")
	}
	return []*Event{last}, nil
}

// hasRecords is false for a change of the SOA alone. A serial never goes back.
func (e *Event) hasRecords() bool {
	added, removed := e.count()
	return added+removed > 0
}

func (e *Event) inDeletedZones() bool {
	return !slices.ContainsFunc(e.entries, func(part *entry) bool { return !part.ZoneDeleted && !part.automatic })
}

func describe(verb string, changes []*Event) []string {
	lines := make([]string, len(changes))
	for i, e := range changes {
		lines[i] = verb + " " + e.brief()
	}
	return abridged(lines)
}

func abridged(lines []string) []string {
	if len(lines) <= maxListed {
		return lines
	}
	return append(lines[:maxListed], fmt.Sprintf("and %d more", len(lines)-maxListed))
}

// plan puts the reversal of some changes into a draft, and returns the later changes that it overwrites.
//
// It reads the records first, and then the history again. So a change that another makes meanwhile is either in that history,
// or else it fails the update's prerequisites, and the plan runs again.
func (o Undo) plan(ctx context.Context, p *records.Publisher, d *records.Draft, h *History, ids map[string]bool) ([]string, error) {
	if err := readAhead(p, d, touchedSets(h, ids)); err != nil {
		return nil, err
	}
	h, err := Read(ctx, p, "")
	if err != nil {
		return nil, err
	}
	byID := map[string]*Event{}
	for _, e := range h.Events {
		byID[e.ID()] = e
	}
	for id := range ids {
		if byID[id] == nil || byID[id].Partial {
			return nil, fault.Refused("change %s has just left the history, so it cannot be undone: restore a backup", id)
		}
	}

	var reversals []reversal
	var conflicts []string
	for _, set := range touchedSets(h, ids) {
		now, err := d.Get(set.name.String(), set.rrtype)
		if err != nil {
			return nil, err
		}
		r := set.reverse(now)
		if len(r.remove)+len(r.add) == 0 {
			continue
		}
		if why := h.scope.Denies(set.name, set.rrtype); why != "" {
			return nil, fault.Refused("cannot undo the change to %s: %s: use another key", set, why)
		}
		if r.conflict {
			conflicts = append(conflicts, set.describeConflict(byID))
		}
		reversals = append(reversals, r)
	}
	conflicts = abridged(conflicts)
	if len(conflicts) > 0 && !o.Force {
		return nil, fault.Refused("%s\nnothing was undone: undo the later changes first, or overwrite them with --force, "+
			"whose plan --dry-run shows", strings.Join(conflicts, "\n"))
	}
	return conflicts, apply(d, reversals)
}
