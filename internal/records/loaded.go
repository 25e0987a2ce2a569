package records

import (
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// loadedZone is a whole zone as the server has it. A name becomes a node only when a plan looks at it, since a node takes
// more memory than its records.
type loadedZone struct {
	all  []dns.RR // They are in the order of the transfer.
	sets sets
	// foreign is by name.
	foreign map[string][]backend.Foreign
}

// Load returns a whole zone, without the records that signing makes. Reading its names then takes no query.
// A key that may not transfer gets ErrNoTransfer.
func (d *Draft) Load(zone string) ([]dns.RR, error) {
	zone = dns.CanonicalName(zone)
	if loaded := d.loaded[zone]; loaded != nil {
		return loaded.all, nil
	}
	if d.p.NoTransfer {
		return nil, fault.Refused("%w: the key may not transfer %s", ErrNoTransfer, zone)
	}
	listing, err := d.p.backend().List(d.ctx, zone)
	if err != nil {
		return nil, err
	}
	d.takeIn(zone, listing.Records)
	for _, set := range listing.Foreign {
		foreign := d.loaded[zone].foreign
		foreign[set.Name] = append(foreign[set.Name], set)
	}
	return listing.Records, nil
}

func (d *Draft) takeIn(zone string, all []dns.RR) {
	for _, rr := range all {
		rr.Header().Name = dns.CanonicalName(rr.Header().Name)
	}
	loaded := &loadedZone{all, groupSets(all), map[string][]backend.Foreign{}}
	d.loaded[zone] = loaded
	for _, n := range d.nodes[zone] {
		d.fill(n, loaded)
	}
	// These hide the names below them, so their nodes must be there before a plan comes to those.
	for _, rr := range all {
		if h := rr.Header(); h.Rrtype == dns.TypeNS || h.Rrtype == dns.TypeDNAME {
			d.node(place{zone, h.Name})
		}
	}
}

// fill gives a node the sets that it has not read yet.
func (d *Draft) fill(n *node, loaded *loadedZone) {
	n.whole, n.hiddenBy = true, ""
	for rrtype, members := range loaded.sets.at(n.name) {
		if n.set(rrtype) == nil {
			d.setFound(n, rrtype, members)
		}
	}
}
