package clients_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// change is one step of a plan. It has no old record for a create, and no new one for a delete.
type change struct{ old, new []dns.RR }

// plan is what a tool that manages a whole zone makes of a transfer. Each set in these tests has one record.
func plan(have, want []dns.RR) (creates, updates, deletes []change) {
	setOf := func(record dns.RR) dns.Question {
		return dns.Question{Name: record.Header().Name, Qtype: record.Header().Rrtype}
	}
	left := map[dns.Question]dns.RR{}
	for _, record := range have {
		left[setOf(record)] = record
	}
	for _, record := range want {
		if old, ok := left[setOf(record)]; !ok {
			creates = append(creates, change{new: []dns.RR{record}})
		} else if old.String() != record.String() {
			updates = append(updates, change{[]dns.RR{old}, []dns.RR{record}})
		}
		delete(left, setOf(record))
	}
	for _, record := range have {
		if left[setOf(record)] != nil {
			deletes = append(deletes, change{old: []dns.RR{record}})
		}
	}
	return creates, updates, deletes
}

func TestExternalDNSReadsBackWhatItWrote(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// Each endpoint has a TXT record that marks its owner, named after its type and name.
	endpoints := func(from, to, host int) (lines []string) {
		for i := from; i < to; i++ {
			name := fmt.Sprintf("service%d", i)
			if i%2 == 0 {
				name = "*." + name
			}
			lines = append(lines, fmt.Sprintf("%s 0 A 10.20.129.%d", name, host), fmt.Sprintf(
				`a-%s 0 TXT "heritage=external-dns,external-dns/owner=cluster1,external-dns/resource=ingress/default/service%d"`, name, i))
		}
		return lines
	}
	mostMessages := 0
	w.lifecycle(endpoints(0, 500, 10), endpoints(100, 550, 11), func(want []string) {
		c := w.client("tcp")
		have, messages := c.transfer(zone)
		mostMessages = max(mostMessages, messages)
		creates, updates, deletes := plan(slices.DeleteFunc(have, isOperators), w.parse(want...))
		for _, changes := range [][]change{creates, updates, deletes} {
			for batch := range slices.Chunk(changes, 50) {
				m := newUpdate()
				for _, step := range batch {
					m.Remove(step.old)
					m.Insert(step.new)
				}
				c.send(m, dns.RcodeSuccess)
			}
		}
	})
	require.Greater(t, mostMessages, 1, "no transfer had a second message to sign")
}

func TestOctoDNSSendsAThousandChangesInOneMessage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var first, second []string
	for i := range 1000 {
		first = append(first, fmt.Sprintf("record-%04d 300 TXT %038d", i, i))
		second = append(second, fmt.Sprintf("record-%04d 300 TXT %038d", i, i+i%2))
	}
	largest := 0
	w.lifecycle(first, second, func(want []string) {
		c := w.client("tcp")
		have, _ := c.transfer(zone)
		creates, updates, deletes := plan(slices.DeleteFunc(have, isOperators), w.parse(want...))
		for batch := range slices.Chunk(slices.Concat(deletes, creates, updates), 1000) {
			m := newUpdate()
			m.Compress = true
			for _, step := range batch {
				if step.new == nil {
					m.Remove(step.old)
					continue
				}
				m.RemoveRRset(step.old)
				m.Insert(step.new)
			}
			largest = max(largest, m.Len())
			c.send(m, dns.RcodeSuccess)
		}
	})
	require.Greater(t, largest, 63000)
}

// dnsControlPush is the one message of a push. ignoreNS stands for IGNORE("@", "NS").
func (w *world) dnsControlPush(c client, ignoreNS bool, want ...string) *dns.Msg {
	have, _ := c.transfer(zone)
	have = have[1:] // the SOA
	if ignoreNS {
		have = slices.DeleteFunc(have, isOperators)
	}
	creates, updates, deletes := plan(have, w.parse(want...))
	changes := slices.Concat(deletes, updates, creates)

	m := newUpdate()
	// It keeps a zone from running out of NS records with one of its own.
	const standIn = "@ 3600 NS dnscontrol.invalid."
	touchesNS := slices.ContainsFunc(changes, func(step change) bool { return slices.ContainsFunc(step.old, isOperators) })
	if touchesNS {
		m.Insert(w.parse(standIn))
	}
	for _, step := range changes {
		if both := slices.Concat(step.old, step.new); indexOfType(both, dns.TypeCNAME) >= 0 {
			m.RemoveName(both[:1])
		} else {
			m.Remove(step.old)
		}
		m.Insert(step.new)
	}
	if touchesNS {
		m.Remove(w.parse(standIn))
	}
	return m
}

func TestDNSControlSwapsAliasesAndAddresses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := []string{"api 300 A 10.20.129.10", "www 300 CNAME api", "docs 300 CNAME api", "@ 300 MX 10 api"}
	second := []string{"api 300 CNAME www", "www 300 A 10.20.129.10", "docs 300 CNAME www", "@ 60 MX 10 www"}
	w.lifecycle(first, second, func(want []string) {
		c := w.client("tcp")
		if m := w.dnsControlPush(c, true, want...); len(m.Ns) > 0 {
			c.send(m, dns.RcodeSuccess)
		}
	})
}

func TestDNSControlThatManagesTheApexNSIsRefusedWholeAndToldWhy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.client("tcp")
	const api = "api 300 A 10.20.129.10"
	w.unchangedBy(func() {
		c.send(w.dnsControlPush(c, false, api), dns.RcodeRefused)
		// Naming the pool's server is not enough, since DNSControl gives it a TTL of its own.
		c.send(w.dnsControlPush(c, false, api, "@ 300 NS "+stack.NameServer+"."), dns.RcodeRefused)
	})
	require.Contains(t, w.history(), "the SOA and the apex NS set come from the pool")
}

func TestAScopedKeyDeletesAWholeNameOnlyIfItMayChangeAllThatIsThere(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const address, text, alias = "www 300 A 10.20.129.10", "www 300 TXT theirs", "www 300 CNAME elsewhere.example."
	admin, scoped := w.client("tcp"), w.client("tcp")
	scoped.key = w.scopedKey(stack.Fields{"names": "www", "types": "A,CNAME", "transfer": true})
	admin.send(w.dnsControlPush(admin, true, address, text), dns.RcodeSuccess)

	m := newUpdate()
	m.RemoveName(w.parse(alias))
	m.Insert(w.parse(alias))
	w.unchangedBy(func() { scoped.send(m, dns.RcodeRefused) })
	require.Contains(t, w.history(), "www."+zone+" TXT: the type is outside the key's types")

	admin.send(w.dnsControlPush(admin, true, address), dns.RcodeSuccess)
	scoped.send(m, dns.RcodeSuccess)
	w.holds(alias)
}
