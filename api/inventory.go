package api

import (
	"context"
	"net/url"
	"strconv"
)

// CertificateGroup is a part of a tenant's certificates.
type CertificateGroup string

// The groups. A certificate is current while it is neither replaced nor revoked, and for a week after it has ended like that.
const (
	CurrentCertificates  CertificateGroup = "current"
	ReplacedCertificates CertificateGroup = "replaced"
	RevokedCertificates  CertificateGroup = "revoked"
)

// InventoryQuery picks some of a tenant's certificates. No field is required.
type InventoryQuery struct {
	Group CertificateGroup
	// Search is a part of a name, of an address, of the serial number, or of who asked.
	Search               string
	EndsFrom, EndsBefore UnixTime
	// Offset is how many to pass over. Limit is 1,000 by default, and at most.
	Offset, Limit int
}

// InventoryEntry is a certificate, and the time from which it should be renewed.
type InventoryEntry struct {
	Certificate
	RenewAt UnixTime `json:"renew_at"`
}

// Inventory is the answer to an [InventoryQuery].
type Inventory struct {
	// Certificates has the soonest to end first. Total is how many match.
	Certificates []InventoryEntry
	Total        int
	Timeline
}

// Timeline counts all of a tenant's current certificates, whatever a query picks.
type Timeline struct {
	// Ended is how many have expired, and Due how many of the others should be renewed by now.
	Ended int `json:"ended_count"`
	Due   int `json:"due_count"`
	// Days has the days on which those others end, in order.
	Days []TimelineDay `json:"days"`
}

// TimelineDay is how many certificates end on one day in UTC.
type TimelineDay struct {
	Start UnixTime `json:"start"`
	Count int      `json:"count"`
}

// Valid returns how many of the certificates have not ended.
func (t Timeline) Valid() (count int) {
	for _, day := range t.Days {
		count += day.Count
	}
	return count
}

// Inventory searches the tenant's certificates. The engine reads only those on the page, however many there are.
func (t TenantClient) Inventory(ctx context.Context, query InventoryQuery) (Inventory, error) {
	type answer struct {
		listing[InventoryEntry]
		Timeline
		Total int `json:"total"`
	}
	page, err := get[answer](ctx, t.root.below("inventory"), url.Values{
		"group":       {string(query.Group)},
		"search":      {query.Search},
		"ends_from":   {strconv.FormatInt(int64(query.EndsFrom), 10)},
		"ends_before": {strconv.FormatInt(int64(query.EndsBefore), 10)},
		"offset":      {strconv.Itoa(query.Offset)},
		"limit":       {strconv.Itoa(query.Limit)},
	})
	return Inventory{page.entries(), page.Total, page.Timeline}, err
}
