package records

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// Imported is what Import found besides its changes.
type Imported struct {
	// Conflicts are the sets that were left out.
	Conflicts []*ConflictError
	// Kept says what pruning left in place, and why.
	Kept []string
	// Pruned counts the records that pruning removes, of the Prunable ones that it could.
	Pruned, Prunable int
}

type setKey struct {
	name   string
	rrtype uint16
}

// Import adds records in their normal form to one zone. With prune, it removes all others that the key can remove.
func (d *Draft) Import(zone string, rrs []dns.RR, prune bool) (Imported, error) {
	var result Imported
	there, err := d.Load(zone)
	if err != nil && (prune || !errors.Is(err, ErrNoTransfer)) {
		return result, err
	}
	sets, order := map[setKey][]dns.RR{}, []setKey(nil)
	for _, rr := range rrs {
		key := setKey{rr.Header().Name, rr.Header().Rrtype}
		if sets[key] == nil {
			order = append(order, key)
		}
		sets[key] = append(sets[key], rr)
	}
	if prune {
		if err := d.prune(zone, there, sets, &result); err != nil {
			return result, err
		}
	}
	// Delegations and DNAMEs go first, so that what they would hide is found wherever it stands in the file.
	rank := func(key setKey) int {
		if key.rrtype == dns.TypeNS || key.rrtype == dns.TypeDNAME {
			return dns.CountLabel(key.name)
		}
		return 255
	}
	slices.SortStableFunc(order, func(a, b setKey) int { return cmp.Compare(rank(a), rank(b)) })
	for _, key := range order {
		n, err := d.at(place{zone, key.name})
		if err == nil {
			err = d.put(n, key.rrtype, sets[key], true)
		}
		if conflict, ok := errors.AsType[*ConflictError](err); ok {
			result.Conflicts = append(result.Conflicts, conflict)
		} else if err != nil {
			return result, err
		}
	}
	return result, nil
}

func (d *Draft) prune(zone string, there []dns.RR, wanted map[setKey][]dns.RR, result *Imported) error {
	for _, rr := range there {
		h := rr.Header()
		if zonefile.ServersOwn(zone, h.Name, h.Rrtype) {
			continue
		}
		if index(wanted[setKey{h.Name, h.Rrtype}], rr) >= 0 {
			result.Prunable++
			continue
		}
		why, err := d.keptByServer(rr)
		if err != nil {
			return err
		}
		if why != "" {
			result.Kept = append(result.Kept, fmt.Sprintf("kept %s, %s", Show(rr), why))
			continue
		}
		if err := d.remove(d.blank(place{zone, h.Name}), rr); err != nil {
			return err
		}
		result.Prunable++
		result.Pruned++
	}
	return nil
}

func (d *Draft) keptByServer(rr dns.RR) (why string, err error) {
	if h := rr.Header(); h.Rrtype == dns.TypeNS {
		if _, err = d.p.Client.SOA(d.ctx, h.Name); errors.Is(err, ErrNoZone) {
			return "", nil
		}
		return "which delegates a child zone on this server", err
	}
	automatic, err := d.automatic(rr)
	if automatic {
		why = "which goes with an address record (auto_ptr)"
	}
	return why, err
}
