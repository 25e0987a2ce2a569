package intake

import (
	"encoding/json"
	"io"
	"iter"
	"time"

	"github.com/tenantzone/tenantzone/api/listing"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	listingPaceEvery = 256 << 10
	// listedRecordCost is about the bytes of a listed record beside its name and data.
	listedRecordCost = 32
)

// WriteListing writes the records of a zone as the JSON of package api/listing. A key that may not transfer gets only those
// in its scope. The records of signing are left out, so a signed zone costs no more than another.
func (in *Intake) WriteListing(w io.Writer, name dnsname.Name, key *keyring.Key) (*refusal.Refusal, error) {
	z, release, refused := in.beginTenantRead(name, key)
	if refused != nil {
		return refused, nil
	}
	defer release()

	// Records that the key may not see count as well, since it is work to pass over them.
	usage, read := &key.Account().Usage, 0
	defer func() { in.Reads.Pace(usage, read) }()
	out, scope := json.NewEncoder(w), key.Scope()
	for record := range listed(z.Records()) {
		read += listedRecordCost + len(record.Name) + len(record.Data)
		if read >= listingPaceEvery {
			in.Reads.Pace(usage, read)
			read = 0
		}
		inScope := scope.HasName(record.Name) && scope.HasType(record.Type)
		if !inScope && !key.MayTransfer() {
			continue
		}
		if err := out.Encode(record); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// listed yields the SOA, the apex NS set and the tenant's records.
func listed(z *zone.Zone) iter.Seq[listing.Record] {
	return func(yield func(listing.Record) bool) {
		for rr := range zone.Node(z.Head()).Records(z.Apex()) {
			if !yield(listing.Record{Name: rr.Owner, Type: rr.Type, TTL: rr.TTL, Data: []byte(rr.Data), Kept: true}) {
				return
			}
		}
		for name, node := range z.Nodes() {
			for set := range node.Sets() {
				for r := range set.Records() {
					record := listing.Record{Name: name, Type: set.Type, TTL: set.TTL, Data: []byte(r.Data), Kept: r.Derived}
					if r.Expires != 0 {
						record.ExpiresAt = time.Unix(r.Expires, 0).UTC()
					}
					if !yield(record) {
						return
					}
				}
			}
		}
	}
}
