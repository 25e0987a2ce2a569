package fakecloudflare

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// Record is a record as the API has it.
type Record struct {
	ID       string                     `json:"id"`
	Name     string                     `json:"name"`
	Type     string                     `json:"type"`
	TTL      uint32                     `json:"ttl"`
	Content  string                     `json:"content"`
	Priority *uint16                    `json:"priority,omitempty"`
	Data     map[string]json.RawMessage `json:"data,omitempty"`
	Proxied  bool                       `json:"proxied"`
	Comment  *string                    `json:"comment"`
	Tags     []string                   `json:"tags"`
	Settings Settings                   `json:"settings"`
	Meta     Meta                       `json:"meta"`
}

// Settings are a record's own.
type Settings struct {
	FlattenCNAME bool `json:"flatten_cname,omitempty"`
}

// Meta is what Cloudflare notes about a record.
type Meta struct {
	ReadOnly bool `json:"read_only,omitempty"`
}

var contentTypes = []string{"A", "AAAA", "CNAME", "MX", "NS", "OPENPGPKEY", "PTR", "TXT"}

// dataFields has the other types, with the keys of their data in the order of a zone file. A key's first character is not part of it:
// # is a number, $ a string, " a string that a zone file quotes, and . a name.
var dataFields = map[string][]string{
	"CAA":   {"#flags", "$tag", `"value`},
	"CERT":  {"#type", "#key_tag", "#algorithm", "$certificate"},
	"DS":    {"#key_tag", "#algorithm", "#digest_type", "$digest"},
	"HTTPS": {"#priority", ".target", "$value"},
	"LOC": {
		"#lat_degrees", "#lat_minutes", "#lat_seconds", "$lat_direction", "#long_degrees", "#long_minutes", "#long_seconds",
		"$long_direction", "#altitude", "#size", "#precision_horz", "#precision_vert",
	},
	"NAPTR":  {"#order", "#preference", `"flags`, `"service`, `"regex`, ".replacement"},
	"SMIMEA": {"#usage", "#selector", "#matching_type", "$certificate"},
	"SRV":    {"#priority", "#weight", "#port", ".target"},
	"SSHFP":  {"#algorithm", "#type", "$fingerprint"},
	"SVCB":   {"#priority", ".target", "$value"},
	"TLSA":   {"#usage", "#selector", "#matching_type", "$certificate"},
	"URI":    {"#weight", `"target`},
}

// normalize makes of a request what Cloudflare stores.
func (r *Record) normalize() {
	r.TTL = cmp.Or(r.TTL, 1)
	if slices.Contains([]string{"CNAME", "MX", "NS", "PTR"}, r.Type) && r.Content != "." {
		r.Content = strings.ToLower(strings.TrimSuffix(r.Content, "."))
	}
	if r.Data != nil {
		r.Content, _ = r.dataText() // RR reports the error.
	}
}

// RR is the record as Cloudflare serves it, unless it is proxied or flattened.
func (r Record) RR() (dns.RR, error) {
	text := r.Content
	switch {
	case dataFields[r.Type] != nil:
		var err error
		text, err = r.dataText()
		if err != nil {
			return nil, err
		}
	case !slices.Contains(contentTypes, r.Type):
		return nil, fmt.Errorf("there is no type %q", r.Type)
	case r.Type == "TXT" && !strings.HasPrefix(text, `"`):
		text = strconv.Quote(text)
	}
	if r.Type == "MX" || r.Type == "URI" {
		if r.Priority == nil {
			return nil, errors.New("the priority is missing")
		}
		text = fmt.Sprint(*r.Priority, " ", text)
	}
	ttl := r.TTL
	if ttl == 1 {
		ttl = 300
	}
	return dns.NewRR(fmt.Sprintf("%s. %d IN %s %s", r.Name, ttl, r.Type, text))
}

func (r Record) dataText() (string, error) {
	var words []string
	for _, field := range dataFields[r.Type] {
		raw := r.Data[field[1:]]
		var text string
		var err error
		if field[0] == '#' {
			text, err = string(raw), json.Unmarshal(raw, new(float64))
		} else {
			err = json.Unmarshal(raw, &text)
		}
		if err != nil {
			return "", fmt.Errorf("data.%s: %w", field[1:], err)
		}
		if field[0] == '"' {
			text = strconv.Quote(text)
		}
		words = append(words, text)
	}
	return strings.Join(words, " "), nil
}

// FromRR returns the API's form of a record. It takes the types whose fields the DNS library keeps as a zone file has them.
func FromRR(rr dns.RR) (Record, error) {
	h := rr.Header()
	r := Record{Name: strings.ToLower(strings.TrimSuffix(h.Name, ".")), Type: dns.Type(h.Rrtype).String(), TTL: h.Ttl}
	switch rr := rr.(type) {
	case *dns.MX:
		r.Priority, r.Content = &rr.Preference, rr.Mx
	case *dns.LOC, *dns.URI, *dns.SVCB, *dns.HTTPS:
		return Record{}, fmt.Errorf("a record of the type %s must be given in the API's form", r.Type)
	default:
		r.Content = strings.TrimPrefix(rr.String(), h.String())
	}
	for i, field := range dataFields[r.Type] {
		if i == 0 {
			r.Data = map[string]json.RawMessage{}
		}
		value := dns.Field(rr, i+1)
		if field[0] == '.' {
			value = cmp.Or(strings.TrimSuffix(value, "."), ".")
		}
		if field[0] != '#' {
			value = strconv.Quote(value)
		}
		r.Data[field[1:]] = json.RawMessage(value)
	}
	r.normalize()
	_, err := r.RR()
	return r, err
}
