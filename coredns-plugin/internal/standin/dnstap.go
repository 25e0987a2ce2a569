package standin

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/dnstap"
	tap "github.com/dnstap/golang-dnstap"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Taps returns the handlers of a block's dnstap directives, of which CoreDNS lists only the first.
func Taps(h plugin.Handler) (taps []*dnstap.Dnstap) {
	for {
		next, ok := h.(*dnstap.Dnstap)
		if !ok {
			return taps
		}
		taps = append(taps, next)
		h = next.Next
	}
}

func readTaps(first *dnstap.Dnstap) ([]*dnstap.Dnstap, error) {
	taps := Taps(first)
	for _, t := range taps {
		if placeholder.MatchString(t.ExtraFormat) {
			return nil, errors.New("dnstap with a placeholder in extra")
		}
	}
	return taps, nil
}

// tapped is an exchange that waits to be given to the plugin, which encodes its messages and sends them.
type tapped struct {
	taps           []*dnstap.Dnstap
	from           netip.AddrPort
	stream         bool
	asked, replied time.Time
	request, reply []byte // only if a tap wants them
}

func (r *Recorder) tap(taps []*dnstap.Dnstap, x *Exchange, names *dnsname.Scratch) tapped {
	t := tapped{taps: taps, from: x.From, stream: x.Stream, asked: x.At, replied: x.At.Add(x.Duration)}
	if !slices.ContainsFunc(taps, func(t *dnstap.Dnstap) bool { return t.IncludeRawMessage }) {
		return t
	}
	r.renderReply(x, names)
	both := slices.Concat(x.Request[:x.RequestSize], r.reply)
	t.request, t.reply = both[:x.RequestSize], both[x.RequestSize:]
	if x.RequestSize < len(x.Request) { // Without the cookie, the OPT record ends with the length of no data.
		binary.BigEndian.PutUint16(t.request[x.RequestSize-2:], 0)
	}
	return t
}

// renderReply writes the reply as the plugin would see it: with the client's own size in its OPT record, with no cookie,
// and compressed only where request.Scrub would ask for that.
func (r *Recorder) renderReply(x *Exchange, names *dnsname.Scratch) {
	const unfragmentedIPv4, unfragmentedIPv6 = 1480, 1220
	limit := x.clientLimit()
	switch {
	case x.Stream:
	case x.From.Addr().Unmap().Is4():
		limit = min(limit, unfragmentedIPv4)
	default:
		limit = min(limit, unfragmentedIPv6)
	}
	if x.ResponseSize > limit {
		r.reply = append(r.reply[:0], x.Reply...)
	} else {
		r.reply = r.writer.Uncompressed(r.reply, x.Question, x.Answer, names)
	}
	if x.EDNS {
		r.reply = wire.AppendOPT(r.reply, x.UDPSize, x.Answer.Rcode, x.DNSSECOK, nil)
	}
}

func sendTapped(all []tapped) {
	for i := range all {
		for _, to := range all[i].taps {
			query, response := all[i].messages(to.IncludeRawMessage)
			to.TapMessage(query)
			to.TapMessage(response)
		}
	}
}

// messages makes both messages, and all that they point to, in one allocation.
func (t *tapped) messages(full bool) (query, response *tap.Message) {
	m := &struct {
		query, response                      tap.Message
		queryType, responseType              tap.Message_Type
		family                               tap.SocketFamily
		protocol                             tap.SocketProtocol
		address                              [net.IPv6len]byte
		askedSeconds, repliedSeconds         uint64
		askedNanos, repliedNanos, clientPort uint32
	}{
		queryType: tap.Message_CLIENT_QUERY, responseType: tap.Message_CLIENT_RESPONSE,
		family: tap.SocketFamily_INET6, protocol: tap.SocketProtocol_UDP,
		address: t.from.Addr().As16(), clientPort: uint32(t.from.Port()),
		askedSeconds: uint64(t.asked.Unix()), askedNanos: uint32(t.asked.Nanosecond()),
		repliedSeconds: uint64(t.replied.Unix()), repliedNanos: uint32(t.replied.Nanosecond()),
	}
	address := net.IP(m.address[:])
	if short := address.To4(); short != nil {
		m.family, address = tap.SocketFamily_INET, short
	}
	if t.stream {
		m.protocol = tap.SocketProtocol_TCP
	}
	query, response = &m.query, &m.response
	for _, each := range [...]*tap.Message{query, response} {
		each.SocketFamily, each.SocketProtocol = &m.family, &m.protocol
		each.QueryAddress, each.QueryPort = address, &m.clientPort
		each.QueryTimeSec, each.QueryTimeNsec = &m.askedSeconds, &m.askedNanos
	}
	query.Type, response.Type = &m.queryType, &m.responseType
	response.ResponseTimeSec, response.ResponseTimeNsec = &m.repliedSeconds, &m.repliedNanos
	if full {
		query.QueryMessage, response.ResponseMessage = t.request, t.reply
	}
	return query, response
}
