package signer_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func types(section []zone.Entry) (names []string) {
	for _, e := range section {
		if e.Set.Exists() {
			names = append(names, dns.Type(e.Set.Type).String())
		}
	}
	return names
}

func TestAnAnswerHasTheProofsOfRFC5155(t *testing.T) {
	z := signedWorld(t, append(hosts(30),
		"www A 192.0.2.1", "*.wild A 192.0.2.1", "alias CNAME x.wild", "moved DNAME wild", "plain NS ns.test.",
		"secure NS ns.test.", "secure DS 1 13 2 "+strings.Repeat("ab", 32))...).zone
	for question, want := range map[string]struct{ answer, authority, proven string }{
		"www A":        {"A RRSIG", "", ""},
		"@ DNSKEY":     {"DNSKEY RRSIG", "", ""},
		"www TXT":      {"", "SOA RRSIG", "www"},
		"wild A":       {"", "SOA RRSIG", "wild"},
		"a.b.www A":    {"", "SOA RRSIG", "www b.www *.www"},
		"a.b.wild A":   {"A RRSIG", "", "b.wild"},
		"a.b.wild TXT": {"", "SOA RRSIG", "wild *.wild b.wild"},
		"alias A":      {"CNAME RRSIG A RRSIG", "", "x.wild"},
		"x.moved A":    {"DNAME RRSIG CNAME A RRSIG", "", "x.wild"},
		"x.plain A":    {"", "NS", "plain"},
		"plain DS":     {"", "SOA RRSIG", "plain"},
		"x.secure A":   {"", "NS DS RRSIG", ""},
	} {
		name, qtype, _ := strings.Cut(question, " ")
		q := zone.Question{Name: dnstest.Name(name), Type: dns.StringToType[qtype], DNSSECOK: true}
		a := z.Lookup(q)
		assert.Equal(t, want.answer, strings.Join(types(a.Answer), " "), question)

		authority, owners := strings.Fields(want.authority), map[dnsname.Name]bool{}
		for proven := range strings.FieldsSeq(want.proven) {
			hash, _ := z.LinkAtOrBefore(zone.HashOf(dnstest.Name(proven)))
			owner := hash.Owner(z.Apex())
			sent := slices.ContainsFunc(a.Authority, func(e zone.Entry) bool { return e.Owner == owner })
			assert.True(t, sent, "%s: %s", question, proven)
			if !owners[owner] {
				authority = append(authority, "NSEC3", "RRSIG")
			}
			owners[owner] = true
		}
		assert.Equal(t, strings.Join(authority, " "), strings.Join(types(a.Authority), " "), question)

		var scratch dnsname.Scratch
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			scratch.Reset()
			z.LookupInto(&a, &scratch, q)
		}), question)

		q.DNSSECOK = false
		a = z.Lookup(q)
		assert.NotContains(t, types(slices.Concat(a.Answer, a.Authority)), "RRSIG", question)
	}
}
