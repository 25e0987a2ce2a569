package tenantzone

import (
	"slices"
	"strings"

	"github.com/coredns/coredns/core/dnsserver"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/intake"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A tenant's history is the TXT set of history.<zone> in class CH, where it hides none of the tenant's own records.
var historyLabel = dnsname.MustParse("history")

func init() { dnsserver.EnableChaos[pluginName] = struct{}{} }

func asksForHistory(r *dns.Msg, name dnsname.Name) bool {
	q := r.Question[0]
	return r.Opcode == dns.OpcodeQuery && q.Qclass == dns.ClassCHAOS && q.Qtype == dns.TypeTXT && name == name.Parent()+historyLabel
}

// sendHistory answers with one TXT record for each event.
func sendHistory(core *intake.Intake, w dns.ResponseWriter, r *dns.Msg, name dnsname.Name, key *keyring.Key) (int, error) {
	events, refused := core.ReadHistory(name.Parent(), key)
	if refused != nil {
		return refuse(w, r, refused)
	}
	m := reply(r)
	m.Authoritative = true
	for _, e := range events {
		txt := &dns.TXT{Hdr: dns.RR_Header{Name: r.Question[0].Name, Rrtype: dns.TypeTXT, Class: dns.ClassCHAOS}}
		for part := range slices.Chunk([]byte(e.String()), 255) {
			// The library reads these strings in zone-file syntax.
			txt.Txt = append(txt.Txt, strings.ReplaceAll(string(part), `\`, `\\`))
		}
		m.Answer = append(m.Answer, txt)
	}
	return send(w, m)
}
