package zone_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

func TestAnswersFollowTheRFCs(t *testing.T) {
	long := strings.Repeat(strings.Repeat("x", 59)+".", 4)
	z := dnstest.Zone(t,
		"www A 192.0.2.1", "www TXT a", "alias CNAME www", "away CNAME elsewhere.example.", "dangling CNAME nope",
		"loop1 CNAME loop2", "loop2 CNAME loop1", "a.b.ent A 192.0.2.2", "*.w A 192.0.2.3", "own.w TXT b", "x.ent.w TXT c",
		"*.c CNAME www", "x.*.e TXT d", "sub NS ns.sub", "sub NS ns.example.", "sub DS 1 8 9 ab", "ns.sub A 192.0.2.4",
		"into CNAME x.sub", "d DNAME ent", "hidden.d A 192.0.2.5", "long DNAME "+long,
		"far NS www", "far NS ns.sub", "far NS hidden.d", "far KEY 49152 3 13")
	const soa = "@ 10 SOA ns.test. admin.test. 2 1 2 3 10"
	const referral = "sub 60 NS ns.sub; sub 60 NS ns.example. | ns.sub 60 A 192.0.2.4"
	for question, want := range map[string]string{
		"WWW A":       "NOERROR aa: www 60 A 192.0.2.1 |  | ",
		"www AAAA":    "NOERROR aa:  | " + soa + " | ",
		"www ANY":     "NOERROR aa: www 60 A 192.0.2.1 |  | ",
		"nope A":      "NXDOMAIN aa:  | " + soa + " | ",
		"@ NS":        "NOERROR aa: @ 300 NS ns.test. |  | ",
		"@ ANY":       "NOERROR aa: @ 300 SOA ns.test. admin.test. 2 1 2 3 10 |  | ",
		"alias A":     "NOERROR aa: alias 60 CNAME www; www 60 A 192.0.2.1 |  | ",
		"alias CNAME": "NOERROR aa: alias 60 CNAME www |  | ",
		"alias MX":    "NOERROR aa: alias 60 CNAME www | " + soa + " | ",
		"away A":      "NOERROR aa: away 60 CNAME elsewhere.example. |  | ",
		"dangling A":  "NXDOMAIN aa: dangling 60 CNAME nope | " + soa + " | ",
		"loop1 A":     "SERVFAIL aa: loop1 60 CNAME loop2; loop2 60 CNAME loop1 |  | ",
		"nope SOA":    "NXDOMAIN aa:  | @ 0 SOA ns.test. admin.test. 2 1 2 3 10 | ",
		"alias KEY":   "NOERROR aa:  | " + soa + " | ",
		"alias RRSIG": "NOERROR aa:  | " + soa + " | ",
		"sub KEY":     "NOERROR:  | " + referral,
		"far KEY":     "NOERROR aa: far 60 KEY 49152 3 13  |  | ",
		"far A": "NOERROR:  | far 60 NS ns.sub; far 60 NS www; far 60 NS hidden.d | " +
			"ns.sub 60 A 192.0.2.4; hidden.d 60 A 192.0.2.5",
		"b.ent A":                "NOERROR aa:  | " + soa + " | ",
		"p.q.w A":                "NOERROR aa: p.q.w 60 A 192.0.2.3 |  | ",
		"own.w A":                "NOERROR aa:  | " + soa + " | ",
		"y.ent.w A":              "NXDOMAIN aa:  | " + soa + " | ",
		"x.*.w A":                "NXDOMAIN aa:  | " + soa + " | ",
		"y.e A":                  "NOERROR aa:  | " + soa + " | ",
		"y.c A":                  "NOERROR aa: y.c 60 CNAME www; www 60 A 192.0.2.1 |  | ",
		"sub NS":                 "NOERROR:  | " + referral,
		"ns.sub A":               "NOERROR:  | " + referral,
		"sub DS":                 "NOERROR aa: sub 60 DS 1 8 9 AB |  | ",
		"into A":                 "NOERROR aa: into 60 CNAME x.sub | " + referral,
		"a.b.d A":                "NOERROR aa: d 60 DNAME ent; a.b.d 60 CNAME a.b.ent; a.b.ent 60 A 192.0.2.2 |  | ",
		"hidden.d A":             "NXDOMAIN aa: d 60 DNAME ent; hidden.d 60 CNAME hidden.ent | " + soa + " | ",
		"too-long-a-name.long A": "YXDOMAIN aa: long 60 DNAME " + long + " |  | ",
	} {
		name, qtype, _ := strings.Cut(question, " ")
		a := z.Lookup(zone.Question{Name: dnstest.Name(name), Type: dns.StringToType[qtype]})
		section := func(entries []zone.Entry) string { return strings.Join(dnstest.Lines(entries...), "; ") }
		got := fmt.Sprintf("%s%s: %s | %s | %s", dns.RcodeToString[a.Rcode], map[bool]string{true: " aa"}[a.Authoritative],
			section(a.Answer), section(a.Authority), section(a.Additional))
		assert.Equal(t, want, got, question)
	}
}

