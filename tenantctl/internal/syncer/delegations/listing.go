package delegations

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// fewZones is how many delegations may go at once from a parent, however few are left. One tenant has several.
const fewZones = 10

// listing is what the engine wants of the parents.
type listing struct {
	// records has those for each parent. A parent in which it wants none is left out.
	records map[string]byName
	// unconfirmed has the zones whose DS records, or lack of them, the DNS servers have not confirmed.
	unconfirmed map[string]bool
}

// text differs whenever what is wanted of a parent does.
func (l listing) text(zone string) string {
	isConfirmed := func(name string) bool { return !l.unconfirmed[name] }
	return fmt.Sprintln(l.records[zone].Text(), slices.DeleteFunc(l.records[zone].Names(), isConfirmed))
}

// list asks the engine about every parent. It fails as a whole, since one parent may hold the glue for another.
func (k *Keeper) list(ctx context.Context, publisher *records.Publisher) (listing, error) {
	listed := listing{records: map[string]byName{}, unconfirmed: map[string]bool{}}
	for _, zone := range publisher.Zones {
		below, unconfirmed, err := k.read(ctx, zone)
		if err != nil {
			return listing{}, err
		}
		for _, name := range unconfirmed {
			listed.unconfirmed[dns.CanonicalName(name)] = true
		}
		for _, rr := range below {
			name := rr.Header().Name
			closest, _ := publisher.ZoneOf(name) // One of the parents may lie in another.
			if listed.records[closest] == nil {
				listed.records[closest] = byName{}
			}
			if find(listed.records[closest][name], rr) == nil {
				listed.records[closest][name] = append(listed.records[closest][name], rr)
			}
		}
	}
	return listed, nil
}

// read returns the engine's records for one parent, and its unconfirmed zones. For the root, they are those of all parents.
func (k *Keeper) read(ctx context.Context, zone string) (all []dns.RR, unconfirmed []string, err error) {
	client, err := k.session.Client()
	if err != nil {
		return nil, nil, err
	}
	answer, err := client.Delegations(ctx, api.DelegationsRequest{
		Format: "zone", Pool: k.options.Pool, Parent: strings.TrimSuffix(zone, "."), NoGlue: k.options.NoGlue,
	})
	if err != nil {
		return nil, nil, err
	}
	// The engine's text has at least a comment, and ends with a whole line.
	if !strings.HasSuffix(answer.Config, "\n") {
		return nil, nil, fmt.Errorf("the engine's delegations for %s are cut short: check what stands between here and OpenBao", zone)
	}
	file, err := zonefile.Read(answer.Config, zone, zonefile.DotlessIsRelative)
	if err != nil {
		return nil, nil, fmt.Errorf("the engine's delegations for %s cannot be read: %w", zone, err)
	}
	// This puts a name's NS records before its DS, which needs them.
	slices.SortStableFunc(file.Records, func(a, b dns.RR) int { return cmp.Compare(a.Header().Rrtype, b.Header().Rrtype) })
	return file.Records, answer.Unconfirmed, nil
}

// doubt says why a listing may be short, so that what it lacks must stay. It is nil if nothing is to go.
func (k *Keeper) doubt(ctx context.Context, zone string, listed listing, lost losses) error {
	if lost.records == 0 || k.options.Force {
		return nil
	}
	if err := k.checkNotSiteZone(ctx, zone, lost); err != nil {
		return err
	}
	switch {
	case len(listed.records) == 0 && !k.options.AllowEmpty:
		return fault.Attention("the engine lists no zones, so %d records are kept: give --allow-empty to remove them", lost.records)
	case len(listed.records) > 0 && lost.zones > fewZones && 2*lost.zones > lost.of:
		return fault.Attention("the engine no longer lists %d of the %d delegations, so they are kept: "+
			"if that is right, run once with --force", lost.zones, lost.of)
	}
	return k.checkNotRestored(ctx, lost)
}

// checkNotSiteZone is for a parent that a pool has begun to serve itself. The engine then stops listing the zones below it,
// while resolvers may go on asking the old server for a long time.
func (k *Keeper) checkNotSiteZone(ctx context.Context, zone string, lost losses) error {
	all, _, err := k.read(ctx, ".")
	if err != nil {
		return err
	}
	for _, ns := range syncer.OfType(all, dns.TypeNS) {
		if dns.IsSubDomain(ns.Header().Name, zone) {
			return fault.Attention("a pool now serves %s itself, so %d records are kept and no longer follow the tenants: "+
				"once resolvers ask the pool, run once with --force, and stop naming this parent", ns.Header().Name, lost.records)
		}
	}
	return nil
}

func (k *Keeper) checkNotRestored(ctx context.Context, lost losses) error {
	client, err := k.session.Client()
	if err != nil {
		return err
	}
	_, err = client.RestoreNotice(ctx)
	switch {
	case api.CodeOf(err) == api.CodeNotFound:
		return nil
	case err != nil:
		return fmt.Errorf("%d records are kept, since it is not known whether OpenBao was restored: %w", lost.records, err)
	}
	return fault.Attention("OpenBao was restored or rebuilt and may lack zones, so %d records are kept: "+
		"mend what `tenantctl doctor` names, and delete %s", lost.records, client.Path("restored"))
}

// onceEach returns a Progress that passes a line on to a session's only the first time.
func onceEach(s *session.Session) func(line string) {
	var seen sync.Map
	return func(line string) {
		_, repeated := seen.LoadOrStore(line, true)
		if !repeated {
			s.Progressf("%s", line)
		}
	}
}
