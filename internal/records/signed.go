package records

import (
	"context"
	"errors"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// isServersDS reports whether a record is a DS that Tenantzone keeps for a child zone of its own. On any other server, and at
// any other delegation, a DS is the user's.
func (p *Publisher) isServersDS(ctx context.Context, zone string, h *dns.RR_Header) (bool, error) {
	if h.Rrtype != dns.TypeDS || dns.CanonicalName(h.Name) == zone || p.ownership(ctx, zone) != rfc2136.Own {
		return false, nil
	}
	_, err := p.Client.SOA(ctx, h.Name)
	if errors.Is(err, ErrNoZone) {
		return false, nil
	}
	return err == nil, err
}

// listUnsigned returns a zone as it would be if the server did not sign it. It notes the foreign sets of a type, or with 0 all.
func (p *Publisher) listUnsigned(ctx context.Context, zone string, noted uint16) ([]dns.RR, error) {
	listing, err := p.backend().List(ctx, zone)
	if err != nil {
		return nil, err
	}
	p.noteForeign(listing.Foreign, noted, "left out")
	kept := listing.Records[:0]
	for _, rr := range listing.Records {
		servers, err := p.isServersDS(ctx, zone, rr.Header())
		if err != nil {
			return nil, err
		}
		if !servers {
			kept = append(kept, rr)
		}
	}
	return kept, nil
}
