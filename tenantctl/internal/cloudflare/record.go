package cloudflare

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/rdata"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// A record with automaticTTL is served with automaticSeconds.
const automaticTTL, automaticSeconds = 1, 300

// record is a record as the API has it. A request has only some of the fields.
type record struct {
	ID       string                     `json:"id,omitempty"`
	Name     string                     `json:"name,omitempty"`
	Type     string                     `json:"type,omitempty"`
	TTL      uint32                     `json:"ttl,omitempty"`
	Content  string                     `json:"content,omitempty"`
	Priority *uint16                    `json:"priority,omitempty"`
	Data     map[string]json.RawMessage `json:"data,omitempty"`
	Proxied  *bool                      `json:"proxied,omitempty"`
	Comment  string                     `json:"comment,omitempty"`
	Tags     []string                   `json:"tags,omitempty"`
	Settings settings                   `json:"settings,omitzero"`
	Meta     meta                       `json:"meta,omitzero"`
}

type settings struct {
	FlattenCNAME bool `json:"flatten_cname,omitempty"`
	IPv4Only     bool `json:"ipv4_only,omitempty"`
	IPv6Only     bool `json:"ipv6_only,omitempty"`
}

// meta has the marks of a record that another of Cloudflare's products keeps.
type meta struct {
	ReadOnly     bool `json:"read_only"`
	EmailRouting bool `json:"email_routing"`
	Apps         bool `json:"managed_by_apps"`
	Tunnel       bool `json:"managed_by_argo_tunnel"`
}

func (r record) identifier() string { return r.ID }

func (r record) isProxied() bool { return r.Proxied != nil && *r.Proxied }

func (r record) seconds() uint32 {
	if r.TTL == automaticTTL {
		return automaticSeconds
	}
	return r.TTL
}

// form is how the API writes a field.
type form int

const (
	number     form = iota
	host            // has no final dot
	word            // an address, a tag, hex or base64
	text            // has no quotes
	parameters      // of SVCB, as in a zone file
)

// field is a part of a record's data. Its name is a key of Data, or else one of the two below.
type field struct {
	name string
	form form
}

// These stand for the record's own Content and Priority.
const ownContent, ownPriority = "/content", "/priority"

var (
	oneHost     = []field{{ownContent, host}}
	oneWord     = []field{{ownContent, word}}
	association = []field{{"usage", number}, {"selector", number}, {"matching_type", number}, {"certificate", word}}
	service     = []field{{"priority", number}, {"target", host}, {"value", parameters}}
)

// layouts has the types that can be written, with their fields in the order of a zone file.
var layouts = map[uint16][]field{
	dns.TypeA:     oneWord,
	dns.TypeAAAA:  oneWord,
	dns.TypeCAA:   {{"flags", number}, {"tag", word}, {"value", text}},
	dns.TypeCERT:  {{"type", number}, {"key_tag", number}, {"algorithm", number}, {"certificate", word}},
	dns.TypeCNAME: oneHost,
	dns.TypeDS:    {{"key_tag", number}, {"algorithm", number}, {"digest_type", number}, {"digest", word}},
	dns.TypeHTTPS: service,
	dns.TypeLOC: {
		{"lat_degrees", number}, {"lat_minutes", number}, {"lat_seconds", number}, {"lat_direction", word},
		{"long_degrees", number}, {"long_minutes", number}, {"long_seconds", number}, {"long_direction", word},
		{"altitude", number}, {"size", number}, {"precision_horz", number}, {"precision_vert", number},
	},
	dns.TypeMX: {{ownPriority, number}, {ownContent, host}},
	dns.TypeNAPTR: {
		{"order", number}, {"preference", number}, {"flags", text}, {"service", text}, {"regex", text}, {"replacement", host},
	},
	dns.TypeNS:         oneHost,
	dns.TypeOPENPGPKEY: oneWord,
	dns.TypePTR:        oneHost,
	dns.TypeSMIMEA:     association,
	dns.TypeSRV:        {{"priority", number}, {"weight", number}, {"port", number}, {"target", host}},
	dns.TypeSSHFP:      {{"algorithm", number}, {"type", number}, {"fingerprint", word}},
	dns.TypeSVCB:       service,
	dns.TypeTLSA:       association,
	dns.TypeTXT:        nil, // See txt.go.
	dns.TypeURI:        {{ownPriority, number}, {"weight", number}, {"target", text}},
}

