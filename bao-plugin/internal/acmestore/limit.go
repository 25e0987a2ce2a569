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
	accountLimit = limit{10_000, "ACME accounts", "deactivate some under acme-accounts"}
	orderLimit   = limit{1000, "open ACME orders", "finalize some, or wait up to an hour for them to expire"}
)

// slot is a record as a limit sees it.
type slot struct {
	id     ID
	entity string
	endsAt time.Time
	// done records give way to new ones.
	done bool
}

// makeRoom finds a slot for one more record, of a workload or else of the tenant itself.
func (l limit) makeRoom(slots []slot, entity string, remove func(ID) error) error {
	whose, most := "the tenant", l.most
	if entity != "" {
		own := slices.DeleteFunc(slices.Clone(slots), func(p slot) bool { return p.entity != entity })
		if share := site.WorkloadLimit(l.most); len(own) >= share {
			slots, whose, most = own, "entity "+entity, share
		}
	}
	if len(slots) < most {
		return nil
	}
	done := slices.DeleteFunc(slots, func(p slot) bool { return !p.done })
	if len(done) == 0 {
		return refusal.Limit("%s has %d %s, which is the most: %s", whose, most, l.what, l.mend)
	}
	return remove(slices.MinFunc(done, func(a, b slot) int { return a.endsAt.Compare(b.endsAt) }).id)
}
