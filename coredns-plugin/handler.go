package tenantzone

import (
	"context"
	"net/netip"

	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/pkg/fall"
	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/authority"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/listener"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/rdata"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// handler is the plugin's place in one server block's chain.
type handler struct {
	backend *backend
	fall    fall.F
	next    plugin.Handler
}

// Name implements plugin.Handler.
func (*handler) Name() string { return pluginName }

// Ready implements ready.Readiness.
func (h *handler) Ready() bool {
	a := h.backend.opened.Load()
	return a != nil && a.Ready()
}

// ServeDNS implements plugin.Handler.
func (h *handler) ServeDNS(ctx context.Context, w dns.ResponseWriter, r *dns.Msg) (int, error) {
	a, q := h.backend.opened.Load(), r.Question[0]
	// A request from another listener, such as https://, has none of this, and counts as unsigned.
	in, _ := ctx.Value(admittedKey{}).(admitted)
	if r.Opcode == dns.OpcodeUpdate {
		return serveUpdate(a, w, r, in)
	}

	name, err := dnsname.Parse(q.Name)
	if err != nil {
		return refuse(w, r, refusal.Malformed.Because("%v", err))
	}
	if asksForHistory(r, name) {
		return sendHistory(a, w, r, name, in.key)
	}
	by := authority.Asker{Key: in.key, Source: in.source}
	if in.message == nil {
		address, _ := netip.ParseAddr((&request.Request{W: w}).IP())
		by.Source = address.Unmap().WithZone("")
	}
	var z *zone.Zone
	ours := r.Opcode == dns.OpcodeQuery && q.Qclass == dns.ClassINET
	if ours {
		z = find(a, name, q.Qtype, by)
	}
	if ours && z == nil {
		if no := a.HeldBack(name, by); no != nil {
			return refuse(w, r, no)
		}
	}
	switch {
	case z == nil && h.fall.Through(q.Name):
		return plugin.NextOrFailure(pluginName, h.next, ctx, w, r)
	case ours && (q.Qtype == dns.TypeAXFR || q.Qtype == dns.TypeIXFR):
		return transfer(a, w, r, name, by)
	case z == nil:
		return refuse(w, r, a.NotFound(name, by))
	}
	answer := z.Lookup(name, q.Qtype)
	listener.AnsweredFrom(ctx, answer.Wildcard)
	return send(w, render(r, name, answer))
}

func serveUpdate(a *authority.Authority, w dns.ResponseWriter, r *dns.Msg, in admitted) (int, error) {
	if in.message == nil {
		return refuse(w, r, refusal.Unsigned.Because("send updates over UDP, TCP or TLS, where signatures are checked"))
	}
	option := leaseOption(r)
	var asked update.Lease
	if option != nil {
		asked = update.Asked(option)
	}
	if no := a.Update(in.message, in.key, in.source, asked); no != nil {
		return refuse(w, r, no)
	}
	m := reply(r)
	if option != nil { // the granted lease, in the form in which it was asked for (RFC 9664 §4.3)
		granted := in.key.Grant(asked)
		opt := m.IsEdns0()
		opt.Option = append(opt.Option, &dns.EDNS0_UL{Lease: granted.Records, KeyLease: min(granted.Keys, option.KeyLease)})
	}
	return send(w, m)
}

func leaseOption(r *dns.Msg) *dns.EDNS0_UL {
	if opt := r.IsEdns0(); opt != nil {
		for _, o := range opt.Option {
			if lease, ok := o.(*dns.EDNS0_UL); ok {
				return lease
			}
		}
	}
	return nil
}

// find picks the zone that answers. A zone's DS set is its parent's, where that is served too (RFC 4035 §3.1.4.1).
func find(a *authority.Authority, name dnsname.Name, qtype uint16, by authority.Asker) *zone.Zone {
	if qtype == dns.TypeDS {
		if z := a.Find(name.Parent(), by); z != nil {
			return z
		}
	}
	return a.Find(name, by)
}

// reply starts a response. It has an OPT of its own, since CoreDNS would send back the client's with its options.
func reply(r *dns.Msg) *dns.Msg {
	m := new(dns.Msg).SetReply(r)
	if opt := r.IsEdns0(); opt != nil {
		m.SetEdns0(opt.UDPSize(), opt.Do())
	}
	return m
}

func render(r *dns.Msg, name dnsname.Name, a zone.Answer) *dns.Msg {
	records := func(entries []zone.Entry) (rrs []dns.RR) {
		for _, e := range entries {
			owner := r.Question[0].Name // in the asker's spelling
			if e.Owner != name {
				owner = e.Owner.String()
			}
			for record := range e.Set.Records() {
				rrs = append(rrs, rdata.RR(owner, e.Set.Type, e.Set.TTL, record.Data))
			}
		}
		return rrs
	}
	m := reply(r)
	m.Rcode, m.Authoritative = a.Rcode, a.Authoritative
	m.Answer, m.Ns, m.Extra = records(a.Answer), records(a.Authority), append(records(a.Additional), m.Extra...)
	return m
}

// refuse gives the reason as an extended error (RFC 8914) to a client that speaks EDNS.
func refuse(w dns.ResponseWriter, r *dns.Msg, no *refusal.Refusal) (int, error) {
	m := reply(r)
	m.Rcode = no.Rule.Rcode
	if opt := m.IsEdns0(); opt != nil {
		code := dns.ExtendedErrorCodeOther
		if no.Rule == refusal.NotServed {
			code = dns.ExtendedErrorCodeNotAuthoritative
		} else if no.Rule == refusal.HeldBack {
			code = dns.ExtendedErrorCodeNotReady
		} else if m.Rcode == dns.RcodeRefused {
			code = dns.ExtendedErrorCodeProhibited
		}
		opt.Option = append(opt.Option, &dns.EDNS0_EDE{InfoCode: code, ExtraText: no.Text})
	}
	return send(w, m)
}

// send writes the response. Whatever its rcode, success is what tells CoreDNS that one was written.
func send(w dns.ResponseWriter, m *dns.Msg) (int, error) { return dns.RcodeSuccess, w.WriteMsg(m) }
