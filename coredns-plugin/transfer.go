package tenantzone

import (
	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/authority"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/rdata"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
)

// transferMessageSize is as far as compression pointers reach. A larger record gets a message of its own.
const transferMessageSize = 16 << 10

// transfer sends one version of a zone, whole. IXFR gets the same, which RFC 1995 §4 allows.
func transfer(a *authority.Authority, w dns.ResponseWriter, r *dns.Msg, name dnsname.Name, key *authority.Key) (int, error) {
	udp := (&request.Request{W: w, Req: r}).Proto() == "udp"
	if udp && r.Question[0].Qtype == dns.TypeAXFR {
		return refuse(w, r, refusal.Malformed.Because("AXFR needs TCP"))
	}
	z, release, no := a.Transfer(name, key)
	if no != nil {
		return refuse(w, r, no)
	}
	defer release()

	var records []dns.RR
	size := 0
	flush := func() (int, error) {
		m := reply(r)
		m.Authoritative, m.Answer = true, records
		records, size = nil, 0
		return send(w, m)
	}
	for e := range z.Transfer() {
		owner := e.Owner.String()
		for record := range e.Set.Records() {
			recordSize := len(e.Owner) + 11 + len(record.Data)
			if size > 0 && size+recordSize > transferMessageSize {
				if rcode, err := flush(); err != nil {
					return rcode, err
				}
			}
			records, size = append(records, rdata.RR(owner, e.Set.Type, e.Set.TTL, record.Data)), size+recordSize
		}
		if udp {
			break // the SOA alone tells the client to come back over TCP (RFC 1995 §2)
		}
	}
	return flush()
}
