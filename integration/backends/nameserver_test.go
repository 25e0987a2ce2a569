package backends_test

import (
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/port"
)

// nameServer answers queries from a back end's forward zone, as a service's own name servers do. It can fall behind.
type nameServer struct {
	w    *world
	addr string

	mu sync.Mutex
	// frozen, unless it is nil, is served in place of the zone.
	frozen []dns.RR
}

func (w *world) nameServer() *nameServer {
	w.t.Helper()
	reserved, err := port.Reserve()
	require.NoError(w.t, err)
	w.t.Cleanup(reserved.Release)
	s := &nameServer{w: w, addr: reserved.V4().String()}
	packets, err := net.ListenPacket("udp", s.addr)
	require.NoError(w.t, err)
	streams, err := net.Listen("tcp", s.addr)
	require.NoError(w.t, err)
	for _, server := range []*dns.Server{{PacketConn: packets}, {Listener: streams}} {
		started := make(chan struct{})
		server.Handler, server.NotifyStartedFunc = s, func() { close(started) }
		go func() { _ = server.ActivateAndServe() }()
		<-started
		w.t.Cleanup(func() { _ = server.Shutdown() })
	}
	return s
}

// freeze keeps the zone as it is now, until catchUp.
func (s *nameServer) freeze() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frozen = append([]dns.RR{}, s.w.Records(s.w.t, s.w.Zone())...)
}

func (s *nameServer) catchUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frozen = nil
}

func (s *nameServer) ServeDNS(out dns.ResponseWriter, query *dns.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	zone := s.frozen
	if zone == nil {
		zone = s.w.Records(s.w.t, s.w.Zone())
	}
	reply := new(dns.Msg).SetReply(query)
	s.answer(reply, zone, dns.CanonicalName(query.Question[0].Name), query.Question[0].Qtype)
	_ = out.WriteMsg(reply)
}

// answer knows of delegations, of CNAMEs, and of a wildcard beside the name.
func (s *nameServer) answer(reply *dns.Msg, zone []dns.RR, name string, rrtype uint16) {
	reply.Ns = pick(zone, func(h *dns.RR_Header) bool {
		isOwnDS := h.Name == name && rrtype == dns.TypeDS
		return h.Rrtype == dns.TypeNS && h.Name != s.w.Zone() && dns.IsSubDomain(h.Name, name) && !isOwnDS
	})
	reply.Authoritative = len(reply.Ns) == 0
	if !reply.Authoritative {
		return
	}
	own := pick(zone, func(h *dns.RR_Header) bool { return h.Name == name })
	if len(own) == 0 {
		_, above, _ := strings.Cut(name, ".")
		own = pick(zone, func(h *dns.RR_Header) bool { return h.Name == "*."+above })
	}
	for _, rr := range pick(own, func(h *dns.RR_Header) bool { return h.Rrtype == rrtype || h.Rrtype == dns.TypeCNAME }) {
		rr = dns.Copy(rr)
		rr.Header().Name = name
		reply.Answer = append(reply.Answer, rr)
		if alias, ok := rr.(*dns.CNAME); ok && rrtype != dns.TypeCNAME {
			s.answer(reply, zone, alias.Target, rrtype)
		}
	}
}

func pick(rrs []dns.RR, test func(*dns.RR_Header) bool) []dns.RR {
	return slices.DeleteFunc(slices.Clone(rrs), func(rr dns.RR) bool { return !test(rr.Header()) })
}

// eachService is eachProvider for what only a service does. Other packages test the same commands with RFC 2136.
func eachService(t *testing.T, scenario func(t *testing.T, w *world)) {
	t.Helper()
	for _, h := range harnesses {
		if h.provider != "rfc2136" {
			t.Run(h.provider, func(t *testing.T) {
				t.Parallel()
				scenario(t, newWorld(t, h))
			})
		}
	}
}
