package tenantzone

import (
	"iter"

	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/peers"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// transferMessageSize is as far as compression pointers reach. A larger record gets a message of its own.
const transferMessageSize = 16 << 10

// transfer sends one version of a zone: whole, or as the changes since the client's serial (RFC 1995).
func transfer(secondaries *peers.Peers, w dns.ResponseWriter, r *dns.Msg, name dnsname.Name, by views.Asker) (int, error) {
	udp := (&request.Request{W: w, Req: r}).Proto() == "udp"
	if udp && r.Question[0].Qtype == dns.TypeAXFR {
		return refuse(w, r, refusal.Malformed.Because("AXFR needs TCP"))
	}
	t, refused := secondaries.BeginTransfer(name, by)
	if refused != nil {
		return refuse(w, r, refused)
	}
	current := false
	defer func() { t.End(current) }()

	ours, records := t.Zone.Head().Serial(), t.Zone.Transfer()
	theirs, incremental := clientSerial(r)
	if udp || incremental && !zone.SerialAfter(ours, theirs) {
		// The SOA alone says that there is nothing newer, or over UDP that the client must come back over TCP (§2).
		current = incremental && theirs == ours
		return sendRecords(w, r, t, func(yield func(zone.RR) bool) { yield(t.Zone.SOA(ours)) })
	}
	if incremental {
		if changes := t.Since(theirs); len(changes) > 0 {
			records = journal.Increments(t.Zone, changes)
		}
	}
	rcode, err := sendRecords(w, r, t, records)
	current = err == nil
	return rcode, err
}

func clientSerial(r *dns.Msg) (serial uint32, incremental bool) {
	if r.Question[0].Qtype == dns.TypeIXFR && len(r.Ns) > 0 {
		if soa, ok := r.Ns[0].(*dns.SOA); ok {
			return soa.Serial, true
		}
	}
	return 0, false
}

func sendRecords(w dns.ResponseWriter, r *dns.Msg, t *peers.Transfer, records iter.Seq[zone.RR]) (int, error) {
	var answer []dns.RR
	size := 0
	flush := func() (int, error) {
		m := reply(r)
		m.Authoritative, m.Answer = true, answer
		if size > transferMessageSize/2 { // A small zone, or a check of the serial, costs no more than a query.
			t.Pace(size)
		}
		answer, size = nil, 0
		return send(w, m)
	}
	for rr := range records {
		recordSize := len(rr.Owner) + 11 + len(rr.Data)
		if size > 0 && size+recordSize > transferMessageSize {
			if rcode, err := flush(); err != nil {
				return rcode, err
			}
		}
		answer, size = append(answer, rdata.RR(rr.Owner.String(), rr.Type, rr.TTL, rr.Data)), size+recordSize
	}
	return flush()
}
