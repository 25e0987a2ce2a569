package quota

import (
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// MaxZoneBytes bounds a zone, measured as its transfer before compression.
const MaxZoneBytes = 32 << 20

// CheckGrowth refuses edits of one tenant's zones that take it further past a limit. So a tenant that is over a lowered
// limit can still shrink. A field of limit that is 0 is unlimited.
func CheckGrowth(b *commit.Batch, edits []commit.Edit, limit zone.Usage) *refusal.Refusal {
	var growth zone.Usage
	for _, e := range edits {
		before, after := e.Before.Usage(), e.After.Usage()
		if after.Bytes > MaxZoneBytes && after.Bytes > before.Bytes {
			if bytes := limitedBytes(e); bytes > MaxZoneBytes {
				return refusal.ZoneSize.Because("%s would hold %d bytes, and a zone holds at most %d: delete some records",
					e.Zone.Name, bytes, MaxZoneBytes)
			}
		}
		if refused := update.CheckNameSizes(e.Result); refused != nil {
			return refused
		}
		growth = growth.Plus(after.Minus(before))
	}
	checkRecords := limit.Records > 0 && growth.Records > 0
	checkBytes := limit.Bytes > 0 && growth.Bytes > 0
	if !checkRecords && !checkBytes {
		return nil
	}
	total := growth
	for _, z := range edits[0].Zone.Tenant.Zones() {
		total = total.Plus(b.Current(z).Usage())
	}
	switch {
	case checkRecords && total.Records > limit.Records:
		return refusal.Records.Because("the tenant would have %d records, and its max_records is %d: "+
			"delete some, or ask the operator", total.Records, limit.Records)
	case checkBytes && total.Bytes > limit.Bytes:
		return refusal.Bytes.Because("the tenant's records would take %d bytes, and its max_bytes is %d: "+
			"delete some, or ask the operator", total.Bytes, limit.Bytes)
	}
	return nil
}

// limitedBytes is how much of an edited zone counts toward MaxZoneBytes. A site zone's delegations do not: they grow with the
// tenants, and would leave the operator no room. It goes through all names, so it is only for a zone that is that large.
func limitedBytes(e commit.Edit) int {
	bytes := e.After.Usage().Bytes
	if !e.Zone.Tenant.IsSite() {
		return bytes
	}
	for name, node := range e.After.Nodes() {
		bytes -= node.DerivedBytes(len(name) + 1)
	}
	return bytes
}

// maxSignedDepth is how many labels a new name may have below the apex of a signed zone. Each may be an empty non-terminal, which
// takes a signed NSEC3 record and counts toward no limit. The name of an IPv6 address always fits.
const maxSignedDepth = 32

// CheckDepth refuses an edit of a signed zone that makes a name deeper than maxSignedDepth.
func CheckDepth(e commit.Edit) *refusal.Refusal {
	if e.After.Signing() == nil {
		return nil
	}
	for _, w := range e.Writes {
		depth := 0
		for range w.Name[len(e.Zone.Name):].Labels() {
			depth++
		}
		if w.Before == "" && depth > maxSignedDepth {
			return refusal.NameSize.Because("%s has %d labels below its zone, and a signed zone takes at most %d: use a shorter name",
				w.Name, depth, maxSignedDepth)
		}
	}
	return nil
}
