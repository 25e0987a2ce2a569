package authority

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// query is the next request for a pool's feed. It needs a.mu.
func (a *Authority) query(p *pool) feed.Query {
	own := a.lineage.Mark()
	q := feed.Query{Version: p.state.Version, Stamp: p.state.Stamp, Position: own.Position, Follows: p.follows}
	q.Store, q.HeldBack, q.Domains = own.Store, string(p.gap()), a.domainList()
	if !p.state.Listing { // until its end, every zone that it has not reached looks like an orphan
		revived, contested, orphans := p.troubles()
		q.RevivedKeys, q.ContestedZones, q.OrphanZones = feed.NewSample(revived), feed.NewSample(contested), feed.NewSample(orphans)
	}
	return q
}

// troubles is what a restored or rebuilt engine has left for the operator to mend. It needs a.mu.
func (p *pool) troubles() (revivedKeys, contestedZones, orphanZones []dnsname.Name) {
	revivedKeys = revivedAmong(p.peerKeys)
	for t := range p.troubled {
		revivedKeys = append(revivedKeys, revivedAmong(t.keys)...)
		if t.record != nil {
			contestedZones = append(contestedZones, t.record.Contested...)
		}
		for name := range t.zones {
			if !t.lists(name) {
				orphanZones = append(orphanZones, name)
			}
		}
	}
	return revivedKeys, contestedZones, orphanZones
}

func revivedAmong(keys []*Key) (names []dnsname.Name) {
	for _, k := range keys {
		if k.revived != nil {
			names = append(names, k.spec.Name)
		}
	}
	return names
}

// lists reports whether the feed gives the tenant a zone. It needs a.mu.
func (t *tenant) lists(name dnsname.Name) bool {
	return t.record != nil && t.record.Listed && slices.ContainsFunc(t.record.Zones, func(z feed.Zone) bool { return z.Name == name })
}

// domainList needs a.mu.
func (a *Authority) domainList() string {
	var texts []string
	for _, domain := range slices.Sorted(maps.Keys(a.domains)) {
		texts = append(texts, domain.String())
	}
	return strings.Join(texts, ",")
}

// checkDomain refuses the feed of another site, which would take over the zones' name servers and the reverse zones. It
// needs a.mu.
func (a *Authority) checkDomain(p *pool, page *feed.Page) error {
	if page.Domain == dnsname.Root || len(a.domains) == 0 || a.domains[page.Domain] > 0 {
		return nil
	}
	// The engine that listed these zones may delete them all and then change its domain, between two polls.
	if page.Reset == "" && p.orphans < p.zones.Len() {
		return nil
	}
	return fmt.Errorf("it is the feed of the domain %s, and this server holds the zones of %s: correct openbao and mount in the "+
		"Corefile, or domain in the engine's config; to serve the other site, start with an empty data_dir", page.Domain, a.domainList())
}
