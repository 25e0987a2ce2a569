package ctl_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestDoctorJudgesWhatTheServersReport(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"doctor_servers", "doctor_restored"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.operate(script, "RESOLVER="+w.resolver(), "DNS_TOKEN="+w.site.DNS.Token(), "LATER="+w.longAfterTheLastPoll(),
				"FAILING="+serverThatFails(t, "its store is new\x1b[2J"))
		})
	}
}

// longAfterTheLastPoll returns the URL of a proxy through which every server has been silent for years.
func (w *world) longAfterTheLastPoll() string {
	lastPoll := regexp.MustCompile(`"last_poll":"[^"]*"`)
	return inFrontOf(w.t, w.site.Host, func(rw http.ResponseWriter, r *http.Request, host http.Handler) bool {
		if !strings.HasSuffix(r.URL.Path, "/servers") {
			return false
		}
		r.Header.Del("Accept-Encoding")
		answer := httptest.NewRecorder()
		host.ServeHTTP(answer, r)
		_, _ = rw.Write(lastPoll.ReplaceAll(answer.Body.Bytes(), []byte(`"last_poll":"2020-01-02T03:04:05Z"`)))
		return true
	})
}

// serverThatFails starts a DNS server that answers SERVFAIL, and gives the reason only to a client that sends EDNS.
func serverThatFails(t *testing.T, reason string) string {
	t.Helper()
	address := stacktest.Port(t).V4().String()
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
		if query.IsEdns0() != nil {
			reply.SetEdns0(dns.MinMsgSize, false)
			reply.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_EDE{InfoCode: dns.ExtendedErrorCodeNotReady, ExtraText: reason}}
		}
		_ = w.WriteMsg(reply)
	})
	for _, network := range []string{"udp", "tcp"} {
		started := make(chan error, 2)
		server := &dns.Server{Addr: address, Net: network, Handler: handler, NotifyStartedFunc: func() { started <- nil }}
		go func() { started <- server.ListenAndServe() }()
		require.NoError(t, <-started)
		t.Cleanup(func() { _ = server.Shutdown() })
	}
	return address
}
