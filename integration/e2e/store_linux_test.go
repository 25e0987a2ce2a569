package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

func TestAnUpdateThatCannotBeStoredGetsSERVFAILAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.demo, "kept")
	before := w.contents(t)

	// With a file size limit of zero, each of the server's writes to a file fails.
	require.NoError(t, unix.Prlimit(w.server.Process.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
	require.Equal(t, "update failed: SERVFAIL", w.as(w.demo).Send(t, addA(demoZone, "lost", "10.20.129.2")...))
	require.ElementsMatch(t, before, w.contents(t))

	w.restartWithoutFeed(t)
	require.ElementsMatch(t, before, w.contents(t))
	w.publishes(t, w.demo, "after")
}
