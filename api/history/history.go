// Package history is a tenant's history as the DNS server sends it. docs/internals/history.md is the contract.
package history

import (
	"net/netip"
	"time"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// CommandOption is the EDNS option by which a client marks several updates as one change. It holds 8 random bytes. The code
// is from the range for local use (RFC 6891 §9).
const CommandOption = 65430

// Person is who asked OpenBao for the key that signed an update.
type Person struct {
	// EntityID is empty for a token without an entity, such as the root token.
	EntityID string `json:"entity_id,omitempty"`
	// EntityName is as it was at the time.
	EntityName string `json:"entity_name,omitempty"`
	// Operator means that the key came from tenants/<tenant>, and not from a path of the tenant's own.
	Operator bool `json:"operator,omitempty"`
}

// Outcome is the kind of an Entry.
type Outcome string

// The outcomes.
const (
	Changed   Outcome = "changed"
	Unchanged Outcome = "unchanged"
	Refused   Outcome = "refused"
	// Dropped stands for all of a zone's changes up to its time, which are no longer kept. Its ID is that of the last one.
	Dropped Outcome = "dropped"
)

// Cause is what made a change.
type Cause string

// The causes that a client must tell apart. The others are the server's upkeep: pool, auto_ptr, zones and restore.
const (
	Update Cause = "update"
	Expiry Cause = "expiry"
)

// Reader is the first JSON value of the answer. An Entry follows for each event, and those of one zone come newest first.
type Reader struct {
	// Scope is what the key that asked may change.
	Scope scope.Scope `json:"scope"`
}

// Entry is what one update, or one act of the server, did to one zone.
type Entry struct {
	// ID is shared by the entries of one change. An update that changed nothing has none.
	ID string `json:"id,omitempty"`
	// Time is the same for the entries of one update, such as an address and its automatic PTR, and differs between updates.
	Time    time.Time    `json:"time"`
	Zone    dnsname.Name `json:"zone"`
	Outcome Outcome      `json:"outcome"`
	Cause   Cause        `json:"cause,omitempty"`
	Key     dnsname.Name `json:"key,omitzero"`
	Source  netip.Addr   `json:"source,omitzero"`
	Person

	// ZoneDeleted means that the zone has since been deleted, even if there is a new one of its name.
	ZoneDeleted bool `json:"zone_deleted,omitempty"`
	// Serial is the one that the change gave the zone.
	Serial  uint32   `json:"serial,omitempty"`
	Removed []Record `json:"removed,omitempty"`
	Added   []Record `json:"added,omitempty"`

	// Answer is the rcode and the reason of an update that changed nothing. Times is how many alike it stands for.
	Answer string `json:"answer,omitempty"`
	Times  int    `json:"times,omitempty"`
}

// Record is a record of class IN. Data is as on the wire, with no name compressed.
type Record struct {
	Name dnsname.Name `json:"name"`
	Type uint16       `json:"type"`
	TTL  uint32       `json:"ttl"`
	Data []byte       `json:"data"`
	// Superseded means that a later change, which the key may not see, touched the records of this name and type.
	Superseded bool `json:"superseded,omitempty"`
}
