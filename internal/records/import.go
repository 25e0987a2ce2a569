package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/interrupt"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// Import adds the records of a zone file. Nothing is sent if the file has a mistake or a conflict.
type Import struct {
	// Path is the file, or - for standard input.
	Path string
	// Zone is where the records go. If it is empty, that is the zone which the file names, or else the key's first.
	Zone    string
	Dotless zonefile.Dotless
	// Prune removes every record that is not in the file. It takes Force to remove more than half of the zone.
	Prune, Force bool
}

// Apply sends the records and then the serial, so that no old secondary fetches a zone that is half filled.
func (o Import) Apply(ctx context.Context, p *Publisher, dryRun bool) (Result, error) {
	zone, file, err := o.read(ctx, p)
	if err != nil {
		return Result{}, err
	}
	return importRules{origin: o.Path, prune: o.Prune, force: o.Force}.apply(ctx, p, zone, file, dryRun)
}

// importRules is how the records of a file or a transfer are taken in.
type importRules struct {
	// origin names the file or the server in messages.
	origin       string
	prune, force bool
	// pulled says that the origin is a transfer. earlier, if set, has what the ones before it brought.
	pulled  bool
	earlier ledger
}

func (o importRules) apply(ctx context.Context, p *Publisher, zone string, file *zonefile.File, dryRun bool) (Result, error) {
	soa := file.SOA // Nothing after the edit needs the file, so its records can go while the changes are listed.
	result := Result{Zones: []string{zone}}
	restoreTTLs := rememberKeptTTLs(file.Records)
	var err error
	result.Changes, err = p.Edit(ctx, dryRun, func(d *Draft) error {
		restoreTTLs()
		found, err := d.importRecords(zone, file, o)
		if err != nil {
			return err
		}
		result.Notes = slices.Concat(file.Notes(), found.notes)
		if found.extra > 0 {
			note := fmt.Sprintf("kept %d records that are not in %s: --prune removes them", found.extra, o.origin)
			result.Notes = append(result.Notes, note)
		}
		if 2*found.pruned > found.prunable && !o.force {
			tooMany := fault.Usage("--prune would remove %d of the %d records of %s: check that %s is whole, then give --force",
				found.pruned, found.prunable, zone, o.origin)
			if !dryRun {
				return tooMany
			}
			result.Notes = append(result.Notes, tooMany.Error()) // A dry run is the way to see what would go.
		}
		return o.conflictError(found.conflicts)
	})
	if err != nil || soa == nil || p.Service != nil { // A service keeps its own serial.
		return result, err
	}
	raised, err := p.raiseSerial(ctx, zone, soa, o.pulled, dryRun)
	result.Changes = append(result.Changes, raised...)
	return result, err
}

// rememberKeptTTLs returns a function that gives records KeepTTL again. A plan fills in the TTLs that their sets have, and the
// next plan may find others.
func rememberKeptTTLs(rrs []dns.RR) (restore func()) {
	var positions []int32
	for i, rr := range rrs {
		if rr.Header().Ttl == KeepTTL {
			positions = append(positions, int32(i))
		}
	}
	return func() {
		for _, i := range positions {
			rrs[i] = withTTL(rrs[i], KeepTTL)
		}
	}
}

const parsingGCPercent = 20

