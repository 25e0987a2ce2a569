package update_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

func base(t testing.TB) *zone.Zone {
	return dnstest.Zone(t, "@ TXT apex", "www A 192.0.2.1", "www A 192.0.2.2", "alias CNAME www", "a.ent TXT x", "*.w TXT x",
		"sub NS ns.example.", "sub DS 1 8 9 AB")
}

func apply(m *wire.Message, z *zone.Zone) (zone.Result, *refusal.Refusal) {
	request, refused := update.Parse(m)
	if refused != nil {
		return zone.Result{}, refused
	}
	result, refused := request.Apply(z, update.Terms{})
	if refused != nil {
		return result, refused
	}
	return result, update.CheckNameSizes(result)
}

func send(t *testing.T, z *zone.Zone, m *dns.Msg) (zone.Result, *refusal.Refusal) {
	return apply(dnstest.Parse(t, dnstest.Pack(t, m)), z)
}

func script(t testing.TB, lines string) *dns.Msg {
	return dnstest.Update(t, dnstest.Origin, strings.Split(lines, "; ")...)
}

// difference lists the lines that only one of the zones has.
func difference(before, after *zone.Zone) string {
	var out []string
	for _, side := range []struct {
		sign      string
		in, notIn *zone.Zone
	}{{"-", before, after}, {"+", after, before}} {
		for _, line := range dnstest.Dump(side.in) {
			if !slices.Contains(dnstest.Dump(side.notIn), line) {
				out = append(out, side.sign+line)
			}
		}
	}
	return strings.Join(out, "; ")
}

func TestUpdatesChangeWhatRFC2136Says(t *testing.T) {
	for lines, want := range map[string]string{
		"add www A 192.0.2.1":                                    "",
		"add WWW A 192.0.2.1; add alias CNAME WWW":               "",
		"del nope; del www TXT; del www A 192.0.2.9":             "",
		"del www A; add www A 192.0.2.2; add www A 192.0.2.1":    "",
		"add new A 192.0.2.1; del new":                           "",
		"yxdomain www; nxdomain ent; nxdomain x.w; yxrrset @ NS": "",
		"yxrrset www A 192.0.2.2; yxrrset www A 192.0.2.1":       "",
		"del alias; add alias CNAME WWW":                         "",
		"add @ 300 NS ns.test.; del @ NS other.test.":            "",
		"add @ CNAME www; add *.w NS a.; add *.w DNAME a.":       "",
		"add www CNAME a; add alias TXT a; add n TXT a":          `+n 60 TXT "a"`,
		"add alias CNAME n":                                      "-alias 60 CNAME www; +alias 60 CNAME n",
		"del alias CNAME WWW; add alias TXT a":                   `-alias 60 CNAME www; +alias 60 TXT "a"`,
		"add a.ent 5 TXT X":                                      `-a.ent 60 TXT "x"; +a.ent 5 TXT "X"; +a.ent 5 TXT "x"`,
		`add a-*.x 0 TYPE65280 \# 0`:                             `+a-*.x 0 TYPE65280 \# 0`,
		"add n 2147483648 TXT a":                                 `+n 0 TXT "a"`,
		"del @":                                                  `-@ 60 TXT "apex"`,
		"del sub NS":                                             "-sub 60 NS ns.example.; -sub 60 DS 1 8 9 AB",
	} {
		z := base(t)
		result, refused := send(t, z, script(t, lines))
		require.Nil(t, refused, lines)
		assert.Equal(t, want, difference(z, result.After), lines)
		assert.Equal(t, want != "", result.After.Head().Serial() == z.Head().Serial()+1, lines)
		assert.Equal(t, z.Head(), result.After.Head().WithSerial(z.Head().Serial()), lines)
	}
}

func TestEachRefusalNamesItsRule(t *testing.T) {
	for lines, want := range map[string]refusal.Rule{
		"yxdomain ent":                 refusal.NameAbsent,
		"yxdomain x.w":                 refusal.NameAbsent,
		"nxdomain @":                   refusal.NameInUse,
		"yxrrset www TXT":              refusal.SetAbsent,
		"yxrrset www A 192.0.2.1":      refusal.SetAbsent,
		"nxrrset www A":                refusal.SetInUse,
		"yxdomain other.test.":         refusal.NotZone,
		`add a\.z.test. A 192.0.2.1`:   refusal.NotZone,
		"add @ SOA a. b. 99 1 1 1 1":   refusal.Apex,
		"add www SOA a. b. 99 1 1 1 1": refusal.Apex,
		"del @ SOA":                    refusal.Apex,
		"add @ 300 NS other.test.":     refusal.Apex,
		"add @ 5 NS ns.test.":          refusal.Apex,
		"del @ NS NS.test.":            refusal.Apex,
		"nxdomain www; del @ NS":       refusal.Apex,
		"add @ DNSKEY 257 3 13 AAAA":   refusal.DNSSEC,
		"add www NSEC a. A":            refusal.DNSSEC,
		`add www TYPE252 \# 0`:         refusal.Malformed,
	} {
		_, refused := send(t, base(t), script(t, "add n TXT a; "+lines))
		require.NotNil(t, refused, lines)
		assert.Equal(t, want, refused.Rule, lines)
	}
}