// errEscape is for all but TXT, where alone Cloudflare's schema says what a backslash means.
var errEscape = errors.New("it needs an escape, which only a TXT record's data can have there")

// decode returns the record's data in wire form.
func (r record) decode() (string, error) {
	rrtype := dns.StringToType[r.Type]
	layout, known := layouts[rrtype]
	if !known {
		return "", errors.New("the API has no such type")
	}
	if rrtype == dns.TypeTXT {
		return decodeTXT(r.Content)
	}
	var words []string
	for _, f := range layout {
		value, err := r.get(f)
		if err != nil {
			return "", err
		}
		if strings.Contains(value, `\`) || f.form != parameters && strings.Contains(value, `"`) {
			return "", errEscape
		}
		switch f.form {
		case host:
			value = dns.Fqdn(value)
		case text:
			value = `"` + value + `"`
		}
		words = append(words, value)
	}
	return zonefile.Data(rrtype, strings.Join(words, " "))
}

func (r record) get(f field) (string, error) {
	switch {
	case f.name == ownContent && r.Content != "":
		return r.Content, nil
	case f.name == ownPriority && r.Priority != nil:
		return strconv.Itoa(int(*r.Priority)), nil
	case f.form == parameters && r.Data[f.name] == nil:
		return "", nil
	case f.form == number:
		var value float64
		err := json.Unmarshal(r.Data[f.name], &value)
		return strconv.FormatFloat(value, 'f', -1, 64), err
	}
	var value string
	err := json.Unmarshal(r.Data[f.name], &value)
	return value, err
}

// encode returns the request that makes a record, whose data is in wire form. It fails unless that would be read back the same.
func encode(name string, rrtype uint16, ttl uint32, data string) (record, error) {
	if strings.Contains(name, `\`) {
		return record{}, errEscape
	}
	r := record{Name: withoutDot(name), Type: dns.Type(rrtype).String(), TTL: ttl}
	if canBeProxied(rrtype) {
		r.Proxied = new(false)
	}
	written, _ := zonefile.ExactText(rrtype, data) // What is not exact fails the check below.
	if rrtype == dns.TypeTXT {
		r.Content = written
	} else if strings.Contains(written, `\`) {
		return record{}, errEscape
	}
	r.setFields(layouts[rrtype], written)
	back, err := r.decode()
	if err != nil || rdata.Compare(rrtype, back, data) != 0 {
		return record{}, errors.New("the API has no form for its data")
	}
	return r, nil
}

var firstWord = regexp.MustCompile(`^("[^"]*"|\S*) *`)

// setFields cuts data as a zone file has it into fields. The last field takes the rest.
func (r *record) setFields(layout []field, rest string) {
	for i, f := range layout {
		value := rest
		if i < len(layout)-1 {
			match := firstWord.FindStringSubmatch(rest)
			value, rest = match[1], rest[len(match[0]):]
		}
		r.set(f, value)
	}
}

// set leaves it to encode's check to find a value that does not fit its field.
func (r *record) set(f field, value string) {
	switch f.form {
	case host:
		value = withoutDot(value)
	case word:
		value = strings.ReplaceAll(value, " ", "")
	case text:
		value = strings.Trim(value, `"`)
	}
	amount, _ := strconv.ParseFloat(strings.TrimSuffix(value, "m"), 64) // A LOC has metres.
	switch {
	case f.name == ownContent:
		r.Content = value
		return
	case f.name == ownPriority:
		r.Priority = new(uint16(amount))
		return
	case r.Data == nil:
		r.Data = map[string]json.RawMessage{}
	}
	if f.form == number {
		r.Data[f.name], _ = json.Marshal(amount)
	} else {
		r.Data[f.name], _ = json.Marshal(value)
	}
}

func withoutDot(name string) string {
	if name == "." {
		return name
	}
	return strings.TrimSuffix(name, ".")
}

func canBeProxied(rrtype uint16) bool {
	return rrtype == dns.TypeA || rrtype == dns.TypeAAAA || rrtype == dns.TypeCNAME
}

// wireData returns the data of each record in wire form.
func wireData(rrs []dns.RR) ([]string, error) {
	var all []string
	for _, rr := range rrs {
		data, err := zonefile.WireData(rr)
		if err != nil {
			return nil, fmt.Errorf("its data is not valid: %w", err)
		}
		all = append(all, string(data))
	}
	return all, nil
}