// read returns the file, and the zone that it is for.
func (o Import) read(ctx context.Context, p *Publisher) (string, *zonefile.File, error) {
	text, err := interrupt.Do(ctx, func() (string, error) { return textfile.Read(o.Path, zonefile.MaxBytes) })
	if err != nil {
		return "", nil, err
	}
	zone, err := o.findZone(ctx, p, text)
	if err != nil {
		return "", nil, err
	}
	// Parsing leaves its garbage between the records, in gaps that nothing can use afterwards. With frequent collections, later
	// records fill those gaps.
	usual := debug.SetGCPercent(parsingGCPercent)
	defer debug.SetGCPercent(usual)
	file, err := interrupt.Do(ctx, func() (*zonefile.File, error) { return zonefile.Read(text, zone, o.Dotless) })
	switch {
	case ctx.Err() != nil:
		return "", nil, context.Cause(ctx)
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

func (o Import) findZone(ctx context.Context, p *Publisher, text string) (string, error) {
	if o.Zone != "" {
		return p.Zone(ctx, o.Zone)
	}
	own, err := interrupt.Do(ctx, func() (string, error) { return zonefile.Zone(text), nil })
	if err != nil {
		return "", err
	}
	if !p.Discover && !slices.Contains(p.Zones, own) {
		own = ""
	}
	return p.Zone(ctx, own)
}

// conflictError is nil if there are no conflicts.
func (o importRules) conflictError(found conflicts) error {
	if found.count == 0 {
		return nil
	}
	var errs []error
	for _, c := range found.first {
		if o.pulled {
			errs = append(errs, fmt.Errorf("%s: %w", o.origin, c.ConflictError))
		} else {
			errs = append(errs, fmt.Errorf("%s: line %d: %w", o.origin, c.line, c.ConflictError))
		}
	}
	return fault.Refused("%w\nthe import stops, with conflicts in %d of its sets", errors.Join(errs...), found.count)
}

// conflicts counts the sets that were left out, and keeps those that come first in the file.
type conflicts struct {
	count int
	first []conflictAt
}

type conflictAt struct {
	*ConflictError
	line int
}

func (c *conflicts) add(conflict conflictAt) {
	const most = 20
	c.count++
	i, _ := slices.BinarySearchFunc(c.first, conflict, func(a, b conflictAt) int { return cmp.Compare(a.line, b.line) })
	c.first = slices.Insert(c.first, i, conflict)
	c.first = c.first[:min(len(c.first), most)]
}

// imported is what importRecords found besides its changes.
type imported struct {
	conflicts conflicts
	// notes says what was skipped, or left in place by pruning, and why.
	notes []string
	// pruned counts the records that pruning removes, of the prunable ones that it could.
	pruned, prunable int
	// extra counts those that stay because there is no pruning.
	extra int
}

// importRecords adds a file's records to one zone. It removes the others as far as the rules say, and the key can.
func (d *Draft) importRecords(zone string, file *zonefile.File, rules importRules) (imported, error) {
	var result imported
	_, err := d.Load(zone)
	if err != nil && (rules.prune || rules.earlier != nil || !errors.Is(err, ErrNoTransfer)) {
		return result, err
	}
	foreign, err := d.p.Foreign(d.ctx, zone)
	if err != nil {
		return result, err
	}
	d.p.noteForeign(foreign, 0, "left alone")
	wanted := groupSets(file.Records)
	if loaded := d.loaded[zone]; loaded != nil && (rules.prune || rules.pulled) {
		if err := d.prune(zone, loaded.sets, wanted, rules, &result); err != nil {
			return result, err
		}
	}
	// Delegations and DNAMEs go first, so that what they would hide is found wherever it stands in the file.
	wanted.order(func(h *dns.RR_Header) int {
		if h.Rrtype == dns.TypeNS || h.Rrtype == dns.TypeDNAME {
			return dns.CountLabel(h.Name)
		}
		return math.MaxUint8
	})
	for first, members := range wanted.all() {
		h := members[0].Header()
		serversDS, err := d.p.isServersDS(d.ctx, zone, h)
		if err != nil {
			return result, err
		}
		if serversDS {
			result.notes = append(result.notes, fmt.Sprintf("skipped the DS of %s: the server keeps that of its own child zone", h.Name))
			continue
		}
		n, err := d.readNode(place{zone, h.Name})
		if err == nil {
			err = d.put(n, h.Rrtype, members, true)
		}
		if conflict, ok := errors.AsType[*ConflictError](err); ok {
			result.conflicts.add(conflictAt{conflict, file.Line(first)})
		} else if err != nil {
			return result, err
		}
	}
	return result, nil
}

func (d *Draft) prune(zone string, there, wanted sets, rules importRules, result *imported) error {
	for _, members := range there.all() {
		h := members[0].Header()
		serversDS, err := d.p.isServersDS(d.ctx, zone, h)
		if err != nil {
			return err
		}
		if serversDS || zonefile.ServersOwn(zone, h.Name, h.Rrtype) {
			continue
		}
		n, err := d.readNode(place{zone, h.Name})
		if err != nil {
			return err
		}
		unwanted := without(members, wanted.find(h.Name, h.Rrtype))
		var going []dns.RR
		for _, rr := range unwanted {
			why, err := d.keptByServer(rr)
			if err != nil {
				return err
			}
			switch {
			case why != "":
				result.notes = append(result.notes, fmt.Sprintf("kept %s, %s", RecordOf(rr), why))
			case rules.earlier.has(rr):
				going = append(going, rr)
			case rules.prune:
				going = append(going, rr)
				result.pruned++
			default:
				result.extra++
			}
		}
		result.prunable += len(members) - len(unwanted) + len(going)
		if len(going) == 0 {
			continue
		}
		if err := d.remove(n, h.Rrtype, going); err != nil {
			return err
		}
	}
	return nil
}

// keptByServer says why an update cannot remove a record, or returns "" if it can.
func (d *Draft) keptByServer(rr dns.RR) (why string, err error) {
	if h := rr.Header(); h.Rrtype == dns.TypeNS && d.p.Service == nil {
		_, err := d.p.Client.SOA(d.ctx, h.Name)
		if errors.Is(err, ErrNoZone) {
			return "", nil
		}
		return "which delegates a child zone on this server", err
	}
	automatic, err := d.IsAutoPTR(rr)
	if automatic {
		why = "which goes with an address record (auto_ptr)"
	}
	return why, err
}
