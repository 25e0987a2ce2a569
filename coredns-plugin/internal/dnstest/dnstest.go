// Package dnstest writes messages and zones as text, for tests.
package dnstest

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// Origin is the name of the zone that Zone makes.
const Origin = "z.test."

// Spec is the head of that zone.
var Spec = zone.HeadSpec{
	Nameservers: []dnsname.Name{dnsname.MustParse("ns.test")}, Primary: dnsname.MustParse("ns.test"),
	Hostmaster: dnsname.MustParse("admin.test"), TTL: 300, NegativeTTL: 10, Refresh: 1, Retry: 2, Expire: 3,
}

// Name reads a name relative to Origin.
func Name(text string) dnsname.Name { return dnsname.MustParse(absolute(text, Origin)) }

func absolute(text, origin string) string {
	switch {
	case text == "@":
		return origin
	case dns.IsFqdn(text):
		return text
	}
	return text + "." + origin
}

func parseRR(t testing.TB, origin, text string) dns.RR {
	t.Helper()
	rr, err := dns.NewRR("$ORIGIN " + origin + "\n$TTL 60\n" + text)
	require.NoError(t, err)
	return rr
}

// lastID keeps updates apart. Under a test's fixed clock, two alike that drew the same random ID would be a replay.
var lastID atomic.Uint32

// Update builds an update from lines as nsupdate reads them, such as "add www A 192.0.2.1", "del www" or
// "nxrrset www A". Names are relative to origin, and the TTL is 60 unless a line gives one.
func Update(t testing.TB, origin string, lines ...string) *dns.Msg {
	t.Helper()
	m := new(dns.Msg).SetUpdate(origin)
	m.Id, m.Compress = uint16(lastID.Add(1)), true
	for _, line := range lines {
		verb, rest, _ := strings.Cut(line, " ")
		words := strings.Fields(rest)
		rr := dns.RR(&dns.ANY{Hdr: dns.RR_Header{Name: absolute(words[0], origin)}})
		if len(words) == 2 {
			rr.Header().Rrtype = dns.StringToType[words[1]]
		} else if len(words) > 2 {
			rr = parseRR(t, origin, rest)
		}
		put := map[string]func([]dns.RR){
			"add 3": m.Insert, "del 3": m.Remove, "del 2": m.RemoveRRset, "del 1": m.RemoveName,
			"yxrrset 3": m.Used, "yxrrset 2": m.RRsetUsed, "nxrrset 2": m.RRsetNotUsed,
			"yxdomain 1": m.NameUsed, "nxdomain 1": m.NameNotUsed,
		}[fmt.Sprint(verb, " ", min(len(words), 3))]
		require.NotNil(t, put, line)
		put([]dns.RR{rr})
	}
	return m
}

// Pack returns the message as a client sends it.
func Pack(t testing.TB, m *dns.Msg) []byte {
	t.Helper()
	raw, err := m.Pack()
	require.NoError(t, err)
	return raw
}

// Parse indexes a packed message.
func Parse(t testing.TB, raw []byte) *wire.Message {
	t.Helper()
	m, err := wire.Parse(raw)
	require.NoError(t, err)
	return m
}

// Put returns the result of adding zone-file lines to z, with none of the rules of an update.
func Put(t testing.TB, z *zone.Zone, lines ...string) zone.Result {
	t.Helper()
	edit := z.Edit()
	for _, line := range lines {
		m := Parse(t, Pack(t, Update(t, z.Apex().String(), "add "+line)))
		r := m.Authority[0]
		data, err := rdata.Read(r.Type, m.Raw[:r.End], r.Data)
		require.NoError(t, err)
		edit.At(r.Owner).Put(r.Type, r.TTL, zone.Record{Data: data})
	}
	return edit.Finish()
}

// Zone returns Origin with these records.
func Zone(t testing.TB, lines ...string) *zone.Zone {
	t.Helper()
	return Put(t, zone.New(Name("@"), Spec.Head(1)), lines...).After
}

// Lines writes sets as "owner ttl type data", with names relative to Origin.
func Lines(entries ...zone.Entry) (lines []string) {
	for _, e := range entries {
		for r := range e.Set.Records() {
			line := fmt.Sprintf("%s %d %s %s", e.Owner, e.Set.TTL, dns.Type(e.Set.Type), rdata.Text(e.Set.Type, r.Data))
			lines = append(lines, strings.NewReplacer("."+Origin, "", Origin, "@").Replace(line))
		}
	}
	return lines
}

// Dump writes the tenant's records as Lines does.
func Dump(z *zone.Zone) (lines []string) {
	for name, node := range z.Nodes() {
		for set := range node.Sets() {
			lines = append(lines, Lines(zone.Entry{Owner: name, Set: set})...)
		}
	}
	return lines
}
