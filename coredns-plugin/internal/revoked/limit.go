package revoked

import (
	"cmp"
	"slices"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	// MaxPerOwner is the most endings that a pool keeps of one owner, who can rotate a key or take creds without end.
	MaxPerOwner = 10_000
	// spare is how many more are dropped than must be, so that they are sorted only once in as many endings.
	spare = 100
)

type candidate struct {
	name   Fingerprint
	ending Ending
}

// makeRoom adds to one owner's changes the endings to forget, if the owner would have too many.
func (s *Secrets) makeRoom(owner dnsname.Name, changes Changes) {
	if len(s.byOwner[owner])+len(changes) <= MaxPerOwner {
		return
	}
	var all []candidate
	for name := range s.byOwner[owner] {
		if _, changed := changes[name]; !changed {
			all = append(all, candidate{name, s.endings[name]})
		}
	}
	for name, ending := range changes {
		if ending != nil {
			all = append(all, candidate{name, *ending})
		}
	}
	if len(all) <= MaxPerOwner {
		return
	}
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(a.ending.worth(), b.ending.worth()),
			a.ending.ForgetAt.Compare(b.ending.ForgetAt),
			a.ending.SeenAt.Compare(b.ending.SeenAt),
		)
	})
	for _, c := range all[:len(all)-MaxPerOwner+spare] {
		changes[c.name] = nil
	}
}

// worth ranks what forgetting an ending would cost. A leased key stops by itself, and a workload can end only those, so it
// cannot push out what its administrators revoked. A revived secret is in the feed, and would work at once.
func (e Ending) worth() int {
	switch {
	case e.Revived:
		return 2
	case e.ForgetAt.IsZero():
		return 1
	}
	return 0
}
