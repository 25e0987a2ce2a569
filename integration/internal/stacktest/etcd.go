package stacktest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/etcd"
)

// EtcdLine starts an etcd of one member, and returns the Corefile's line by which DNS servers share a pool on it.
func EtcdLine(t testing.TB) string {
	t.Helper()
	cluster, err := etcd.Start(t.Context(), t.TempDir(), 1, nil)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	route, err := cluster.NewRoute()
	require.NoError(t, err)
	t.Cleanup(route.Close)
	return "etcd " + strings.Join(route.URLs, " ")
}
