package provision

import (
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// troubles is what a restored or rebuilt engine has left for the operator to mend.
type troubles struct {
	revivedKeys, contestedZones, orphanZones, orphanPeers []dnsname.Name
	orphanOwners                                          []dnsname.Name
}

// troubles costs only as much as there is to report, and what has changed since the last call.
func (p *pool) troubles() troubles {
	found := troubles{revivedKeys: p.Keys.Revived(p.name)}
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, record := range p.known.Peers {
		if !record.Listed {
			found.orphanPeers = append(found.orphanPeers, name)
		}
	}

	// The set is made anew, since a map that has once been large stays slow to range over.
	suspects, index := map[dnsname.Name]bool{}, p.zones.Index()
	for name := range p.suspects {
		record := p.known.Tenants[name]
		if record != nil && len(record.Contested) > 0 {
			found.contestedZones = append(found.contestedZones, record.Contested...)
			suspects[name] = true
		}
		orphans := orphansOf(index.Tenant(name), record)
		if len(orphans) > 0 {
			suspects[name] = true
		}
		// On etcd another server may have made a zone from a page that this one has yet to read.
		orphans = slices.DeleteFunc(orphans, func(zone dnsname.Name) bool {
			return p.Committer.Shared() && index.Zone(zone).Info().GrantedAt.After(p.known.State.Heard)
		})
		if len(orphans) > 0 {
			found.orphanZones = append(found.orphanZones, orphans...)
			found.orphanOwners = append(found.orphanOwners, name)
		}
	}
	p.suspects = suspects
	return found
}

// orphansOf returns a tenant's zones that the feed does not list. Either argument may be nil.
func orphansOf(t *zoneset.Tenant, record *feedcache.Tenant) (orphans []dnsname.Name) {
	if t == nil {
		return nil
	}
	listed := map[dnsname.Name]bool{}
	if record != nil && record.Listed {
		for _, z := range record.Zones {
			listed[z.Name] = true
		}
	}
	for _, z := range t.Zones() {
		if !listed[z.Name] {
			orphans = append(orphans, z.Name)
		}
	}
	return orphans
}

// query is the next request for the feed. It also tells the engine how this server stands.
func (p *pool) query() feed.Query {
	own := p.Committer.Lineage.Mark()
	state := p.known.State
	q := feed.Query{Version: state.Version, Format: feed.Format, Stamp: state.Stamp, Position: own.Position, Follows: p.follows}
	q.Store = own.Store
	q.Domains = join(p.Committer.Zones.Domains(), ",")
	p.mu.Lock()
	q.HeldBack = string(p.gap)
	p.mu.Unlock()
	if p.known.DNSSEC != nil {
		progress := p.signingProgress()
		q.SigningKeysReady, q.SigningKeysInUse = progress.Ready, progress.InUse
	}
	if !state.Listing { // Until a listing ends, every zone that it has not reached looks like an orphan.
		found := p.troubles()
		q.RevivedKeys = feed.NewSample(found.revivedKeys)
		q.ContestedZones = feed.NewSample(found.contestedZones)
		q.OrphanZones = feed.NewSample(found.orphanZones)
	}
	return q
}

func (p *pool) measure() metrics.Pool {
	index := p.zones.Index()
	m := metrics.Pool{Name: p.name, Zones: index.Len(), Peers: p.Peers.Measure(p.name)}
	for z := range index.Zones() {
		m.Records += z.Records().Usage().Records
	}
	m.SignaturesEnd = p.signingProgress().EarliestEnd
	p.mu.Lock()
	if spec := p.known.State.Pool; spec != nil {
		m.Expire = time.Duration(spec.Expire) * time.Second
	}
	m.FeedAge = max(0, p.Now().Sub(p.polledAt))
	m.HeldBack = p.gap
	listing := p.known.State.Listing
	p.mu.Unlock()
	if !listing {
		found := p.troubles()
		m.RevivedKeys, m.Contested = len(found.revivedKeys), len(found.contestedZones)
		m.Orphans, m.OrphanPeers = len(found.orphanZones), len(found.orphanPeers)
	}
	return m
}

func join(names []dnsname.Name, separator string) string {
	return strings.Join(sortedTexts(names), separator)
}

func sortedTexts(names []dnsname.Name) (texts []string) {
	for _, name := range names {
		texts = append(texts, name.String())
	}
	slices.Sort(texts)
	return texts
}
