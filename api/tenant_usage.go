package api

import (
	"context"
	"net/url"
	"strconv"
)

// TenantQuery asks for a page of tenants with their use. No field is required.
type TenantQuery struct {
	// Name keeps to one tenant.
	Name string
	// Search keeps to those that have this text in their name, zones, networks or notes, in any letter case.
	Search string
	// Suspended keeps to those that are suspended.
	Suspended bool
	// FullestFirst orders them by the limit that each is nearest to, and not by name.
	FullestFirst bool
	// Offset is how many to pass over. Limit is 1,000 by default, and at most.
	Offset, Limit int
}

// TenantPage is the answer to a [TenantQuery]. Total is how many match, on all pages.
type TenantPage struct {
	Tenants []TenantUsage `json:"tenants"`
	Total   int           `json:"total"`
}

// TenantUsage is what a tenant uses, beside its limits.
type TenantUsage struct {
	Name      string `json:"name"`
	Zone      string `json:"zone"`
	Suspended bool   `json:"suspended"`
	// Records and Bytes are of the pool where the tenant has most, since those limits hold in each pool by itself.
	// TotalRecords is of all its pools. All three are as the DNS servers last told, and incomplete unless RecordsKnown.
	Records      Use  `json:"records"`
	Bytes        Use  `json:"bytes"`
	TotalRecords int  `json:"total_records"`
	RecordsKnown bool `json:"records_known"`
	// Keys counts creds too, Zones only further zones, and Certificates those that have not ended, even if revoked.
	Keys              Use `json:"keys"`
	Zones             Use `json:"zones"`
	Certificates      Use `json:"certificates"`
	ValidCertificates int `json:"valid_certificates"`
}

// Use is how much of a limit is used. A Max of 0 means that there is no limit.
type Use struct {
	Used int `json:"used"`
	Max  int `json:"max"`
}

// Share is the part of the limit that is used, or 0 if there is no limit.
func (u Use) Share() float64 {
	if u.Max <= 0 {
		return 0
	}
	return float64(u.Used) / float64(u.Max)
}

// TenantUsage returns a page of tenants with their use. It is for the operator.
func (c *Client) TenantUsage(ctx context.Context, query TenantQuery) (TenantPage, error) {
	return get[TenantPage](ctx, c.at("usage/tenants"), url.Values{
		"name": {query.Name}, "search": {query.Search},
		"suspended": {strconv.FormatBool(query.Suspended)}, "fullest_first": {strconv.FormatBool(query.FullestFirst)},
		"offset": {strconv.Itoa(query.Offset)}, "limit": {strconv.Itoa(query.Limit)},
	})
}
