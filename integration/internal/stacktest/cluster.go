package stacktest

import (
	"context"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

var sharedCluster struct {
	once    sync.Once
	cluster *stack.Cluster
	err     error
}

// SharedCluster is the package's cluster. A test that kills a node must not be parallel, and must bring the node back.
func SharedCluster(t testing.TB) *stack.Cluster {
	t.Helper()
	require.NotEmpty(t, shared.dir, "call stacktest.Main from TestMain")
	binary := HostBinary(t)
	Built(t, stack.PluginBinary)
	s := &sharedCluster
	s.once.Do(func() {
		s.cluster, s.err = stack.StartCluster(context.Background(), binary.Path, filepath.Join(shared.dir, "cluster"))
	})
	require.NoError(t, s.err)
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, h := range s.cluster.Hosts {
			t.Logf("the log of %s:\n%s", h.Addr, proc.Tail(h.Process.Log()))
		}
	})
	return s.cluster
}
