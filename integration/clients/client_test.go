package clients_test

import (
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

const patience = 30 * time.Second

// client sends the messages of the programs that are imitated. Unlike most of them, it takes no unsigned reply to a
// signed request.
type client struct {
	t               *testing.T
	network, server string
	key             stack.Key
}

// client has the tenant's default key.
func (w *world) client(network string) client {
	return client{t: w.t, network: network, server: w.server.Addr().String(), key: w.tenant.Key}
}

func (c client) exchange(m *dns.Msg, secrets map[string]string) (*dns.Msg, error) {
	reply, _, err := (&dns.Client{Net: c.network, Timeout: patience, TsigSecret: secrets}).Exchange(m, c.server)
	return reply, err
}

// ask sends an unsigned query.
func (c client) ask(m *dns.Msg) *dns.Msg {
	c.t.Helper()
	reply, err := c.exchange(m, nil)
	require.NoError(c.t, err)
	return reply
}

// send signs an update, and requires a signed reply with this rcode.
func (c client) send(m *dns.Msg, rcode int) {
	c.t.Helper()
	m.Id = dns.Id() // A client that tries again makes a new message. The same bytes would be a replay.
	reply, err := c.exchange(m, c.key.Sign(m))
	require.NoError(c.t, err)
	require.NotNil(c.t, reply.IsTsig(), "the reply is not signed")
	require.Equal(c.t, dns.RcodeToString[rcode], dns.RcodeToString[reply.Rcode])
}

// transfer returns a zone without its closing SOA, and how many messages it took. The library fails on any that is not signed.
func (c client) transfer(apex string) (records []dns.RR, messages int) {
	c.t.Helper()
	m := new(dns.Msg).SetAxfr(apex)
	envelopes, err := (&dns.Transfer{DialTimeout: patience, ReadTimeout: patience, TsigSecret: c.key.Sign(m)}).In(m, c.server)
	require.NoError(c.t, err)
	for envelope := range envelopes {
		require.NoError(c.t, envelope.Error)
		records = append(records, envelope.RR...)
		messages++
	}
	return records[:len(records)-1], messages
}

func newUpdate() *dns.Msg { return new(dns.Msg).SetUpdate(zone) }
