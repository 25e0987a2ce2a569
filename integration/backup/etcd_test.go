package backup_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestWhatOneServerOnEtcdRestoresTheOtherHas(t *testing.T) {
	t.Parallel()
	shared := []string{stacktest.EtcdLine(t)}
	w := newWorld(t, stack.CoreDNSConfig{Plugin: shared})
	other := *w
	other.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{Plugin: shared, Port: stacktest.Port(t)})
	const added = 2000 // of a kilobyte each, so more than one request to etcd holds
	agree := func() {
		stacktest.Eventually(t, "the servers to agree", func() error {
			if a, b := w.serial(), other.serial(); a != b {
				return fmt.Errorf("their serials are %d and %d", a, b)
			}
			return nil
		})
		require.Len(t, w.records(zone), added+1)
		require.Equal(t, w.records(zone), other.records(zone))
	}

	dir := w.backUp()
	text := []byte(read(t, zoneFile(dir, zone)))
	for i := range added {
		text = fmt.Appendf(text, "t%d 60 TXT %s\n", i, strings.Repeat("x", 1000))
	}
	require.NoError(t, os.WriteFile(zoneFile(dir, zone), text, 0o600))
	other.run(0, "restore", "-all", dir)
	agree()

	w.onboardAgain()
	require.NoError(t, other.server.WaitPolls(t.Context(), stack.PollOK, 2))
	other.key = w.key
	other.run(0, "undelete", "-tenant", "tdemo")
	agree()
}
