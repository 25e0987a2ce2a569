package tenantzone

import (
	"bufio"

	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/intake"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A zone's listing is the NULL set of records.<zone> in class CH, beside its history.
var listingLabel = dnsname.MustParse("records")

func asksForListing(r *dns.Msg, name dnsname.Name) bool {
	q := r.Question[0]
	return r.Opcode == dns.OpcodeQuery && q.Qclass == dns.ClassCHAOS && q.Qtype == dns.TypeNULL && name == name.Parent()+listingLabel
}

// streamListing answers in pieces, as streamHistory does.
func streamListing(core *intake.Intake, w dns.ResponseWriter, r *dns.Msg, name dnsname.Name, key *keyring.Key) (int, error) {
	if (&request.Request{W: w, Req: r}).Proto() == "udp" {
		return refuse(w, r, refusal.Malformed.Because("a listing of records needs TCP"))
	}
	out := bufio.NewWriterSize(pieceWriter{w, r}, transferMessageSize)
	refused, err := core.WriteListing(out, name.Parent(), key)
	if refused != nil {
		return refuse(w, r, refused)
	}
	if err == nil {
		err = out.Flush()
	}
	if err != nil {
		return dns.RcodeSuccess, err
	}
	return send(w, reply(r))
}
