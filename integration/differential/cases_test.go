package differential_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// script builds an update from lines as nsupdate reads them, with "; " between them. An add of two words has no data.
func script(t *testing.T, text string) *dns.Msg {
	t.Helper()
	m := new(dns.Msg).SetUpdate(origin)
	for line := range strings.SplitSeq(text, "; ") {
		verb, rest, _ := strings.Cut(line, " ")
		words := strings.Fields(rest)
		rr := dns.RR(&dns.ANY{Hdr: dns.RR_Header{Name: absolute(words[0])}})
		if len(words) == 2 {
			rr.Header().Rrtype = dns.StringToType[words[1]]
		} else if len(words) > 2 {
			rr = parse(t, rest)
		}
		put := map[string]func([]dns.RR){
			"add 3": m.Insert, "add 2": m.Insert, "del 3": m.Remove, "del 2": m.RemoveRRset, "del 1": m.RemoveName,
			"yxrrset 3": m.Used, "yxrrset 2": m.RRsetUsed, "yxdomain 1": m.NameUsed, "nxdomain 1": m.NameNotUsed,
		}[fmt.Sprint(verb, " ", min(len(words), 3))]
		require.NotNil(t, put, line)
		put([]dns.RR{rr})
	}
	return m
}

// outcome sends an update to a zone of a few records, and tells the rcode, whether the serial moved, and the records
// that went and came. It requires that the new ones are served too.
func (s *server) outcome(t *testing.T, update string) string {
	t.Helper()
	reset := script(t, "add @ TXT apex; add www A 192.0.2.1; add www A 192.0.2.2; add alias CNAME www; add a.ent TXT x; "+
		"add *.w TXT x; add svc HTTPS 1 www")
	wipe := new(dns.Msg).SetUpdate(origin)
	wipe.RemoveName(s.transfer().records)
	require.Equal(t, "NOERROR", s.update(wipe))
	require.Equal(t, "NOERROR", s.update(reset))

	before := s.transfer()
	parts := []string{s.update(script(t, update))}
	after := s.transfer()
	if after.soa.Serial != before.soa.Serial {
		parts = append(parts, "new serial")
	}
	for _, line := range without(before.lines, after.lines) {
		parts = append(parts, "-"+line)
	}
	for _, line := range without(after.lines, before.lines) {
		parts = append(parts, "+"+line)
	}
	for i, line := range lines(after.records) {
		h := after.records[i].Header()
		assert.Contains(t, lines(s.query(h.Name, h.Rrtype).Answer), line, "%s does not serve what it transfers", s.name)
	}
	return strings.Join(parts, "; ")
}

func TestWhatClientsRelyOnHoldsOnBothServers(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	const same, changed = "NOERROR", "NOERROR; new serial; "
	for _, c := range []struct{ rule, update, want string }{
		{"a duplicate add", "add www A 192.0.2.1", same},
		{"deleting what is absent", "del nope; del www TXT; del www A 192.0.2.9", same},
		{"deleting a set and adding it again", "del www A; add www A 192.0.2.2; add www A 192.0.2.1", same},
		{"prerequisites only", "yxdomain www; yxrrset www A; nxdomain nope", same},
		{"another TTL is the whole set's", "add a.ent 5 TXT y", changed + `-a.ent 60 TXT "x"; +a.ent 5 TXT "x"; +a.ent 5 TXT "y"`},
		{"a value prerequisite with part of the set", "yxrrset www A 192.0.2.1; del www", "NXRRSET"},
		{"a CNAME onto other data", "add www CNAME a; add n TXT a", changed + `+n 60 TXT "a"`},
		{"other data onto a CNAME", "add alias TXT a; add n TXT a", changed + `+n 60 TXT "a"`},
		{"a CNAME onto a CNAME", "add alias CNAME n", changed + "-alias 60 CNAME www; +alias 60 CNAME n"},
		{"records apply in order", "add n TXT a; del n; add n TXT b", changed + `+n 60 TXT "b"`},
		{"an empty non-terminal is not in use", "yxdomain ent", "NXDOMAIN"},
		{"a name under a wildcard is not in use", "yxdomain x.w", "NXDOMAIN"},
		{"owners have no case", "del WWW A 192.0.2.1", changed + "-www 60 A 192.0.2.1"},
		{"names in data have no case", "yxrrset alias CNAME Www; del alias CNAME WWW", changed + "-alias 60 CNAME www"},
		{"TXT has case", "add a.ent TXT X", changed + `+a.ent 60 TXT "X"`},
		{"TXT keeps its split", "add @ TXT ap ex", changed + `+@ 60 TXT "ap" "ex"`},
		{"an unknown type", `add n TYPE65280 \# 2 abcd`, changed + `+n 60 TYPE65280 \# 2 abcd`},
		{"a star inside a label", "add a-*.x TXT a", changed + `+a-*.x 60 TXT "a"`},
		{"TTL 0", "add n 0 TXT a", changed + `+n 0 TXT "a"`},
		{"an address with no data", "add n TXT a; add n A", "FORMERR"},
		{"deleting the apex keeps SOA and NS", "del @", changed + `-@ 60 TXT "apex"`},
		{"a TTL with the top bit", "add n 2147483708 TXT a", changed + `+n 0 TXT "a"`},
	} {
		for _, s := range p.both() {
			assert.Equal(t, c.want, s.outcome(t, c.update), "%s: %s", s.name, c.rule)
		}
	}
}

func TestAnSOAWithAHigherSerialRaisesItOnBothServers(t *testing.T) {
	t.Parallel()
	for _, s := range newPair(t).both() {
		for i, step := range []uint32{1, 1000, 1<<31 - 1, 1<<31 - 1, 0} {
			soa := s.transfer().soa
			soa.Serial += step
			m := new(dns.Msg).SetUpdate(origin)
			if i%2 == 1 {
				m = script(t, fmt.Sprintf("add n TXT %d", i))
			}
			m.Insert([]dns.RR{soa})
			require.Equal(t, "NOERROR", s.update(m), s.name)
			assert.Equal(t, soa.Serial, s.transfer().soa.Serial, "%s, a step of %d", s.name, step)
		}
	}
}

func TestTheDifferencesOnPurposeAreReal(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	const same, serialOnly, changed = "NOERROR", "NOERROR; new serial", "NOERROR; new serial; "
	for _, c := range []struct{ update, ours, bind string }{
		{"add WWW A 192.0.2.1", same, serialOnly},
		{"add n DS 1 13 9 ab", same, serialOnly},
		{"del svc HTTPS 1 WWW", changed + "-svc 60 HTTPS 1 www", same},
		{"del @ SOA", "REFUSED", same},
		{"del @ NS", "REFUSED", same},
		{"del www DNSKEY", "REFUSED", same},
		{"add www SOA a b 1 1 1 1 1", "REFUSED", same},
		{"add @ 3600 NS ns.test.", "REFUSED", changed + "+@ 3600 NS ns.test."}, // last, since it stays
	} {
		assert.Equal(t, c.ours, p.ours.outcome(t, c.update), c.update)
		assert.Equal(t, c.bind, p.bind.outcome(t, c.update), "BIND: %s", c.update)
	}
}
