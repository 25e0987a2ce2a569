package delegations

import (
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// A marker is a TXT record that says who made one record. It cannot stand at the record's own name, where a delegation would
// hide it and a CNAME forbids it. So the markers of NAME.ZONE are at NAME._tenantctl.ZONE.
const (
	markerLabel = "_tenantctl."
	markerStart = "tenantctl-sync=1 owner="
	markerTTL   = 3600
)

type marker struct {
	// name is that of the record, and content its type and data, as contentOf gives them.
	name, owner, content string
}

// contentOf ignores case, which a server may change, and which means nothing in the data of a delegation.
func contentOf(rr dns.RR) string {
	record := records.RecordOf(rr)
	return record.Type + " " + strings.ToLower(record.Data)
}

func markerName(zone, name string) string { return strings.TrimSuffix(name, zone) + markerLabel + zone }

func (m marker) record(zone string) dns.RR {
	return records.TXT(markerName(zone, m.name), markerStart+m.owner+" "+m.content, markerTTL)
}

// markerIn reads a record of a zone, whose name is in lower case.
func markerIn(zone string, rr dns.RR) (marker, bool) {
	txt, isText := rr.(*dns.TXT)
	if !isText || !dns.IsSubDomain(markerLabel+zone, txt.Hdr.Name) {
		return marker{}, false
	}
	rest, tagged := strings.CutPrefix(rfc2136.Text(txt), markerStart)
	owner, content, whole := strings.Cut(rest, " ")
	return marker{strings.TrimSuffix(txt.Hdr.Name, markerLabel+zone) + zone, owner, content}, tagged && whole
}
