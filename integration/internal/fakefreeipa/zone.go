package fakefreeipa

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/miekg/dns"
)

// Entry is one name's attributes, by their names in lower case.
type Entry map[string][]string

func (e Entry) clone() Entry {
	clone := Entry{}
	for attribute, values := range e {
		clone[attribute] = slices.Clone(values)
	}
	return clone
}

// types returns the attributes that the API takes for records. An UnknownRecord is none.
func (e Entry) types() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e)), func(attribute string) bool {
		_, isType := fieldCounts[attribute]
		return !isType
	})
}

// fieldCounts has how many fields a type's value must have, or 0 for any number.
var fieldCounts = map[string]int{
	"arecord": 1, "aaaarecord": 1, "afsdbrecord": 2, "certrecord": 4, "cnamerecord": 1, "dnamerecord": 1, "dsrecord": 4, "kxrecord": 2,
	"locrecord": 0, "mxrecord": 2, "naptrrecord": 6, "nsrecord": 1, "ptrrecord": 1, "srvrecord": 4, "sshfprecord": 0, "tlsarecord": 4,
	"txtrecord": 0, "urirecord": 3,
}

// Zone is a zone's entries by their relative names. That of "@" is also the zone's own.
type Zone struct {
	Entries map[string]Entry
	Forward bool
}

// NewZone returns an active zone with one name server.
func NewZone() *Zone {
	return &Zone{Entries: map[string]Entry{"@": {
		"idnszoneactive": {"TRUE"}, "idnssoamname": {"ipa.example.net."}, "idnssoaserial": {"1"}, "nsrecord": {"ipa.example.net."},
	}}}
}

// Label is the key of a name's entry.
func Label(name, zone string) string {
	name = strings.ToLower(name)
	if name == zone {
		return "@"
	}
	return strings.TrimSuffix(name, "."+zone)
}

// Records returns the values that are records in zone-file syntax.
func (z *Zone) Records(origin string) []dns.RR {
	var rrs []dns.RR
	for label, entry := range z.Entries {
		ttl := cmp.Or(slices.Concat(entry["dnsttl"], z.Entries["@"]["dnsdefaultttl"], []string{"86400"})...)
		for _, attribute := range entry.types() {
			for _, value := range entry[attribute] {
				line := fmt.Sprintf("%s %s IN %s %s\n", label, ttl, strings.TrimSuffix(attribute, "record"), value)
				if rr, ok := dns.NewZoneParser(strings.NewReader(line), origin, "").Next(); ok {
					rrs = append(rrs, rr)
				}
			}
		}
	}
	return rrs
}

// write changes an entry wholly or not at all.
func (z *Zone) write(cmd command, label string) *failure {
	before := z.Entries[label]
	if before == nil && cmd.method != "dnsrecord_add" {
		return fail("NotFound", "%s: DNS resource record not found", label)
	}
	gains, losses := Entry(cmd.options), Entry{}
	switch cmd.method {
	case "dnsrecord_del":
		gains, losses = losses, gains
	case "dnsrecord_mod":
		gains, losses = pairs(cmd.options["addattr"]), pairs(cmd.options["delattr"])
	}
	after, failed := before.changed(cmd, gains, losses)
	if failed != nil {
		return failed
	}

	// dnsrecord_mod checks all the values of each attribute that it touches.
	checked := gains
	if cmd.method == "dnsrecord_mod" {
		checked = Entry{}
		for _, attribute := range slices.Concat(gains.types(), losses.types()) {
			checked[attribute] = after[attribute]
		}
	}
	if failed := cmp.Or(checkValues(cmd, checked), checkEntry(label, after)); failed != nil {
		return failed
	}
	switch {
	case maps.EqualFunc(before, after, slices.Equal):
		return fail("EmptyModlist", "no modifications to be performed")
	case len(after.types()) == 0 && label != "@":
		delete(z.Entries, label)
	default:
		z.Entries[label] = after
	}
	return nil
}

func pairs(options []string) Entry {
	entry := Entry{}
	for _, option := range options {
		attribute, value, _ := strings.Cut(option, "=")
		entry[attribute] = append(entry[attribute], strings.TrimSpace(value))
	}
	return entry
}

func (e Entry) changed(cmd command, gains, losses Entry) (Entry, *failure) {
	after := e.clone()
	if ttl := cmd.options["dnsttl"]; ttl != nil {
		after["dnsttl"] = ttl
	}
	for _, attribute := range gains.types() {
		for _, value := range gains[attribute] {
			if !slices.Contains(after[attribute], value) {
				after[attribute] = append(after[attribute], value)
			}
		}
	}
	for _, attribute := range losses.types() {
		if after[attribute] == nil && cmd.method == "dnsrecord_mod" {
			return nil, fail("ValidationError", "invalid '%s': No such attribute on this entry", attribute)
		}
		for _, value := range losses[attribute] {
			at := slices.Index(after[attribute], value)
			if at < 0 {
				return nil, fail("AttrValueNotFound", "%s does not contain '%s'", attribute, value)
			}
			after[attribute] = slices.Delete(after[attribute], at, at+1)
		}
		if len(after[attribute]) == 0 {
			delete(after, attribute)
		}
	}
	return after, nil
}

func checkValues(cmd command, values Entry) *failure {
	for _, attribute := range values.types() {
		for _, value := range values[attribute] {
			_, err := dns.NewRR("name. 0 IN " + strings.TrimSuffix(attribute, "record") + " " + value)
			switch count := fieldCounts[attribute]; {
			case count > 0 && (len(strings.Fields(value)) != count || err != nil):
				return fail("ValidationError", "invalid '%s': format must be specified in %d parts", attribute, count)
			case strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII }):
				return fail("InvalidSyntax", "%s: value #0 invalid per syntax: Invalid syntax.", attribute)
			case attribute == "nsrecord" && !cmd.flag("force"): // No name resolves here.
				return fail("NotFound", "Nameserver '%s' does not have a corresponding A/AAAA record", value)
			}
		}
	}
	return nil
}

func checkEntry(label string, e Entry) *failure {
	besideNS := slices.DeleteFunc(e.types(), func(attribute string) bool {
		return slices.Contains([]string{"arecord", "aaaarecord", "dsrecord", "nsrecord"}, attribute)
	})
	switch {
	case len(e["cnamerecord"]) > 1, len(e["dnamerecord"]) > 1:
		return fail("ValidationError", "only one CNAME or DNAME record is allowed per name")
	case e["cnamerecord"] != nil && len(e.types()) > 1:
		return fail("ValidationError", "invalid 'cnamerecord': CNAME record is not allowed to coexist with any other record")
	case e["dsrecord"] != nil && (e["nsrecord"] == nil || label == "@"):
		return fail("ValidationError", "invalid 'dsrecord': DS record requires to coexist with an NS record, below the apex")
	case e["nsrecord"] != nil && label != "@" && len(besideNS) > 0:
		return fail("ValidationError", "invalid 'nsrecord': NS record is not allowed to coexist with %s", besideNS[0])
	}
	return nil
}
