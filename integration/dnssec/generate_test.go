package dnssec_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// values has letters of both cases in every kind of name, since only some types are signed in lower case (RFC 4034 §6.2).
var values = []string{
	`TXT "Mixed Case"`, `TXT "b" ""`, `TXT "\200"`, "AAAA 2001:db8::1", "MX 1 Mail.Example.ORG.", "MX 1 b.example.org.",
	"SRV 1 2 3 Host.Example.", `NAPTR 1 2 "U" "SIP" "" Host.Example.`, "RP Box.Example. Text.Example.", "AFSDB 1 Host.Example.",
	"PTR Host.Example.", "KX 1 Host.Example.", "RT 1 Host.Example.", "MINFO One.Example. Two.Example.",
	`HINFO "CPU" "OS"`, "HTTPS 1 Host.Example. alpn=h2", "SVCB 0 Host.Example.", "LP 1 Host.Example.", `CAA 0 issue "CA.Example"`,
	`URI 1 2 "https://Host.Example"`, "TLSA 3 1 1 " + strings.Repeat("4A", 32), "SSHFP 4 2 " + strings.Repeat("4A", 32),
	`TYPE65280 \# 2 4142`, "KEY 512 3 13 " + strings.Repeat("QUJD", 21) + "QQ==",
}

// obsoleteValues are signed in lower case too. Knot cannot read them from a file.
var obsoleteValues = []string{"PX 1 One.Example. Two.Example.", "MB Host.Example.", "MG Box.Example.", "MR Box.Example."}

// questionTypes lacks DNAME, since Unbound fails on that question for a name below one.
var questionTypes = []uint16{
	dns.TypeA, dns.TypeA, dns.TypeAAAA, dns.TypeTXT, dns.TypeMX, dns.TypePTR, dns.TypeSRV, dns.TypeHTTPS, dns.TypeCNAME,
	dns.TypeDS, dns.TypeDS, dns.TypeSOA, dns.TypeDNSKEY, dns.TypeCDS, dns.TypeKEY, dns.TypeNSEC, dns.TypeANY, 65280,
}

// generator draws from few labels, so that names often lie above, below and beside each other.
type generator struct {
	*world
	*rand.Rand
}

func (w *world) generator(seed uint64) generator { return generator{w, rand.New(rand.NewPCG(seed, 0))} }

func oneOf[T any](g generator, all ...T) T { return all[g.IntN(len(all))] }

func (g generator) name(zone string) string {
	name := zone
	for range oneOf(g, 1, 1, 2, 2, 2, 3, 3, 4) {
		name = oneOf(g, "a", "A", "b", "c", "d", "e", "*", `f\.\000g`) + "." + name
	}
	return name
}

// target is a name to look up. None starts with an asterisk: where another wildcard stands for such a name, Unbound
// miscounts its labels, and Knot leaves out a proof.
func (g generator) target(zone string) string {
	name := g.name(zone)
	if strings.HasPrefix(name, "*") {
		return "x" + name[1:]
	}
	return name
}

// address is in the tenant's /24 or in its small network, so it gets a PTR.
func (g generator) address() string {
	return fmt.Sprint(oneOf(g, "10.20.129.", "10.20.99."), 32+g.IntN(8))
}

// records returns something to add at a name.
func (g generator) records(zone, name string) []dns.RR {
	at := fmt.Sprintf("\n%s %d ", name, oneOf(g, 0, 1, 2))
	text := at + oneOf(g, values...)
	switch g.IntN(16) {
	case 0, 1, 2:
		text = at + "A " + g.address()
	case 3, 4, 5:
		text = at + "CNAME " + g.target(zone)
	case 6:
		text = at + "DNAME " + oneOf(g, zone, g.target(zone))
	case 7:
		text = at + oneOf(g, "NS Server.Example.", fmt.Sprintf("NS ns.%[1]s\nns.%[1]s 1 A 192.0.2.53", name))
		text += oneOf(g, "", at+"DS 1 13 2 "+strings.Repeat("4A", 32))
	}
	return parseZone(g.t, text)
}

