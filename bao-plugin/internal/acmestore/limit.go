package acmestore

import (
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// limit is how many records of a kind a tenant may have. One workload may have a tenth.
type limit struct {
	most       int
	what, mend string
}

var (
	unusedLimit  = limit{1000, "unused credentials from acme-eab", "use some, or wait for them to expire"}
	accountLimit = limit{
		10_000,
		"ACME accounts, counting one more for each further key and each 10 names",
		"deactivate some under acme-accounts",
	}
	orderLimit = limit{1000, "open ACME orders", "finalize some, or wait up to an hour for them to expire"}
)

// slot is a record as a limit sees it.
type slot struct {
	id     ID
	entity string
	endsAt time.Time
	// done records give way to new ones.
	done bool
	// size is how many records it counts as.
	size int
}

func total(slots []slot) (size int) {
	for _, s := range slots {
		size += s.size
	}
	return size
}

// makeRoom finds room for something new of a size, for a workload or else for the tenant itself.
func (l limit) makeRoom(slots []slot, entity string, size int, remove func(ID) error) error {
	var evicted []slot
	if entity != "" {
		own := slices.DeleteFunc(slices.Clone(slots), func(s slot) bool { return s.entity != entity })
		var enough bool
		evicted, enough = evict(own, site.WorkloadLimit(l.most), size)
		if !enough {
			return l.refuse("entity "+entity, site.WorkloadLimit(l.most))
		}
	}
	rest := slices.DeleteFunc(slots, func(s slot) bool { return slices.Contains(evicted, s) })
	freed := total(evicted)
	more, enough := evict(rest, l.most-freed, size-freed)
	if !enough {
		return l.refuse("the tenant", l.most)
	}
	for _, s := range slices.Concat(evicted, more) {
		if err := remove(s.id); err != nil {
			return err
		}
	}
	return nil
}

func (l limit) refuse(whose string, most int) error {
	return refusal.Limit("%s has %d %s, which is the most: %s", whose, most, l.what, l.mend)
}

// evict chooses the done records that must go, oldest first, so that growing by size does not end above most. Slots that
// are above it already need only stay as large as they are.
func evict(slots []slot, most, size int) (evicted []slot, enough bool) {
	excess := min(total(slots)+size-most, size)
	if excess <= 0 {
		return nil, true
	}
	done := slices.DeleteFunc(slices.Clone(slots), func(s slot) bool { return !s.done })
	slices.SortFunc(done, func(a, b slot) int { return a.endsAt.Compare(b.endsAt) })
	for i, s := range done {
		excess -= s.size
		if excess <= 0 {
			return done[:i+1], true
		}
	}
	return nil, false
}
