package recordset

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/miekg/dns"
	"golang.org/x/net/idna"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// fullName returns the name that a user means, with its final dot. A relative name lies in the first of the zones.
func fullName(zones []string, text string) (string, error) {
	ascii, err := asciiName(strings.TrimSpace(text))
	if err != nil {
		return "", err
	}
	return (&records.Publisher{Zones: zones}).Name(ascii)
}

// asciiName converts label by label, since IDNA refuses the * and _ of the others.
func asciiName(name string) (string, error) {
	labels := strings.Split(name, ".")
	for i, label := range labels {
		if !strings.ContainsFunc(label, func(r rune) bool { return r > unicode.MaxASCII }) {
			continue
		}
		ascii, err := idna.Lookup.ToASCII(label)
		if err != nil {
			return "", fmt.Errorf("%q is not an internationalized name: %w", name, err)
		}
		labels[i] = ascii
	}
	return strings.Join(labels, "."), nil
}

// origin returns a publisher that only reads names, and takes them as relative to the zone that holds the set.
// In a reverse zone that is never what is meant.
func (s set) origin() *records.Publisher {
	p := &records.Publisher{Zones: s.zones}
	zone, found := p.ZoneOf(s.name)
	if found && !dns.IsSubDomain("in-addr.arpa.", zone) && !dns.IsSubDomain("ip6.arpa.", zone) {
		p.Zones = slices.Concat([]string{zone}, s.zones)
	}
	return p
}

// parse returns one record for each line. A plain text stands for a TXT record in there that says the same, however that is
// cut into strings.
func (s set) parse(lines []string, there []dns.RR) ([]dns.RR, error) {
	byText := map[string]dns.RR{}
	for _, rr := range there {
		if txt, ok := rr.(*dns.TXT); ok {
			byText[rfc2136.Text(txt)] = rr
		}
	}
	origin := s.origin()
	rrs := make([]dns.RR, len(lines))
	for i, line := range lines {
		if same := byText[line]; same != nil && !strings.HasPrefix(line, `"`) {
			rrs[i] = dns.Copy(same)
			rrs[i].Header().Ttl = s.ttl
			continue
		}
		tidied, err := s.tidy(line)
		if err != nil {
			return nil, err
		}
		rrs[i], err = origin.ParseLine(s.name, s.rrtype, s.ttl, tidied)
		if err != nil {
			return nil, err
		}
	}
	if (s.rrtype == dns.TypeCNAME || s.rrtype == dns.TypeDNAME) && len(rrs) > 1 && len(records.Without(rrs, rrs[:1])) > 0 {
		return nil, fmt.Errorf("a %s has one target: keep one of the records", dns.Type(s.rrtype))
	}
	return rrs, nil
}

// tidy drops the newline that file() and a heredoc leave, and writes a target in ASCII. A plain text stays as it is.
func (s set) tidy(line string) (string, error) {
	if s.rrtype == dns.TypeTXT && !strings.HasPrefix(line, `"`) {
		return line, nil
	}
	fields := strings.Fields(line)
	if !records.EndsInName(s.rrtype) || len(fields) == 0 {
		return strings.TrimSpace(line), nil
	}
	target, err := asciiName(fields[len(fields)-1])
	fields[len(fields)-1] = target
	return strings.Join(fields, " "), err
}

// spell returns the lines for the records that are there. It keeps those of the old lines that still hold, so that a plan
// shows only what has drifted.
func (s set) spell(there []dns.RR, old []string) []string {
	meant, err := s.parse(old, there)
	if err != nil {
		meant = nil // Such a line names a zone that is gone. The server's spelling takes over.
	}
	gone := records.Without(meant, there)
	var lines []string
	for i, rr := range meant {
		if !slices.Contains(gone, rr) {
			lines = append(lines, old[i])
		}
	}
	for _, rr := range records.Without(there, meant) {
		lines = append(lines, records.Line(rr))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// sameRecords ignores order, repeats and TTLs.
func sameRecords(a, b []dns.RR) bool {
	return len(records.Without(a, b)) == 0 && len(records.Without(b, a)) == 0
}
