package tenantzone

import (
	"bufio"
	"slices"
	"strings"

	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/intake"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A tenant's history is the TXT set of history.<zone> in class CH, where it hides none of the tenant's own records. Type
// NULL there gives all of it, as data.
var historyLabel = dnsname.MustParse("history")

func init() { dnsserver.EnableChaos[pluginName] = struct{}{} }

func asksForHistory(r *dns.Msg, name dnsname.Name) bool {
	q := r.Question[0]
	hasType := q.Qtype == dns.TypeTXT || q.Qtype == dns.TypeNULL
	return r.Opcode == dns.OpcodeQuery && q.Qclass == dns.ClassCHAOS && hasType && name == name.Parent()+historyLabel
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

// streamHistory answers with a run of messages, like a transfer. Each has one NULL record with the next piece of the data,
// and the last has none.
func streamHistory(core *intake.Intake, w dns.ResponseWriter, r *dns.Msg, name dnsname.Name, in *dnsrequest.Request) (int, error) {
	if (&request.Request{W: w, Req: r}).Proto() == "udp" {
		return refuse(w, r, refusal.Malformed.Because("the whole history needs TCP"))
	}
	out := bufio.NewWriterSize(pieceWriter{w, r}, transferMessageSize)
	refused := core.WriteHistory(out, name.Parent(), in)
	if refused != nil {
		return refuse(w, r, refused)
	}
	if err := out.Flush(); err != nil {
		return dns.RcodeSuccess, err
	}
	return send(w, reply(r))
}

// pieceWriter sends what is written to it as replies to a query.
type pieceWriter struct {
	w     dns.ResponseWriter
	query *dns.Msg
}

func (p pieceWriter) Write(data []byte) (sent int, err error) {
	header := dns.RR_Header{Name: p.query.Question[0].Name, Rrtype: dns.TypeNULL, Class: dns.ClassCHAOS}
	for piece := range slices.Chunk(data, transferMessageSize) {
		m := reply(p.query)
		m.Answer = []dns.RR{&dns.NULL{Hdr: header, Data: string(piece)}}
		if err := p.w.WriteMsg(m); err != nil {
			return sent, err
		}
		sent += len(piece)
	}
	return sent, nil
}
