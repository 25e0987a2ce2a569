// Package sessiontest gives unit tests a session, and a small DNS server on loopback for it to change.
// The server knows no wildcards or delegations, and checks no prerequisites. The tests in integration/ use the real one.
package sessiontest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/resolver"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// The server's zones, and the key that it accepts.
const (
	Zone    = "lab.test."
	Reverse = "2.0.192.in-addr.arpa."
	KeyName = "key."
	Secret  = "c2VjcmV0"
)

// Server is the primary of Zone and Reverse.
type Server struct {
	Address string

	mu      sync.Mutex
	records []dns.RR
	judge   func(update *dns.Msg) (rcode int)
}

// New starts a server, and returns a session with a key file for it. The session does not retry.
func New(t *testing.T) (*session.Session, *Server) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := &Server{Address: listener.Addr().String()}
	started := make(chan struct{})
	server := &dns.Server{
		Listener: listener, Handler: s, TsigSecret: map[string]string{KeyName: Secret}, NotifyStartedFunc: func() { close(started) },
		MsgAcceptFunc: func(dns.Header) dns.MsgAcceptAction { return dns.MsgAccept },
	}
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })

	keyFile := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(keyFile, fmt.Appendf(nil, "key %q { algorithm hmac-sha256; secret %q; };", KeyName, Secret), 0o600))
	given := settings.Settings{KeyFile: keyFile, Server: s.Address, Zones: []string{Zone, Reverse}, StateDir: t.TempDir()}
	given.Resolver = resolver.None
	return &session.Session{Settings: given}, s
}

// JudgeUpdates has the server apply only the updates for which judge returns NOERROR. With nil it applies them all.
func (s *Server) JudgeUpdates(judge func(update *dns.Msg) (rcode int)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.judge = judge
}

// Records returns sorted lines of NAME TYPE DATA, with names relative to their zones.
func (s *Server) Records() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	relative := strings.NewReplacer("."+Zone, "", "."+Reverse, "")
	var lines []string
	for _, rr := range s.records {
		fields := strings.SplitN(relative.Replace(rr.String()), "\t", 5)
		lines = append(lines, fields[0]+" "+fields[3]+" "+fields[4])
	}
	return slices.Sorted(slices.Values(lines))
}

// ServeDNS answers a query, a transfer or an update.
func (s *Server) ServeDNS(w dns.ResponseWriter, request *dns.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := new(dns.Msg).SetReply(request)
	reply.Authoritative = true
	q := request.Question[0]
	switch {
	case !dns.IsSubDomain(Zone, q.Name) && !dns.IsSubDomain(Reverse, q.Name):
		reply.Rcode = dns.RcodeRefused
	case request.Opcode == dns.OpcodeUpdate:
		reply.Rcode = s.update(request)
	default:
		reply.Answer = s.answer(q)
	}
	if request.IsTsig() != nil {
		reply.SetTsig(KeyName, dns.HmacSHA256, 300, time.Now().Unix())
	}
	_ = w.WriteMsg(reply)
}

func (s *Server) answer(q dns.Question) (rrs []dns.RR) {
	for _, rr := range s.records {
		h := rr.Header()
		asked := h.Name == q.Name && (q.Qtype == h.Rrtype || q.Qtype == dns.TypeANY)
		if asked || (q.Qtype == dns.TypeAXFR && dns.IsSubDomain(q.Name, h.Name)) {
			rrs = append(rrs, rr)
		}
	}
	soa := []dns.RR{&dns.SOA{
		Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeSOA, Class: dns.ClassINET}, Ns: "ns.", Mbox: "me.", Serial: 10,
	}}
	switch q.Qtype {
	case dns.TypeSOA:
		return soa
	case dns.TypeAXFR:
		return slices.Concat(soa, rrs, soa)
	}
	return rrs
}

func (s *Server) update(request *dns.Msg) (rcode int) {
	if s.judge != nil {
		rcode = s.judge(request)
	}
	if rcode != dns.RcodeSuccess {
		return rcode
	}
	for _, rr := range request.Ns {
		h := rr.Header()
		class := h.Class
		h.Class = dns.ClassINET
		s.records = slices.DeleteFunc(s.records, func(old dns.RR) bool {
			return dns.IsDuplicate(old, rr) || (class == dns.ClassANY && old.Header().Name == h.Name)
		})
		if class == dns.ClassINET {
			s.records = append(s.records, rr)
		}
	}
	return rcode
}
