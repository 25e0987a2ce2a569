package records

import (
	"context"
	"fmt"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// Foreign returns the sets of a zone that plain records cannot describe. Only a service has any.
func (p *Publisher) Foreign(ctx context.Context, zone string) ([]backend.Foreign, error) {
	if p.Service == nil {
		return nil, nil
	}
	listing, err := p.Service.listing(ctx, zone)
	if err != nil {
		return nil, err
	}
	return listing.Foreign, nil
}

// Foreign returns the foreign sets of a name. Get and All find no records in them.
func (d *Draft) Foreign(name string) ([]backend.Foreign, error) {
	n, err := d.find(name)
	if err != nil {
		return nil, err
	}
	return d.foreignAt(n), nil
}

func (d *Draft) foreignAt(n *node) []backend.Foreign {
	if loaded := d.loaded[n.zone]; loaded != nil {
		return loaded.foreign[n.name]
	}
	return nil
}

// noteForeign names the foreign sets of a type, or with 0 all of them. fate is what a command does with them.
func (p *Publisher) noteForeign(sets []backend.Foreign, rrtype uint16, fate string) {
	for _, set := range sets {
		if rrtype == 0 || set.Type == rrtype {
			p.Service.notef("%s: %s", fate, set)
		}
	}
}

// checkNotForeign refuses to change a foreign set, or to add what cannot stand beside one.
func (d *Draft) checkNotForeign(n *node, rrtype uint16, adding bool) error {
	for _, set := range d.foreignAt(n) {
		// A service that has a CNAME at the top of a zone answers with addresses there.
		besideCNAME := set.Type == dns.TypeCNAME && !allowedWithCNAME(rrtype) && n.name != n.zone
		if set.Type == rrtype || adding && (rrtype == dns.TypeCNAME || besideCNAME) {
			reason := fmt.Sprintf("%s, and is left alone: change it with the tools of %s", set, d.p.Service.name)
			return fault.Refused("%w", &ConflictError{Name: n.name, Type: rrtype, Reason: reason, removal: !adding})
		}
	}
	return nil
}
