package freeipa

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rdata"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// fallbackTTL is served where neither the name nor the zone has a TTL.
const fallbackTTL = 86400

// whatUnknown is a set in the attribute UnknownRecord, where a DNS update puts such types as CAA.
const whatUnknown = "of a type that FreeIPA's API does not have"

// directory is a zone's entries by their full names.
type directory map[string]*entry

// entry is one name.
type entry struct {
	ttl  uint32
	sets map[uint16][]value
	// foreign says what each set is that sets lacks.
	foreign map[uint16]string
	// locked, unless it is empty, says what every set of the name is, also one that it does not have yet.
	locked string
}

func newEntry(ttl uint32) *entry {
	return &entry{ttl: ttl, sets: map[uint16][]value{}, foreign: map[uint16]string{}}
}

// value is one record. Several values of a set can have the same data, as "www" and "www.example.net." do.
type value struct {
	stored string
	// data is in wire form.
	data string
}

func hasData(values []value, rrtype uint16, data string) bool {
	return slices.ContainsFunc(values, func(v value) bool { return rdata.Compare(rrtype, v.data, data) == 0 })
}

// readDirectory reads the result of dnsrecord_find, in which the zone's own entry is the apex.
func readDirectory(zone string, found []attributes) (directory, error) {
	apex := slices.IndexFunc(found, func(a attributes) bool { return a.has("objectclass", "idnszone") })
	// Every enrolled host may read the addresses, CNAMEs and PTRs of a zone, and the directory hides the rest without a word.
	if apex < 0 || found[apex].first("idnssoamname") == "" {
		return nil, fault.Refused("FreeIPA shows this account only a part of the zone %s: give it the permission to manage that zone", zone)
	}
	if found[apex].isDisabled() {
		return nil, errDisabled(zone)
	}
	defaultTTL, err := readTTL(found[apex].first("dnsdefaultttl"), fallbackTTL)
	if err != nil {
		return nil, fmt.Errorf("the zone %s in FreeIPA: %w", zone, err)
	}

	entries := directory{}
	for i, attrs := range found {
		label := attrs.first("idnsname")
		if i == apex {
			label = "@"
		}
		name, served := fullName(label, zone)
		if !served {
			continue
		}
		ttl, err := readTTL(attrs.first("dnsttl"), defaultTTL)
		if err != nil {
			return nil, fmt.Errorf("%s in FreeIPA: %w", name, err)
		}
		if entries[name] == nil {
			entries[name] = newEntry(ttl)
		}
		e := entries[name]
		e.read(attrs, zone)
		switch {
		case dns.IsSubDomain("_locations."+zone, name):
			e.locked = "kept by FreeIPA for a location"
		case i != apex && (dns.IsFqdn(label) || name == zone):
			e.locked = "stored under its full name, which FreeIPA's API cannot reach"
		}
	}
	for _, e := range entries {
		e.separate()
	}
	return entries, nil
}

func readTTL(text string, fallback uint32) (uint32, error) {
	if text == "" {
		return fallback, nil
	}
	ttl, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("its TTL is %.20q: set a number of seconds", text)
	}
	return uint32(ttl), nil
}

// fullName reports false for what is no name in the zone, and so is not served.
func fullName(label, zone string) (string, bool) {
	switch {
	case label == "@":
		return zone, true
	case !dns.IsFqdn(label):
		label += "." + strings.TrimPrefix(zone, ".")
	}
	name, err := dnsname.Parse(label)
	return name.String(), err == nil && dns.IsSubDomain(zone, name.String())
}

func (e *entry) read(attrs attributes, zone string) {
	for attribute, values := range attrs {
		base, option, _ := strings.Cut(attribute, ";")
		switch {
		case base == "idnstemplateattribute":
			e.locked = "made from a template"
			e.foreign[typeOf(option)] = e.locked
		case base == "unknownrecord":
			number, _ := strconv.ParseUint(strings.TrimPrefix(option, "type"), 10, 16)
			e.foreign[uint16(number)] = whatUnknown
		case base == "nsec3paramrecord", base == "nsecrecord", base == "rrsigrecord": // These belong to signing.
		case strings.HasSuffix(base, "record"):
			rrtype := typeOf(attribute)
			for _, stored := range values {
				data, ok := parseValue(rrtype, stored, zone)
				if !ok {
					e.foreign[rrtype] = "stored in a form that cannot be read"
					break
				}
				e.sets[rrtype] = append(e.sets[rrtype], value{stored: stored, data: data})
			}
		}
	}
}

// separate leaves no set in both sets and foreign.
func (e *entry) separate() {
	for rrtype := range e.sets {
		what := cmp.Or(e.locked, e.foreign[rrtype])
		if what != "" {
			e.foreign[rrtype] = what
			delete(e.sets, rrtype)
		}
	}
}

func typeOf(attribute string) uint16 {
	return dns.StringToType[strings.ToUpper(strings.TrimSuffix(attribute, "record"))]
}

func attributeOf(rrtype uint16) string { return strings.ToLower(dns.Type(rrtype).String()) + "record" }

// parseValue reads a value as BIND does: in zone-file syntax, with names relative to the zone.
func parseValue(rrtype uint16, stored, zone string) (data string, ok bool) {
	if rrtype == dns.TypeNone || strings.TrimSpace(stored) == "" || strings.ContainsAny(stored, "\r\n") {
		return "", false
	}
	parser := dns.NewZoneParser(strings.NewReader(fmt.Sprintf("@ 0 IN %s %s\n", dns.Type(rrtype), stored)), zone, "")
	rr, ok := parser.Next()
	if !ok {
		return "", false
	}
	data, err := wireData(rr)
	return data, err == nil
}

func wireData(rr dns.RR) (string, error) {
	data, err := zonefile.WireData(rr)
	if err != nil {
		return "", err
	}
	return string(data), rdata.Check(rr.Header().Rrtype, data)
}

func (d directory) listing(zone string) backend.Listing {
	var listing backend.Listing
	for _, name := range slices.Sorted(maps.Keys(d)) {
		e := d[name]
		for _, rrtype := range slices.Sorted(maps.Keys(e.sets)) {
			values := e.sets[rrtype]
			for i, v := range values {
				if !hasData(values[:i], rrtype, v.data) {
					listing.Records = append(listing.Records, record(name, rrtype, e.ttl, v.data))
				}
			}
		}
		for _, rrtype := range slices.Sorted(maps.Keys(e.foreign)) {
			listing.Foreign = append(listing.Foreign, backend.Foreign{Name: name, Type: rrtype, What: e.foreign[rrtype]})
		}
	}
	for _, v := range d[zone].sets[dns.TypeNS] {
		listing.NameServers = append(listing.NameServers, dnsname.FromWire(v.data).String())
	}
	return listing
}

// record makes what a zone transfer would give for checked data.
func record(name string, rrtype uint16, ttl uint32, data string) dns.RR {
	header := dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET, Ttl: ttl, Rdlength: uint16(len(data))}
	return zonefile.Unpack(header, []byte(data), 0)
}
