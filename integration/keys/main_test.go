// Package keys_test follows keys from the engine to the DNS server, through a real host, bin/coredns and real clients.
package keys_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

type fields = stack.Fields

const (
	zone    = "tdemo." + stack.Domain + "."
	reverse = "129.20.10.in-addr.arpa."

	// How nsupdate's output ends.
	applied = ""
	refused = "REFUSED"
	badKey  = "NOTAUTH(BADKEY)"
	badSig  = "NOTAUTH(BADSIG)"
)

// world is a site with the tenant tdemo, and its DNS server.
type world struct {
	t      *testing.T
	site   *stack.Site
	server *stack.CoreDNS
	tenant *stack.Tenant
}

func newWorld(t *testing.T, host *stack.Host) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.SiteWithoutCA(t, host)}
	w.tenant = stacktest.Onboard(t, w.site, "tdemo", fields{"index": 1})
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	return w
}

// issued is the engine's answer about a key.
type issued struct {
	stack.Key
	*stack.Response
}

// write returns once the DNS server knows of the write.
func (w *world) write(login *stack.Login, path string, body fields) issued {
	w.t.Helper()
	response, err := login.Write(w.t.Context(), path, body)
	require.NoError(w.t, err)
	key, err := stack.Decode[stack.Key](response)
	require.NoError(w.t, err)
	w.settle()
	return issued{key, response}
}

func (w *world) settle() {
	w.t.Helper()
	require.NoError(w.t, w.server.WaitPolls(w.t.Context(), stack.PollOK, 2))
}

// update sends one update to a zone with nsupdate, and returns how it ended. A $ in a command is the zone.
func (w *world) update(key stack.Key, zone, command string) string {
	w.t.Helper()
	out := tool.NSUpdate{Server: w.server.Addr(), Key: key}.Send(w.t, "zone "+zone, "update "+strings.ReplaceAll(command, "$", zone))
	if _, outcome, failed := strings.Cut(out, "update failed: "); failed {
		return outcome
	}
	return out
}

// try adds one A record to the tenant's zone.
func (w *world) try(key stack.Key) string {
	w.t.Helper()
	return w.update(key, zone, "add www.$ 60 A 10.20.129.1")
}

// requireEndsAt uses a key until after end. The server shares the test's clock, so an update that is answered before
// end must be applied, and one that is sent after it must fail.
func (w *world) requireEndsAt(key stack.Key, end time.Time, outcome string) {
	w.t.Helper()
	stacktest.Eventually(w.t, "the key to end", func() error {
		sent := time.Now()
		got := w.try(key)
		if got == applied {
			require.True(w.t, sent.Before(end), "the key worked at %s, after its end at %s", sent, end)
			return errors.New("it works")
		}
		require.Equal(w.t, outcome, got)
		require.False(w.t, time.Now().Before(end), "the key failed before its end at %s", end)
		return nil
	})
}

func timeIn(t *testing.T, key issued, field string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, key.Text(field))
	require.NoError(t, err)
	return at
}

// awaitEnd waits for the end of a key, which the host brings about in its own time.
func (w *world) awaitEnd(key stack.Key) {
	w.t.Helper()
	stacktest.Eventually(w.t, badKey, func() error {
		if got := w.try(key); got != badKey {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}
