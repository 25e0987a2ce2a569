package etcd_test

import (
	"os"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/relay"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

func signed(t *testing.T, tenant *stack.Tenant, m *dns.Msg) []byte {
	t.Helper()
	tenant.Key.Sign(m)
	raw, _, err := dns.TsigGenerate(m, tenant.Key.Secret, "", false)
	require.NoError(t, err)
	return raw
}

func (s *server) resend(raw []byte) answer {
	s.t.Helper()
	conn, err := dns.DialTimeout("tcp", s.Addr().String(), patience)
	require.NoError(s.t, err)
	defer conn.Close()
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = conn.Write(raw)
	require.NoError(s.t, err)
	var header dns.Header
	_, err = conn.ReadMsgHeader(&header)
	require.NoError(s.t, err)
	return answer(dns.RcodeToString[int(header.Bits&0xf)])
}

func TestNoServerCarriesOutWhatAnotherHas(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := w.servers(2)
	first, second := servers[0], servers[1]
	add := signed(t, w.demo, claim(w.demo, "www", "v"))
	require.Equal(t, noError, first.resend(add))
	require.Equal(t, noError, second.resend(add), "though its prerequisite no longer holds")
	second.apply(w.demo, remove(w.demo, "www"))
	for _, s := range servers {
		require.Equal(t, refused, s.resend(add))
	}

	// An empty etcd is filled with a checkpoint, so this is what a server that was away for long has to go by.
	second.Process.Kill()
	require.NoError(t, os.RemoveAll(second.DataDir))
	require.NoError(t, w.etcd.DeletePrefix(t.Context(), "/tenantzone/"))
	first.awaitUpdates(w.demo)
	second.restart()
	second.awaitUpdates(w.demo)
	require.Equal(t, refused, second.resend(add))
	second.requireText(w.demo, "www")
}

func TestARetryAfterSERVFAILIsTriedAnew(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	s, add := w.server(), signed(t, w.demo, set(w.demo, "www", "v"))
	s.toEtcd.Set(relay.Cut)
	require.Equal(t, servFail, s.resend(add))
	s.toEtcd.Set(relay.None)
	s.awaitUpdates(w.demo)
	require.Equal(t, noError, s.resend(add))
	s.requireText(w.demo, "www", "v")
}
