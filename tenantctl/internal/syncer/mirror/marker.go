package mirror

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// A marker is a TXT record that says who made one record. It stands at FINGERPRINT._tenantctl.ZONE, where ZONE is the source.
// So no CNAME or delegation is in its way, its name is as short for a long name, and a wildcard loses only _tenantctl.
const (
	markerLabel = "_tenantctl"
	markerTag   = "tenantctl-mirror=1"
	markerTTL   = 3600
	// markerRoom is what a marker's name adds to the zone's.
	markerRoom = len("0123456789abcdef0123." + markerLabel + ".")
)

var (
	fingerprintForm = regexp.MustCompile(`^[0-9a-f]{20}$`)
	markerForm      = regexp.MustCompile(`^` + markerTag + ` owner=([a-z0-9._-]+) ([A-Z0-9-]+) (\S+)$`)
	// plainName has no character that needs an escape, which a service might read as another name.
	plainName = regexp.MustCompile(`^(\*\.)?([a-z0-9_/-]+\.)+$`)
)

type marker struct {
	owner string
	// These are of the record.
	name, typeName, fingerprint string
}

func markerFor(owner string, rr dns.RR) marker {
	h := rr.Header()
	return marker{owner: owner, name: h.Name, typeName: dns.Type(h.Rrtype).String(), fingerprint: records.Fingerprint(rr)}
}

func (m marker) record(zone string) dns.RR {
	text := fmt.Sprintf("%s owner=%s %s %s", markerTag, m.owner, m.typeName, m.name)
	return records.TXT(m.fingerprint+"."+markerLabel+"."+zone, text, markerTTL)
}

// markerIn reads a record whose name is in lower case. No marker can claim a name outside the zone.
func markerIn(zone string, rr dns.RR) (marker, bool) {
	txt, isText := rr.(*dns.TXT)
	fingerprint, isBelow := strings.CutSuffix(rr.Header().Name, "."+markerLabel+"."+zone)
	if !isText || !isBelow || !fingerprintForm.MatchString(fingerprint) {
		return marker{}, false
	}
	fields := markerForm.FindStringSubmatch(rfc2136.Text(txt))
	if fields == nil || !plainName.MatchString(fields[3]) || !dns.IsSubDomain(zone, fields[3]) {
		return marker{}, false
	}
	return marker{owner: fields[1], typeName: fields[2], name: fields[3], fingerprint: fingerprint}, true
}

var anyMarker = regexp.MustCompile(`^tenantctl-(sync|mirror)=`)

// looksLikeMarker reports a record that one of the reconcilers could take for its marker.
func looksLikeMarker(rr dns.RR) bool {
	txt, isText := rr.(*dns.TXT)
	return isText && anyMarker.MatchString(rfc2136.Text(txt))
}

// isReserved reports a name at which markers stand: this mirror's, a child zone's, or those of `sync delegations`.
func isReserved(name string) bool { return strings.Contains("."+name, "."+markerLabel+".") }
