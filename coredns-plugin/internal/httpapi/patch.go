package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

const maxBodyBytes = 1 << 20

// changeJSON is one set of a PATCH. Clients send further fields, which PowerDNS ignores too.
type changeJSON struct {
	Name       string       `json:"name"`
	Type       string       `json:"type"`
	ChangeType string       `json:"changetype"`
	TTL        json.Number  `json:"ttl"`     // Perl clients may send it in quotes.
	Records    []recordJSON `json:"records"` // nil if it is left out, which is not the same as empty
	Comments   []struct{}   `json:"comments"`
}

func patchZone(c *caller, w http.ResponseWriter, r *http.Request) *apiError {
	t, fault := c.target(r)
	if fault != nil {
		return fault
	}
	tooLarge := &apiError{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over %d bytes: send several requests", maxBodyBytes)}
	if r.ContentLength > maxBodyBytes {
		return tooLarge
	}
	// A body need not state its length, so it is found to be large by reading it.
	body, err := io.ReadAll(io.LimitReader(r.Body, largeBytes+1))
	if len(body) > largeBytes {
		release, refused := c.core.Reads.Begin(&c.key.Account().Usage, c.key.OfPool())
		if refused != nil {
			return errorFor(refused)
		}
		defer release()
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), io.LimitReader(r.Body, maxBodyBytes-largeBytes)))
	}
	switch {
	case len(body) > maxBodyBytes:
		return tooLarge
	case err != nil:
		return &apiError{http.StatusBadRequest, "Bad Request: the body is cut off, or came too slowly"}
	}

	if refused := c.loginAgain(); refused != nil {
		return errorFor(refused)
	}
	sets, fault := parsePatch(body)
	if fault != nil {
		return fault
	}
	z, fault := t.placeAll(sets)
	if fault != nil {
		return fault
	}
	if refused := c.replace(z, sets...); refused != nil {
		return errorFor(refused)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// placeAll gives each set the name under which it is kept, and returns the one zone that has them all.
func (t target) placeAll(sets []recordSet) (*zoneset.Zone, *apiError) {
	first := t.zones[0]
	for i, set := range sets {
		z, stored := t.place(set.name)
		switch {
		case z == nil && t.isStandIn():
			return nil, unprocessable("%s: Name is out of zone: use an address of the tenant's own networks", set)
		case z == nil:
			return nil, unprocessable("%s: Name is out of zone: send one request for each zone", set)
		case i > 0 && z != first:
			return nil, unprocessable("%s lies in %s, and an earlier one in %s: send one request for each", set, z.Name, first.Name)
		}
		first, sets[i].name = z, stored
	}
	return first, nil
}

// String names a set as PowerDNS's errors do.
func (s recordSet) String() string {
	return fmt.Sprintf("RRset %s IN %s", s.name, rrtype.Type(s.rrtype))
}

// parsePatch returns what each set is to hold in the end. A set may be both deleted and replaced, and the later one counts.
func parsePatch(body []byte) ([]recordSet, *apiError) {
	var patch struct {
		RRsets []changeJSON `json:"rrsets"`
	}
	err := json.Unmarshal([]byte(textfile.Decode(body)), &patch)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, unprocessable("Key '%s' cannot be a JSON %s", mistyped.Field, mistyped.Value)
	}
	if err != nil {
		return nil, &apiError{http.StatusBadRequest, fmt.Sprintf("Bad Request: the body is not JSON: %.200v", err)}
	}
	if patch.RRsets == nil {
		return nil, unprocessable("No rrsets given in update request")
	}

	var sets []recordSet
	position, seen := map[string]int{}, map[string]bool{}
	for _, change := range patch.RRsets {
		change.ChangeType = strings.ToUpper(change.ChangeType)
		set, fault := change.parse()
		if fault != nil {
			return nil, fault
		}
		name := set.String()
		if seen[name+change.ChangeType] {
			return nil, unprocessable("Duplicate %s with changetype: %s", name, change.ChangeType)
		}
		seen[name+change.ChangeType] = true
		if earlier, repeated := position[name]; repeated {
			sets[earlier] = set
			continue
		}
		position[name] = len(sets)
		sets = append(sets, set)
	}
	return sets, nil
}

func (c changeJSON) parse() (set recordSet, fault *apiError) {
	switch {
	case c.Name == "":
		return set, unprocessable("Key 'name' not present or not a String")
	case !dns.IsFqdn(c.Name):
		return set, unprocessable("DNS Name '%.255s' is not canonical: end it with a dot", c.Name)
	case strings.ContainsFunc(c.Name, func(r rune) bool { return r <= ' ' || r > '~' }):
		return set, unprocessable("Name '%.255s' contains unsupported characters: leave out spaces, and use the xn-- form", c.Name)
	}
	name, err := dnsname.Parse(c.Name)
	if err != nil {
		return set, unprocessable("Unable to parse DNS Name: %.400v", err)
	}
	recordType, known := rrtype.Parse(c.Type)
	if !known {
		return set, unprocessable("RRset %s IN %.20s: unknown type given", name, c.Type)
	}
	set = recordSet{name: name, rrtype: uint16(recordType)}

	switch {
	case c.ChangeType == "DELETE":
		return set, nil
	case c.ChangeType != "REPLACE":
		return set, unprocessable("Changetype not understood: use REPLACE or DELETE")
	case len(c.Comments) > 0:
		return set, unprocessable("%s: this server keeps no comments: leave them out", set)
	case c.Records == nil:
		return set, unprocessable("No change for %s: give its records", set)
	case len(c.Records) == 0:
		return set, nil
	}
	ttl, err := strconv.ParseUint(c.TTL.String(), 10, 31) // RFC 2181 §8
	if err != nil {
		return set, unprocessable("Key 'ttl' not an Integer or not present: give %s one from 0 to 2147483647", set)
	}
	set.ttl = uint32(ttl)
	set.data, fault = parseRecords(set, c.Records)
	return set, fault
}

func parseRecords(set recordSet, records []recordJSON) (all []string, fault *apiError) {
	for _, record := range records {
		if record.Disabled {
			return nil, unprocessable("%s: this server keeps no disabled records: leave them out", set)
		}
		data, err := zonefile.Data(set.rrtype, record.Content)
		if err != nil {
			return nil, unprocessable("Record %s/%s '%.200s': %v", set.name, rrtype.Type(set.rrtype), record.Content, err)
		}
		all = append(all, data)
	}
	slices.SortFunc(all, func(a, b string) int { return rdata.Compare(set.rrtype, a, b) })
	for i := 1; i < len(all); i++ {
		if rdata.Compare(set.rrtype, all[i-1], all[i]) == 0 {
			return nil, unprocessable("Duplicate record in %s with content \"%.200s\"", set, rdata.Text(set.rrtype, all[i]))
		}
	}
	return all, nil
}
