// Package listing is a zone's records as the DNS server lists them for one key. docs/internals/listing.md is the contract.
package listing

import (
	"time"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Record is a record of class IN. A listing is one JSON value for each. Data is as on the wire, with no name compressed.
type Record struct {
	Name dnsname.Name `json:"name"`
	Type uint16       `json:"type"`
	TTL  uint32       `json:"ttl"`
	Data []byte       `json:"data"`
	// Kept means that the server made the record and keeps it up to date, as it does the SOA or an automatic PTR.
	Kept bool `json:"kept,omitempty"`
	// ExpiresAt is the end of the record's lease, or zero.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}