func TestAChainOfMoreThanElevenAliasesFails(t *testing.T) {
	lines := []string{"c0 A 192.0.2.1"}
	for i := range 12 {
		lines = append(lines, fmt.Sprintf("c%d CNAME c%d", i+1, i))
	}
	z := dnstest.Zone(t, lines...)
	assert.Equal(t, dns.RcodeSuccess, z.Lookup(zone.Question{Name: dnstest.Name("c11"), Type: dns.TypeA}).Rcode)
	assert.Equal(t, dns.RcodeServerFailure, z.Lookup(zone.Question{Name: dnstest.Name("c12"), Type: dns.TypeA}).Rcode)
}

func TestAnEditLeavesEarlierVersionsAlone(t *testing.T) {
	var lines []string
	for i := range 200 {
		lines = append(lines, fmt.Sprintf("h%d A 192.0.2.1", i))
	}
	before := dnstest.Zone(t, lines...)
	dump := dnstest.Dump(before)

	edit := before.Edit()
	for i := range 150 {
		edit.At(dnstest.Name(fmt.Sprint("h", i))).Clear()
	}
	result := edit.Finish()
	assert.Equal(t, dump, dnstest.Dump(before))
	assert.Len(t, result.Removed, 150)
	assert.Equal(t, zone.Usage{Records: 50, Bytes: 50 * (13 + 10 + 4)}, result.After.Usage())
}

func TestANewHeadIsJournalledAsItsNSRecords(t *testing.T) {
	spec := dnstest.Spec
	spec.Nameservers = append(slices.Clone(spec.Nameservers), dnstest.Name("ns2.test."))
	edit := dnstest.Zone(t).Edit()
	edit.SetHead(spec)
	result := edit.Finish()
	assert.Empty(t, result.Removed)
	assert.Equal(t, []zone.RR{{Owner: dnstest.Name("@"), Type: dns.TypeNS, TTL: 300, Data: "\x03ns2\x04test\x00"}}, result.Added)
	assert.EqualValues(t, 2, result.After.Head().Serial())
}

func TestSerialsWrapPastZero(t *testing.T) {
	assert.EqualValues(t, 1, zone.NextSerial(math.MaxUint32))
	assert.True(t, zone.SerialAfter(1, math.MaxUint32))
}

func FuzzAValidNodeCanBeRead(f *testing.F) {
	for _, node := range dnstest.Zone(f, "a A 192.0.2.1", "a TXT b").Nodes() {
		f.Add(string(node))
	}
	f.Fuzz(func(t *testing.T, stored string) {
		if node := zone.Node(stored); node.Valid() {
			for set := range node.Sets() {
				require.NotEmpty(t, slices.Collect(set.Records()))
			}
		}
	})
}
