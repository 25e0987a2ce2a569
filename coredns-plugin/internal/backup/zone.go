package backup

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// A zone file has no field for a lease or for the mark of a derived record, so a backup keeps them in a comment.
const (
	notePrefix  = "tenantzone:"
	noteExpires = "expires="
	noteDerived = "derived"
)

// endMark is the last line of a zone's file. Without it, a file that was cut at the end of a line would look whole.
const endMark = "; end of zone"

var endMarkPattern = regexp.MustCompile(`;(?im:[ \t]*end of zone[ \t]*$)`)

// commonTypes are written as text. All others are written as bytes (RFC 3597 §5), which every version of BIND reads.
var commonTypes = []uint16{
	dns.TypeA, dns.TypeAAAA, dns.TypeNS, dns.TypeSOA, dns.TypeCNAME, dns.TypeDNAME, dns.TypePTR, dns.TypeMX, dns.TypeTXT,
	dns.TypeSRV, dns.TypeCAA, dns.TypeSSHFP, dns.TypeTLSA, dns.TypeDS, dns.TypeDHCID, dns.TypeHINFO, dns.TypeSPF,
}

// derivedTypes are those of automatic PTRs and DS records, and of what the server keeps in a site zone.
var derivedTypes = []uint16{dns.TypePTR, dns.TypeNS, dns.TypeDS, dns.TypeCNAME, dns.TypeA, dns.TypeAAAA}

// WriteZone returns a zone's file: ASCII, with a line for each record and every name in full.
func WriteZone(z *zone.Zone) []byte {
	text := fmt.Appendf(nil, "$ORIGIN %s\n", z.Apex())
	text = appendSet(text, z.Apex(), z.Set(z.Apex(), dns.TypeSOA))
	text = appendSet(text, z.Apex(), z.Set(z.Apex(), dns.TypeNS))
	for name, node := range z.Nodes() {
		for set := range node.Sets() {
			text = appendSet(text, name, set)
		}
	}
	return append(text, endMark+"\n"...)
}

func appendSet(text []byte, name dnsname.Name, set zone.Set) []byte {
	owner := zonefile.EscapeOwner(name.String())
	for record := range set.Records() {
		text = fmt.Appendf(text, "%s\t%d\tIN\t%s%s\n", owner, set.TTL, typeAndData(set.Type, record.Data), formatNote(record))
	}
	return text
}

func typeAndData(rrtype uint16, data string) string {
	if slices.Contains(commonTypes, rrtype) {
		if text, ok := zonefile.ExactText(rrtype, data); ok {
			return dns.Type(rrtype).String() + "\t" + text
		}
	}
	return fmt.Sprintf("TYPE%d\t%s", rrtype, zonefile.GenericText(data))
}

func formatNote(record zone.Record) string {
	note := ""
	if record.Expires != 0 {
		note += " " + noteExpires + time.Unix(record.Expires, 0).UTC().Format(time.RFC3339)
	}
	if record.Derived {
		note += " " + noteDerived
	}
	if note == "" {
		return ""
	}
	return " ; " + notePrefix + note
}

// ReadZone returns the zone that a file holds, provided that updates could have made it. Of the SOA and the apex NS set
// it keeps only the serial, because the rest comes from the pool. text is as textfile.Decode returns it.
func ReadZone(text string, apex dnsname.Name) (*zone.Zone, error) {
	empty := zone.New(apex, zone.HeadSpec{}.Head(0))
	b := zoneBuilder{empty: empty, edit: empty.Edit(), sizes: map[dnsname.Name]int{}}
	if err := zonefile.ReadBackup(text, apex.String(), b.add); err != nil {
		return nil, err
	}
	if !endMarkPattern.MatchString(text) {
		return nil, fmt.Errorf("the line %q is missing, so the file may be cut short: add it if the file is whole", endMark)
	}
	if b.soa == "" {
		return nil, fmt.Errorf("there is no SOA record for %s: add it, or take the file of that zone", apex)
	}
	serial := zone.Head(b.soa).Serial() // A head ends with the SOA's data, so both have the serial in the same place.
	records := zone.New(apex, empty.Head().WithSerial(serial)).Build()
	for name, node := range b.edit.Finish().After.Nodes() {
		if node.Set(dns.TypeDS).Exists() && !node.Set(dns.TypeNS).Exists() {
			return nil, fmt.Errorf("%s has a DS record and no delegation: add its NS records, or remove it", name)
		}
		records.Put(name[len(apex):], node)
	}
	return records.Zone(), nil
}

// zoneBuilder collects a file's records in an edit of an empty zone.
type zoneBuilder struct {
	empty *zone.Zone
	edit  *zone.Edit
	sizes map[dnsname.Name]int // the bytes that each name's records take in a message
	soa   string
}

func (b *zoneBuilder) add(entry zonefile.Entry) error {
	owner, err := dnsname.Parse(entry.Name)
	if err != nil {
		return err
	}
	if entry.TTL == zonefile.NoTTL {
		return errors.New("the record has no TTL: give it one, or put $TTL above it")
	}
	if b.empty.InHead(owner, entry.Type) {
		if entry.Type == dns.TypeSOA {
			b.soa = entry.Data
		}
		return nil
	}
	record, err := parseNotes(entry.Comments)
	if err != nil {
		return err
	}
	if record.Derived && !slices.Contains(derivedTypes, entry.Type) {
		return fmt.Errorf("the server derives no %s record: remove the comment", dns.Type(entry.Type))
	}
	// Turning auto_ptr on may take a name over the limit, so derived records do not count.
	if !record.Derived {
		b.sizes[owner] += 12 + len(entry.Data)
	}
	if b.sizes[owner] > update.MaxNameBytes {
		return fmt.Errorf("%s has over %d bytes of records: spread them over more names", owner, update.MaxNameBytes)
	}
	rr := zone.RR{Owner: owner, Type: entry.Type, TTL: entry.TTL, Data: entry.Data}
	if err := update.Insert(b.edit, b.empty.Apex(), rr, record.Expires); err != nil {
		return err
	}
	if record.Derived {
		record.Data = rr.Data
		b.edit.At(owner).Put(rr.Type, rr.TTL, record)
	}
	return nil
}

// parseNotes returns a record with the lease and the mark that its comments give. It ignores all other comments.
func parseNotes(comments []string) (record zone.Record, err error) {
	for _, comment := range comments {
		comment, _, _ = strings.Cut(comment, ";")
		notes, ours := strings.CutPrefix(strings.ToLower(comment), notePrefix)
		if !ours {
			continue
		}
		for word := range strings.FieldsSeq(notes) {
			text, isLease := strings.CutPrefix(word, noteExpires)
			end, err := time.Parse(time.RFC3339, strings.ToUpper(text))
			switch {
			case word == noteDerived:
				record.Derived = true
			case isLease && err == nil && end.Unix() > 0 && end.UTC().Year() <= 9999:
				record.Expires = end.Unix()
			default:
				return record, fmt.Errorf("%.80q after %s is neither %s nor a lease such as %s2030-01-31T12:00:00Z: "+
					"put a remark after another semicolon", word, notePrefix, noteDerived, noteExpires)
			}
		}
	}
	return record, nil
}
