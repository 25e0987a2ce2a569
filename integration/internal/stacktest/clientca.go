package stacktest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// AddClientCA gives a site a new client CA, under the same root as its CA for servers.
func AddClientCA(t testing.TB, s *stack.Site) {
	t.Helper()
	_, err := s.ClientCeremony(t.Context())
	require.NoError(t, err)
}
