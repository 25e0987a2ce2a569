package differential_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

// The name space is small, so that records often meet.
var (
	owners = []string{
		"@", "a", "a", "b", "b", "c", "*", "a.a", "b.a", "*.a", "a.b", "*.b", "a.a.a", "*.a.a", "a.b.c", "a.*", "a-*.c", `a\.b`,
	}
	labels    = []string{"a", "a", "b", "b", "c", "*", "q"}
	outsiders = []string{"example.org.", "x" + origin, `a\.` + origin, "mobile.example.net."}
	ttls      = []uint32{60, 60, 60, 60, 300, 0, 1<<31 - 1, 1 << 31, 1<<32 - 1}

	// longName leaves a DNAME room for one short label.
	longName = strings.Repeat(strings.Repeat("x", 62)+".", 4)
	longText = `"` + strings.Repeat("k", 255) + `" `
)

// values are records without their owner. ? stands for a random name, and a type that is listed often comes often.
var values = []string{
	"A 192.0.2.1", "A 192.0.2.2", "A 65.0.0.1", "A 97.0.0.1", "AAAA 2001:db8::1", "AAAA ::ffff:192.0.2.1",
	"CNAME ?", "CNAME ?", "CNAME ?", "CNAME ?", "CNAME ?", "CNAME ?", "DNAME ?", "DNAME ?",
	"NS ?", "NS ?", "NS ?", "DS 1 13 2 " + strings.Repeat("ab", 32), "DS 2 13 1 " + strings.Repeat("cd", 20),
	"TXT ab", "TXT AB", "TXT a b", `TXT ""`, `TXT "\000\"\255"`, "TXT " + strings.Repeat(longText, 3),
	"MX 10 ?", "PTR ?", "SRV 1 2 3 ?", `NAPTR 1 2 "u" "sip" "" ?`, "HTTPS 1 ? alpn=h2", `CAA 0 issue "ca.test"`,
	"KEY 512 3 13 " + strings.Repeat("AAAA", 21) + "AA==", "DHCID AAIBY2/AuCccgoJbsaxcQc9TUapptP69lOjxfNuVAA2kjEA=",
	`TYPE65280 \# 0`, `TYPE65280 \# 3 016100`, `TYPE65280 \# 3 014100`, `TYPE1234 \# 2 c00c`,
}

// generator makes random messages. It draws on the zone, so that prerequisites hold and deletions hit.
type generator struct {
	*rand.Rand
	t    require.TestingT
	zone []dns.RR
	// kinds names the prerequisites and changes of the last update.
	kinds []string
}

