package faultproxy

import (
	"net"
	"net/netip"

	"github.com/miekg/dns"
)

// ServeDNS puts the proxy before a DNS server, over TCP, until the listener is closed. It cannot sign a reply, so a request that
// is Throttled gets SERVFAIL, which a client takes without a signature.
func (p *Proxy) ServeDNS(listener net.Listener, server netip.AddrPort) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go p.relayDNS(&dns.Conn{Conn: client}, server)
	}
}

// relayDNS passes messages on as they are, since they are signed.
func (p *Proxy) relayDNS(client *dns.Conn, addr netip.AddrPort) {
	defer client.Close()
	server, err := dns.Dial("tcp", addr.String())
	if err != nil {
		return
	}
	defer server.Close()
	for {
		raw, err := client.ReadMsgHeader(nil)
		var request dns.Msg
		if err != nil || request.Unpack(raw) != nil {
			return
		}
		kind := classifyDNS(&request)
		switch fault := p.admit(kind); fault {
		case Lost:
			return
		case Throttled:
			_ = client.WriteMsg(new(dns.Msg).SetRcode(&request, dns.RcodeServerFailure)) // The next read shows a failure.
		default:
			if _, err := server.Write(raw); err != nil || !relayReplies(client, server, kind, fault) {
				return
			}
		}
	}
}

func classifyDNS(request *dns.Msg) Kind {
	switch {
	case request.Opcode == dns.OpcodeUpdate && len(request.Ns) > 0:
		return Write
	case len(request.Question) == 1 && request.Question[0].Qtype == dns.TypeAXFR:
		return Page
	}
	return Other
}

// relayReplies reports whether the connection can go on. A transfer ends with its second SOA.
func relayReplies(client, server *dns.Conn, kind Kind, fault Fault) bool {
	for soas := 0; ; {
		raw, err := server.ReadMsgHeader(nil)
		var reply dns.Msg
		if err != nil || reply.Unpack(raw) != nil || fault == Applied {
			return false
		}
		for _, rr := range reply.Answer {
			if rr.Header().Rrtype == dns.TypeSOA {
				soas++
			}
		}
		last := kind != Page || soas == 2 || reply.Rcode != dns.RcodeSuccess
		if last && fault == Cut {
			return false
		}
		_, err = client.Write(raw)
		if last || err != nil {
			return err == nil
		}
	}
}
