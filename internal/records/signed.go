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

// transferUnsigned returns a zone as it would be if the server did not sign it.
func (p *Publisher) transferUnsigned(ctx context.Context, zone string) ([]dns.RR, error) {
	all, err := p.Client.Transfer(ctx, zone)
	if err != nil {
		return nil, err
	}
	kept := all[:0]
	for _, rr := range all {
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