func TestRecordsOfTheWrongShapeAreMalformed(t *testing.T) {
	record := func(class uint16, ttl uint32, data string) []dns.RR {
		return []dns.RR{&dns.RFC3597{Hdr: dns.RR_Header{Name: "www.z.test.", Rrtype: dns.TypeA, Class: class, Ttl: ttl}, Rdata: data}}
	}
	for i, rrs := range [][]dns.RR{
		record(dns.ClassINET, 0, ""), record(dns.ClassANY, 1, ""), record(dns.ClassANY, 0, "00000000"),
		record(dns.ClassNONE, 1, "00000000"), record(dns.ClassCHAOS, 0, "00000000"),
	} {
		asChange, asPrerequisite := new(dns.Msg).SetUpdate(dnstest.Origin), new(dns.Msg).SetUpdate(dnstest.Origin)
		asChange.Ns, asPrerequisite.Answer = rrs, rrs
		for _, m := range []*dns.Msg{asChange, asPrerequisite} {
			_, refused := send(t, base(t), m)
			require.NotNil(t, refused, i)
			assert.Equal(t, refusal.Malformed, refused.Rule, i)
		}
	}
}

func TestOfSeveralFaultsTheOneToldIsBINDs(t *testing.T) {
	for lines, want := range map[string]refusal.Rule{
		"yxdomain nope; yxdomain other.test.":   refusal.NameAbsent,
		"yxdomain other.test.; yxdomain nope":   refusal.NotZone,
		"yxdomain nope; del other.test.":        refusal.NotZone,
		`del other.test.; add n TYPE11 \# 1 00`: refusal.Malformed,
		`yxrrset www TYPE200 \# 0`:              refusal.SetAbsent,
	} {
		_, refused := send(t, base(t), script(t, lines))
		require.NotNil(t, refused, lines)
		assert.Equal(t, want, refused.Rule, lines)
	}
}

func TestAPrerequisiteThatListsARecordTwiceFails(t *testing.T) {
	_, refused := send(t, base(t), script(t, "yxrrset alias CNAME www; yxrrset alias CNAME WWW"))
	require.NotNil(t, refused)
	assert.Equal(t, refusal.SetAbsent, refused.Rule)
}

func TestANameHoldsNoMoreThanOneAnswerCarries(t *testing.T) {
	var lines []string
	for i := range update.MaxNameBytes / 16 {
		lines = append(lines, fmt.Sprintf("add big A 10.0.%d.%d", i/256, i%256))
	}
	full, refused := send(t, base(t), dnstest.Update(t, dnstest.Origin, lines...))
	require.Nil(t, refused)
	_, refused = send(t, full.After, script(t, "add big TXT a"))
	require.NotNil(t, refused)
	assert.Equal(t, refusal.NameSize, refused.Rule)
}

func FuzzAnUpdateKeepsTheZoneSound(f *testing.F) {
	for _, lines := range []string{"yxrrset alias CNAME www; add www MX 1 a; del sub", "nxdomain n; add n CNAME a; del www A 192.0.2.1"} {
		f.Add(dnstest.Pack(f, script(f, lines)))
	}
	z := base(f)
	dump := dnstest.Dump(z)
	f.Fuzz(func(t *testing.T, raw []byte) {
		m, err := wire.Parse(raw)
		if err != nil || m.Name != z.Apex() {
			return
		}
		result, refused := apply(m, z)
		require.Equal(t, dump, dnstest.Dump(z))
		if refused != nil {
			require.NotRegexp(t, `[^ -~]`, refused.String())
			return
		}
		after := result.After
		require.Equal(t, z.Head(), after.Head().WithSerial(z.Head().Serial()))
		require.Equal(t, difference(z, after) != "", result.SerialMoved())
		require.Len(t, dnstest.Dump(after), after.Usage().Records)
		for name, node := range after.Nodes() {
			require.True(t, node.Valid())
			for set := range node.Sets() {
				require.True(t, !node.Set(dns.TypeCNAME).Exists() || set.Type == dns.TypeCNAME || set.Type == dns.TypeKEY)
				after.Lookup(zone.Question{Name: name, Type: set.Type})
			}
		}
	})
}
