package clients_test

import (
	"slices"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// walkSOA finds a name's zone as lego, cert-manager and Caddy do. It returns "" where they give up.
func walkSOA(c client, name string) string {
	for _, start := range dns.Split(name) {
		reply := c.ask(new(dns.Msg).SetQuestion(name[start:], dns.TypeSOA).SetEdns0(4096, false))
		if reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
			break
		}
		if i := indexOfType(reply.Answer, dns.TypeSOA); i >= 0 && indexOfType(reply.Answer, dns.TypeCNAME) < 0 {
			return reply.Answer[i].Header().Name
		}
	}
	return ""
}

// guessSOA finds a name's zone as certbot does: it wants AA, and an SOA of the very name that it asked for.
func guessSOA(c client, name string) string {
	for _, start := range dns.Split(name) {
		query := new(dns.Msg).SetQuestion(name[start:], dns.TypeSOA)
		query.RecursionDesired = false
		reply := c.ask(query)
		i := indexOfType(reply.Answer, dns.TypeSOA)
		if reply.Rcode == dns.RcodeSuccess && reply.Authoritative && i >= 0 && reply.Answer[i].Header().Name == name[start:] {
			return name[start:]
		}
	}
	return ""
}

func indexOfType(records []dns.RR, rrtype uint16) int {
	return slices.IndexFunc(records, func(record dns.RR) bool { return record.Header().Rrtype == rrtype })
}

// solver is how one ACME client answers a dns-01 challenge.
type solver struct {
	network          string
	findZone         func(client, string) string
	present, cleanUp func(*dns.Msg, []dns.RR)
	// replaces is whether a second challenge for a name takes the place of the first.
	replaces bool
}

func replaceSet(m *dns.Msg, records []dns.RR) {
	m.RemoveRRset(records)
	m.Insert(records)
}

var solvers = map[string]solver{
	"cert-manager": {"udp", walkSOA, (*dns.Msg).Insert, (*dns.Msg).Remove, false},
	"lego":         {"udp", walkSOA, replaceSet, (*dns.Msg).Remove, true},
	"Caddy":        {"tcp", walkSOA, (*dns.Msg).Insert, (*dns.Msg).RemoveName, false},
	"certbot":      {"tcp", guessSOA, (*dns.Msg).Insert, (*dns.Msg).Remove, false},
}

func (s solver) send(w *world, key stack.Key, build func(*dns.Msg, []dns.RR), line string) {
	w.t.Helper()
	c, records := w.client(s.network), w.parse(line)
	c.key = key
	m := new(dns.Msg).SetUpdate(s.findZone(c, records[0].Header().Name))
	build(m, records)
	c.send(m, dns.RcodeSuccess)
}

func TestACMEClientsPresentAndCleanUpChallenges(t *testing.T) {
	t.Parallel()
	for name, s := range solvers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			s.solve(w, w.tenant.Key)
		})
		t.Run(name+" with a scoped key", func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			s.solve(w, w.scopedKey(stack.Fields{"names": "_acme-challenge.*", "types": "TXT"}))
		})
	}
}

// solve answers the two challenges of a certificate for a name and its wildcard.
func (s solver) solve(w *world, key stack.Key) {
	const first, second = "_acme-challenge.api 60 TXT first", "_acme-challenge.api 60 TXT second"
	s.send(w, key, s.present, first)
	w.holds(first)
	w.unchangedBy(func() { s.send(w, key, s.present, first) })
	s.send(w, key, s.present, second)
	if s.replaces {
		w.holds(second)
	} else {
		w.holds(first, second)
	}
	s.send(w, key, s.cleanUp, first)
	s.send(w, key, s.cleanUp, second)
	w.holds()
	w.unchangedBy(func() { s.send(w, key, s.cleanUp, second) })
}

func TestACMEClientsFindTheZoneFromAnyKindOfName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	m := newUpdate()
	m.Insert(w.parse("api 60 A 10.20.129.10", "*.apps 60 CNAME @", "out 60 CNAME elsewhere.example.", "a.b.c 60 TXT deep"))
	w.client("tcp").send(m, dns.RcodeSuccess)

	for name, s := range solvers {
		c := w.client(s.network)
		for _, below := range []string{"", "api.", "not.there.", "x.apps.", "out.", "b.c."} {
			require.Equal(t, zone, s.findZone(c, "_acme-challenge."+below+zone), "%s, below %q", name, below)
		}
		require.Empty(t, s.findZone(c, "_acme-challenge.nobody."+stack.Domain+"."), name)
	}
}
