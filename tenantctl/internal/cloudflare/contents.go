package cloudflare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// contents is a zone as it was read.
type contents struct {
	zone zone
	apex dnsname.Name
	// sets has the records that could be decoded, also those of foreign sets.
	sets map[setKey][]stored
	// foreign says what each set is that must be left alone.
	foreign map[setKey]string
}

type setKey struct {
	name   dnsname.Name
	rrtype uint16
}

func (k setKey) compare(other setKey) int {
	return cmp.Or(cmp.Compare(k.name, other.name), cmp.Compare(k.rrtype, other.rrtype))
}

func (k setKey) String() string { return fmt.Sprintf("%s %s", k.name, dns.Type(k.rrtype)) }

// stored is a record of the zone, with its data in wire form.
type stored struct {
	record
	data string
}

func newContents(z zone, apex dnsname.Name, records []record) (*contents, error) {
	c := &contents{zone: z, apex: apex, sets: map[setKey][]stored{}, foreign: map[setKey]string{}}
	for _, r := range records {
		name, err := dnsname.Parse(r.Name)
		if err != nil || !name.Within(apex) {
			return nil, fmt.Errorf("the listing of %s from Cloudflare has the record %.300q, which is no name in that zone", apex, r.Name)
		}
		c.add(setKey{name, dns.StringToType[r.Type]}, r)
	}
	return c, nil
}

func (c *contents) add(key setKey, r record) {
	if zonefile.Signing(key.rrtype) {
		return
	}
	data, err := r.decode()
	if err == nil {
		c.sets[key] = append(c.sets[key], stored{r, data})
	}
	switch {
	case r.isProxied():
		c.foreign[key] = "proxied"
		c.reserveOtherFamily(key)
	case r.Meta != meta{}:
		c.foreign[key] = "managed by Cloudflare"
	case key.rrtype == dns.TypeCNAME && (r.Settings.FlattenCNAME || key.name == c.apex):
		c.foreign[key] = "a flattened CNAME"
	case err != nil:
		c.foreign[key] = "in a form that tenantctl cannot read"
	}
}

// reserveOtherFamily makes the AAAA set beside a proxied A foreign, and the reverse, even if it is empty. Cloudflare proxies all
// the addresses of a name if it proxies one.
func (c *contents) reserveOtherFamily(key setKey) {
	switch key.rrtype {
	case dns.TypeA:
		key.rrtype = dns.TypeAAAA
	case dns.TypeAAAA:
		key.rrtype = dns.TypeA
	}
	c.foreign[key] = cmp.Or(c.foreign[key], "at a proxied name")
}

func (c *contents) listing() backend.Listing {
	var listing backend.Listing
	for _, key := range slices.SortedFunc(maps.Keys(c.sets), setKey.compare) {
		if c.foreign[key] == "" {
			listing.Records = append(listing.Records, c.records(key)...)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(c.foreign), setKey.compare) {
		listing.Foreign = append(listing.Foreign, backend.Foreign{Name: key.name.String(), Type: key.rrtype, What: c.foreign[key]})
	}
	servers := c.zone.VanityNameServers
	if len(servers) == 0 {
		servers = c.zone.NameServers
	}
	for _, server := range servers {
		name, err := dnsname.Parse(server)
		if err == nil {
			listing.NameServers = append(listing.NameServers, name.String())
		}
	}
	return listing
}

// records returns a set as resolvers take it: with the lowest of its TTLs (RFC 2181 §5.2), and each value once. A text can be
// stored twice, with quotes and without.
func (c *contents) records(key setKey) []dns.RR {
	lowest := slices.MinFunc(c.sets[key], func(a, b stored) int { return cmp.Compare(a.seconds(), b.seconds()) })
	header := dns.RR_Header{Name: key.name.String(), Rrtype: key.rrtype, Class: dns.ClassINET, Ttl: lowest.seconds()}
	var rrs []dns.RR
	var seen []string
	for _, r := range c.sets[key] {
		if !key.has(seen, r.data) {
			seen = append(seen, r.data)
			header.Rdlength = uint16(len(r.data))
			rrs = append(rrs, zonefile.Unpack(header, []byte(r.data), 0))
		}
	}
	return rrs
}

// has reports whether data is among the values of a set with this key.
func (k setKey) has(values []string, data string) bool {
	return slices.ContainsFunc(values, func(value string) bool { return rdata.Compare(k.rrtype, value, data) == 0 })
}

// differs reports whether a record of a plain set is no longer what was read under its ID. A reply with only the ID says nothing.
func (c *contents) differs(r record) bool {
	if r.Type == "" {
		return false
	}
	name, errName := dnsname.Parse(r.Name)
	data, errData := r.decode()
	if errName != nil || errData != nil || r.isProxied() || r.Settings.FlattenCNAME {
		return true
	}
	key := setKey{name, dns.StringToType[r.Type]}
	return !slices.ContainsFunc(c.sets[key], func(read stored) bool { return read.ID == r.ID && key.has([]string{read.data}, data) })
}
