package records

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/listing"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// Listed is a record with what only the server knows about it.
type Listed struct {
	dns.RR
	// Kept means that the server made the record and keeps it up to date.
	Kept bool
	// ExpiresAt is the end of the record's lease, or zero.
	ExpiresAt time.Time
}

// Browse returns a zone's records in the order of a zone file, without those of signing. Unlike List it takes no transfer:
// a key that may not transfer gets the records in its scope. Only Tenantzone answers it.
func (p *Publisher) Browse(ctx context.Context, zone string) ([]Listed, error) {
	data, err := p.Client.Listing(ctx, zone)
	if err != nil {
		return nil, err
	}
	var rrs []dns.RR
	known := map[dns.RR]Listed{}
	for in := json.NewDecoder(bytes.NewReader(data)); in.More(); {
		var r listing.Record
		if err := in.Decode(&r); err != nil {
			return nil, fmt.Errorf("the records from %s cannot be read: %w", p.Client.Server, err)
		}
		h := Header(r.Name.String(), r.Type, r.TTL)
		h.Rdlength = uint16(len(r.Data))
		rr := zonefile.Unpack(h, r.Data, 0)
		rrs = append(rrs, rr)
		known[rr] = Listed{rr, r.Kept, r.ExpiresAt}
	}
	zonefile.Sort(rrs)
	all := make([]Listed, len(rrs))
	for i, rr := range rrs {
		all[i] = known[rr]
	}
	return all, nil
}

// ExportVisible is Export for the records that Browse finds.
func (p *Publisher) ExportVisible(ctx context.Context, zone string) (Exported, error) {
	all, err := p.Browse(ctx, zone)
	if err != nil {
		return Exported{}, err
	}
	var rrs []dns.RR
	for _, r := range all {
		if !r.Kept || r.Header().Rrtype != dns.TypeDS { // The DS of the server's own child zone comes from signing.
			rrs = append(rrs, r.RR)
		}
	}
	file, err := zonefile.Write(zone, rrs)
	return Exported{zone, file}, err
}
