package tenantzone

import (
	"cmp"
	"context"
	"net/netip"

	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/pkg/fall"
	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/intake"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/render"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/transport"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// handler is the plugin's place in one server block's chain.
type handler struct {
	backend *backend
	block   *dnsserver.Config
	fall    fall.F
	next    plugin.Handler
}

// Name implements plugin.Handler.
func (*handler) Name() string { return pluginName }

// Ready implements ready.Readiness.
func (h *handler) Ready() bool {
	return h.backend.active.Load() && h.backend.opened.Load().Views.Ready()
}

// ServeDNS implements plugin.Handler.
func (h *handler) ServeDNS(ctx context.Context, w dns.ResponseWriter, r *dns.Msg) (int, error) {
	a, q := h.backend.opened.Load(), r.Question[0]
	// A request from another listener, such as https://, has none of this, and counts as unsigned.
	in, ok := dnsrequest.FromContext(ctx)
	if !ok {
		in = &dnsrequest.Request{}
	}
	if r.Opcode == dns.OpcodeUpdate {
		return serveUpdate(a.Intake, w, r, in)
	}

	name, err := dnsname.Parse(q.Name)
	if err != nil {
		return refuse(w, r, refusal.Malformed.Because("%v", err))
	}
	if asksForHistory(r, name) {
		if q.Qtype == dns.TypeNULL {
			return streamHistory(a.Intake, w, r, name, in)
		}
		return sendHistory(a.Intake, w, r, name, in.Key)
	}
	if asksForListing(r, name) {
		return streamListing(a.Intake, w, r, name, in.Key)
	}
	by := views.Asker{Key: in.Key, Source: in.Source}
	if in.Message == nil {
		address, _ := netip.ParseAddr((&request.Request{W: w}).IP())
		by.Source = address.Unmap().WithZone("")
	}
	var z *zone.Zone
	ours := r.Opcode == dns.OpcodeQuery && q.Qclass == dns.ClassINET
	if ours {
		z = a.Views.FindFor(name, q.Qtype, by)
	}
	if ours && z == nil {
		if refused := a.Views.CheckName(name, by); refused != nil {
			return refuse(w, r, refused)
		}
	}
	switch {
	case z == nil && h.fall.Through(q.Name):
		return plugin.NextOrFailure(pluginName, h.next, ctx, w, r)
	case ours && (q.Qtype == dns.TypeAXFR || q.Qtype == dns.TypeIXFR):
		return transfer(a.Peers, w, r, name, by)
	case z == nil:
		// The refusal does not tell a zone that is hidden from one that is not there.
		notServed := refusal.NotServed.Because("no zone here holds this name, and this server does not recurse")
		return refuse(w, r, cmp.Or(a.Peers.CheckAddress(name, by), notServed))
	}
	opt := r.IsEdns0()
	answer := z.Lookup(zone.Question{Name: name, Type: q.Qtype, DNSSECOK: opt != nil && opt.Do()})
	transport.AnsweredFrom(ctx, answer.Wildcard)
	m, err := render.Message(r, &answer)
	if err != nil {
		return dns.RcodeServerFailure, err
	}
	return h.sendAnswer(w, withOPT(m, r))
}

// sendAnswer leaves m with signatures that the log plugin can read, which it does once this has returned.
func (h *handler) sendAnswer(w dns.ResponseWriter, m *dns.Msg) (int, error) {
	if h.block.Handler("rewrite") != nil { // That passes on a copy of m, which cannot be changed afterwards.
		if err := render.ParseSignatures(m); err != nil {
			return dns.RcodeServerFailure, err
		}
	}
	status, err := send(w, m)
	return status, cmp.Or(err, render.ParseSignatures(m))
}

// serveUpdate is the way of an update that the fast path does not take: one over TCP or TLS, with EDNS, unsigned, or
// that had to wait for a poll, and every update of a server block that cannot skip its chain. A bad signature never gets here.
func serveUpdate(core *intake.Intake, w dns.ResponseWriter, r *dns.Msg, in *dnsrequest.Request) (int, error) {
	if in.Message == nil {
		return refuse(w, r, refusal.Unsigned.Because("send updates over UDP, TCP or TLS, where signatures are checked"))
	}
	option := leaseOption(r)
	var asked update.Lease
	if option != nil {
		asked = update.Asked(option)
	}
	outcome := make(chan *refusal.Refusal, 1)
	core.Submit(in, asked, func(refused *refusal.Refusal) { outcome <- refused })
	refused := <-outcome
	if refused != nil {
		return refuse(w, r, refused)
	}
	m := reply(r)
	if option != nil { // the granted lease, in the form in which it was asked for (RFC 9664 §4.3)
		granted := in.Key.Lease(asked)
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

// reply starts a response.
func reply(r *dns.Msg) *dns.Msg { return withOPT(new(dns.Msg).SetReply(r), r) }

// withOPT gives the response m an OPT record of its own, since CoreDNS would send back the client's with its options.
func withOPT(m, r *dns.Msg) *dns.Msg {
	if opt := r.IsEdns0(); opt != nil {
		m.SetEdns0(opt.UDPSize(), opt.Do())
	}
	return m
}

// refuse gives the reason as an extended error (RFC 8914) to a client that speaks EDNS.
func refuse(w dns.ResponseWriter, r *dns.Msg, refused *refusal.Refusal) (int, error) {
	m := reply(r)
	m.Rcode = refused.Rule.Rcode
	if opt := m.IsEdns0(); opt != nil {
		code := dns.ExtendedErrorCodeOther
		switch {
		case refused.Rule == refusal.NotServed:
			code = dns.ExtendedErrorCodeNotAuthoritative
		case refused.Rule == refusal.HeldBack:
			code = dns.ExtendedErrorCodeNotReady
		case m.Rcode == dns.RcodeRefused:
			code = dns.ExtendedErrorCodeProhibited
		}
		opt.Option = append(opt.Option, &dns.EDNS0_EDE{InfoCode: code, ExtraText: refused.Text})
	}
	return send(w, m)
}

// send writes the response. Whatever its rcode, success is what tells CoreDNS that one was written.
func send(w dns.ResponseWriter, m *dns.Msg) (int, error) { return dns.RcodeSuccess, w.WriteMsg(m) }