// update sends some changes to one zone. One in six gets a lease of a second.
func (g generator) update(zone string) {
	m := new(dns.Msg).SetUpdate(zone)
	leased := g.IntN(6) == 0
	for range 1 + g.IntN(3) {
		records := g.records(zone, g.name(zone))
		switch g.IntN(8) {
		case 0, 1:
			m.RemoveName(records[:1])
		case 2:
			m.RemoveRRset(records[:1])
		default:
			m.Insert(records)
		}
	}
	if leased {
		withLease(m)
	}
	g.send(m)
}

func withLease(m *dns.Msg) {
	m.SetEdns0(1232, false).IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_UL{Code: dns.EDNS0UL, Lease: 1}}
}

func (w *world) send(m *dns.Msg) {
	w.t.Helper()
	client := dns.Client{Net: "tcp", Timeout: patience, TsigSecret: w.tenant.Key.Sign(m)}
	reply, _, err := client.Exchange(m, w.server.Addr().String())
	require.NoError(w.t, err)
	require.Equal(w.t, dns.RcodeSuccess, reply.Rcode, "%s\n%s", m, reply)
}

// churn sends random updates to the tenant's forward zones, and returns once they are at rest.
func (g generator) churn(updates int) {
	g.t.Helper()
	g.add(ownZone, "moved 1 DNAME "+ownZone, "again 1 DNAME moved."+ownZone)
	for range updates {
		g.update(oneOf(g, ownZone, ownZone, childZone))
	}
	for _, zone := range []string{ownZone, childZone} {
		m := new(dns.Msg).SetUpdate(zone)
		m.Insert(parseZone(g.t, "last."+zone+" 1 TXT last"))
		withLease(m)
		g.send(m)
	}
	for _, zone := range []string{ownZone, childZone} {
		stacktest.Eventually(g.t, "the leases to end", func() error {
			if reply := ask(g.t, g.server.Addr(), "last."+zone, dns.TypeTXT); strings.Contains(reply.String(), `"last"`) {
				return fmt.Errorf("got %s", reply)
			}
			return nil
		})
		g.tidy(zone)
	}
}

// tidy removes what Knot objects to in any zone, signed or not: a DNAME that has names below it or NS beside it, and a
// delegation whose glue has expired. That brings hidden names back, which must then be signed.
func (g generator) tidy(zone string) {
	g.t.Helper()
	var owners, servers []string
	var aliases, delegations []dns.RR
	for _, line := range g.transfer(zone) {
		words := strings.Fields(line)
		owners = append(owners, words[0])
		switch words[3] {
		case "DNAME":
			aliases = append(aliases, parseZone(g.t, line)...)
		case "NS":
			servers = append(servers, words[0])
			delegations = append(delegations, parseZone(g.t, line)...)
		}
	}
	m := new(dns.Msg).SetUpdate(zone)
	for _, alias := range aliases {
		name := alias.Header().Name
		below := func(owner string) bool { return owner != name && dns.IsSubDomain(name, owner) }
		if slices.ContainsFunc(owners, below) || slices.Contains(servers, name) {
			m.Remove([]dns.RR{alias})
		}
	}
	for _, ns := range only[*dns.NS](delegations) {
		if dns.IsSubDomain(zone, ns.Ns) && !slices.Contains(owners, strings.ToLower(ns.Ns)) {
			m.Remove([]dns.RR{ns})
		}
	}
	g.send(m)
}

func (g generator) question() (name string, qtype uint16) {
	if g.IntN(8) == 0 {
		name, _ = dns.ReverseAddr(g.address())
		return name, dns.TypePTR
	}
	zone := oneOf(g, ownZone, ownZone, ownZone, "again."+ownZone, childZone, childZone, siteZone)
	name = g.target(zone)
	return oneOf(g, name, name, name, name, name, "x."+name, "x."+name, oneOf(g, ownZone, childZone)), oneOf(g, questionTypes...)
}
