// Package zones_test follows further zones and delegations from a real host to bin/coredns and real resolvers.
package zones_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

type fields = stack.Fields

const (
	own   = "tdemo." + stack.Domain
	child = "lab." + own
	shop  = "shop.example.org"
)

// newSite has a second pool, edge, and the tenant tdemo, which may have zones under example.org.
func newSite(t *testing.T) (*stack.Site, *stack.Tenant) {
	t.Helper()
	s := stacktest.Site(t, stacktest.SharedHost(t))
	write(t, s.Operator, "pools/edge", fields{"nameservers": "ns.dns.example.org", "addresses": "127.0.0.3"})
	return s, stacktest.Onboard(t, s, "tdemo", fields{"index": 1, "allowed_zones": "Example.ORG."})
}

func write(t *testing.T, login *stack.Login, path string, body fields) *stack.Response {
	t.Helper()
	response, err := login.Write(t.Context(), path, body)
	require.NoError(t, err)
	return response
}

// read takes each parameter as name=value.
func read(t *testing.T, login *stack.Login, path string, parameters ...string) *stack.Response {
	t.Helper()
	var query [][2]string
	for _, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, "=")
		query = append(query, [2]string{name, value})
	}
	response, err := login.Read(t.Context(), path, query...)
	require.NoError(t, err)
	return response
}

// refused returns the whole message.
func refused(t *testing.T, login *stack.Login, path string, body fields, cause string) string {
	t.Helper()
	_, err := login.Write(t.Context(), path, body)
	require.Equal(t, http.StatusBadRequest, stack.Status(err), "%s: %v", path, err)
	require.ErrorContains(t, err, cause)
	return err.Error()
}

func settle(t *testing.T, server *stack.CoreDNS) {
	t.Helper()
	require.NoError(t, server.WaitPolls(t.Context(), stack.PollOK, 2))
}