func pick[T any](g *generator, list []T) T { return list[g.IntN(len(list))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func absolute(name string) string {
	switch {
	case name == "@":
		return origin
	case dns.IsFqdn(name):
		return name
	}
	return name + "." + origin
}

// parse reads a line of a zone file. The TTL is 60 unless the line gives one.
func parse(t require.TestingT, line string) dns.RR {
	rr, err := dns.NewRR("$ORIGIN " + origin + "\n$TTL 60\n" + line)
	require.NoError(t, err, line)
	return rr
}

func (g *generator) spell(name string) string {
	switch g.IntN(12) {
	case 0:
		return strings.ToUpper(name)
	case 1:
		return strings.ToUpper(name[:1]) + name[1:]
	}
	return strings.ToLower(name)
}

// name is a name in the zone, which may be one that never has a record.
func (g *generator) name() string {
	name := absolute(pick(g, owners))
	for g.oneIn(3) && len(name) < 60 {
		name = pick(g, labels) + "." + name
	}
	return name
}

func (g *generator) target() string {
	if g.oneIn(8) {
		return pick(g, []string{"example.org.", longName, "."})
	}
	return g.name()
}

func (g *generator) fresh() dns.RR {
	rr := parse(g.t, pick(g, owners)+" "+strings.Replace(pick(g, values), "?", g.target(), 1))
	rr.Header().Ttl = pick(g, ttls)
	return rr
}

// record is a new record or, with the given chance in ten, one that the zone has.
func (g *generator) record(chance int) dns.RR {
	rr := g.fresh()
	if g.IntN(10) < chance {
		rr = pick(g, g.zone)
	}
	return respell(rr, g.spell)
}

func (g *generator) update() *dns.Msg {
	m := new(dns.Msg).SetUpdate(g.spell(origin))
	m.Compress, g.kinds = g.oneIn(2), nil
	for g.oneIn(3) {
		g.kinds = append(g.kinds, g.prerequisite(m))
	}
	for range g.IntN(6) {
		g.kinds = append(g.kinds, g.change(m))
	}
	for g.oneIn(12) {
		g.spoil(m)
	}
	return m
}

func (g *generator) prerequisite(m *dns.Msg) string {
	switch g.IntN(5) {
	case 0:
		m.NameUsed([]dns.RR{g.record(5)})
		return "name in use"
	case 1:
		m.NameNotUsed([]dns.RR{g.record(0)})
		return "name not in use"
	case 2:
		m.RRsetUsed([]dns.RR{g.record(8)})
		return "set exists"
	case 3:
		m.RRsetNotUsed([]dns.RR{g.record(2)})
		return "set does not exist"
	}
	first := g.record(9)
	set := []dns.RR{first}
	for _, rr := range g.zone {
		same := rr.Header().Rrtype == first.Header().Rrtype && strings.EqualFold(rr.Header().Name, first.Header().Name)
		if wanted := same && !dns.IsDuplicate(rr, first); same && wanted != g.oneIn(8) { // at times one too few or too many
			set = append(set, respell(rr, g.spell))
		}
	}
	m.Used(set)
	return "set has values"
}

// change leaves the apex NS set alone, which only BIND lets a client change.
func (g *generator) change(m *dns.Msg) string {
	record := func(chance int) []dns.RR {
		for {
			if rr := g.record(chance); rr.Header().Rrtype != dns.TypeNS || !strings.EqualFold(rr.Header().Name, origin) {
				return []dns.RR{rr}
			}
		}
	}
	switch n := g.IntN(20); {
	case n < 2:
		m.RemoveName(record(5))
		return "delete name"
	case n < 4:
		m.RemoveRRset(record(7))
		return "delete set"
	case n < 7:
		m.Remove(record(7))
		return "delete record"
	case n == 19 && g.oneIn(2):
		m.Insert(g.delegation())
	case n < 9:
		rrs := record(9)
		if g.oneIn(3) {
			m.RemoveRRset(rrs)
		}
		if g.oneIn(3) {
			rrs[0].Header().Ttl = pick(g, ttls)
		}
		m.Insert(rrs)
	default:
		m.Insert(record(0))
	}
	return "add"
}

// delegation is an NS record with an address for its server, and a DS.
func (g *generator) delegation() []dns.RR {
	child, server := absolute(pick(g, owners[1:])), absolute(pick(g, owners[1:]))
	if g.oneIn(2) {
		server = "a." + child
	}
	return []dns.RR{parse(g.t, child+" NS "+server), parse(g.t, server+" A 192.0.2.53"), parse(g.t, child+" DS 3 13 9 ab")}
}

// spoil puts a record that is outside the zone or has a wrong field anywhere in the message.
func (g *generator) spoil(m *dns.Msg) {
	rr := &dns.RFC3597{Hdr: dns.RR_Header{Name: g.name(), Rrtype: dns.TypeA, Class: dns.ClassINET}, Rdata: "c0000201"}
	for again := true; again; again = g.oneIn(2) {
		switch g.IntN(5) {
		case 0:
			rr.Hdr.Name = pick(g, outsiders)
		case 1:
			rr.Hdr.Class = pick(g, []uint16{dns.ClassANY, dns.ClassNONE, dns.ClassHESIOD})
		case 2:
			rr.Hdr.Ttl = 1
		case 3:
			rr.Hdr.Rrtype = pick(g, []uint16{dns.TypeANY, dns.TypeAXFR, dns.TypeMAILB, 200, 0, dns.TypeMX, dns.TypeTXT})
		case 4:
			rr.Rdata = pick(g, []string{"", "", "c00002", "c000020100"})
		}
	}
	section := pick(g, []*[]dns.RR{&m.Answer, &m.Ns})
	*section = slices.Insert(*section, g.IntN(len(*section)+1), dns.RR(rr))
}

func (g *generator) question() (name string, qtype uint16) {
	h := pick(g, g.zone).Header()
	name, qtype = h.Name, h.Rrtype
	if !g.oneIn(3) {
		name = g.name()
	}
	if g.oneIn(2) {
		qtype = pick(g, []uint16{
			dns.TypeA, dns.TypeTXT, dns.TypeNS, dns.TypeDS, dns.TypeCNAME, dns.TypeDNAME, dns.TypeSOA, dns.TypeANY,
			dns.TypeKEY, dns.TypeNSEC, dns.TypeRRSIG, dns.TypeSIG,
		})
	}
	return g.spell(name), qtype
}

func show(m *dns.Msg) string {
	var b strings.Builder
	for i, rr := range slices.Concat(m.Answer, m.Ns) {
		section := "update"
		if i < len(m.Answer) {
			section = "prereq"
		}
		fmt.Fprintf(&b, "  %s %s\n", section, shorten.Replace(rr.String()))
	}
	return b.String()
}
