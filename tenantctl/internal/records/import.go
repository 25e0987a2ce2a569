package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

// Import adds the records of a zone file. Nothing is sent if the file has a mistake or a conflict.
type Import struct {
	// Text is the file, and Path is what messages call it.
	Path, Text string
	// Zone is where the records go. If it is empty, that is the zone which the file names, or else the key's first.
	Zone    string
	Dotless zonefile.Dotless
	// Prune removes every record that is not in the file. It takes Force to remove more than half of the zone.
	Prune, Force bool
}

// Apply sends the records and then the serial, so that no old secondary fetches a zone that is half filled.
func (o Import) Apply(ctx context.Context, p *Publisher, dryRun bool) (Result, error) {
	zone, file, err := o.parse(ctx, p)
	if err != nil {
		return Result{}, err
	}
	result := Result{Zones: []string{zone}}
	result.Changes, err = p.Edit(ctx, dryRun, func(d *Draft) error {
		found, err := d.importRecords(zone, file.Records, o.Prune)
		if err != nil {
			return err
		}
		result.Notes = append(file.Notes(), found.kept...)
		if 2*found.pruned > found.prunable && !o.Force {
			tooMany := fault.Usage("--prune would remove %d of the %d records of %s: check that %s is whole, then give --force",
				found.pruned, found.prunable, zone, o.Path)
			if !dryRun {
				return tooMany
			}
			result.Notes = append(result.Notes, tooMany.Error()) // A dry run is the way to see what would go.
		}
		return o.conflictError(file, found.conflicts)
	})
	if err != nil || file.SOA == nil {
		return result, err
	}
	raised, err := p.raiseSerial(ctx, zone, file.SOA, dryRun)
	result.Changes = append(result.Changes, raised...)
	return result, err
}

func (o Import) parse(ctx context.Context, p *Publisher) (zone string, file *zonefile.File, err error) {
	named := o.Zone
	if named == "" {
		if own := zonefile.Zone(o.Text); p.Discover || slices.Contains(p.Zones, own) {
			named = own
		}
	}
	zone, err = p.Zone(ctx, named)
	if err != nil {
		return "", nil, err
	}
	file, err = zonefile.Read(o.Text, zone, o.Dotless)
	switch {
	case errors.Is(err, zonefile.ErrDotless):
		return "", nil, fault.Usage("%s: %w: give --dotless-full for the first reading, or --dotless-relative for the second, "+
			"which is BIND's", o.Path, err)
	case err != nil:
		return "", nil, fault.Usage("%s: %w", o.Path, err)
	case len(file.Records)+len(file.Skipped) == 0 && o.Prune && !o.Force:
		return "", nil, fault.Usage("%s has no records, so --prune would empty %s: if you mean that, give --force", o.Path, zone)
	}
	return zone, file, nil
}

// conflictError lists the first conflicts by their lines. It is nil if there are none.
func (o Import) conflictError(file *zonefile.File, conflicts []*ConflictError) error {
	const most = 20
	if len(conflicts) == 0 {
		return nil
	}
	line := func(c *ConflictError) int { return file.Line(c.Name, c.Type) }
	slices.SortFunc(conflicts, func(a, b *ConflictError) int { return cmp.Compare(line(a), line(b)) })
	var errs []error
	for _, c := range conflicts[:min(len(conflicts), most)] {
		errs = append(errs, fmt.Errorf("%s: line %d: %w", o.Path, line(c), c))
	}
	return fault.Refused("%w\nthe import stops, with conflicts in %d of its sets", errors.Join(errs...), len(conflicts))
}

// imported is what importRecords found besides its changes.
type imported struct {
	// conflicts are the sets that were left out.
	conflicts []*ConflictError
	// kept says what pruning left in place, and why.
	kept []string
	// pruned counts the records that pruning removes, of the prunable ones that it could.
	pruned, prunable int
}

type setKey struct {
	name   string
	rrtype uint16
}

// importRecords adds records in their normal form to one zone. With prune, it removes all others that the key can remove.
func (d *Draft) importRecords(zone string, rrs []dns.RR, prune bool) (imported, error) {
	var result imported
	there, err := d.Load(zone)
	if err != nil && (prune || !errors.Is(err, ErrNoTransfer)) {
		return result, err
	}
	sets := map[setKey][]dns.RR{}
	var order []setKey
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
		n, err := d.readNode(place{zone, key.name})
		if err == nil {
			err = d.put(n, key.rrtype, sets[key], true)
		}
		if conflict, ok := errors.AsType[*ConflictError](err); ok {
			result.conflicts = append(result.conflicts, conflict)
		} else if err != nil {
			return result, err
		}
	}
	return result, nil
}

func (d *Draft) prune(zone string, there []dns.RR, wanted map[setKey][]dns.RR, result *imported) error {
	for _, rr := range there {
		h := rr.Header()
		if zonefile.ServersOwn(zone, h.Name, h.Rrtype) {
			continue
		}
		if index(wanted[setKey{h.Name, h.Rrtype}], rr) >= 0 {
			result.prunable++
			continue
		}
		why, err := d.keptByServer(rr)
		if err != nil {
			return err
		}
		if why != "" {
			result.kept = append(result.kept, fmt.Sprintf("kept %s, %s", RecordOf(rr), why))
			continue
		}
		if err := d.remove(d.node(place{zone, h.Name}), rr); err != nil {
			return err
		}
		result.prunable++
		result.pruned++
	}
	return nil
}

// keptByServer says why an update cannot remove a record, or returns "" if it can.
func (d *Draft) keptByServer(rr dns.RR) (why string, err error) {
	if h := rr.Header(); h.Rrtype == dns.TypeNS {
		_, err := d.p.Client.SOA(d.ctx, h.Name)
		if errors.Is(err, ErrNoZone) {
			return "", nil
		}
		return "which delegates a child zone on this server", err
	}
	automatic, err := d.isAutoPTR(rr)
	if automatic {
		why = "which goes with an address record (auto_ptr)"
	}
	return why, err
}
