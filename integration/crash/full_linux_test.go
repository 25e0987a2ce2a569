package crash_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// smallDisk mounts a tmpfs on dir, and returns the path of a file on it.
func smallDisk(t *testing.T, dir string) (ballast string) {
	require.NoError(t, os.MkdirAll(dir, 0o700))
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=48m,mode=700"); err != nil {
		stacktest.Missing(t, fmt.Errorf("this test needs to mount a tmpfs in a user namespace: %w", err))
	}
	t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return filepath.Join(dir, "ballast")
}

func fill(t *testing.T, ballast string) {
	require.ErrorIs(t, os.WriteFile(ballast, make([]byte, 49<<20), 0o600), unix.ENOSPC)
}

// addUntilFull uses up the room that Pebble has set aside, and returns the labels that were acknowledged.
func (w *world) addUntilFull(t *testing.T, prefix string) (labels []string) {
	text := slices.Repeat([]string{strings.Repeat("x", 250)}, 200)
	for i := range 1000 {
		label := fmt.Sprint(prefix, i)
		if got := w.add(w.tenant, label, text...); got != "NOERROR" {
			require.Equal(t, "SERVFAIL", got)
			return labels
		}
		labels = append(labels, label)
	}
	t.Fatal("the disk never filled")
	return nil
}

func (w *world) requireHolds(t *testing.T, labels []string) version {
	t.Helper()
	v := w.axfr(t, w.tenant.Zone)
	require.ElementsMatch(t, labels, v.labels())
	reply, err := w.exchange(new(dns.Msg).SetQuestion(labels[0]+"."+w.tenant.Zone, dns.TypeTXT), nil)
	require.NoError(t, err)
	require.Len(t, reply.Answer, 1)
	return v
}

func TestOnAFullDiskQueriesGoOnAndUpdatesComeBackWithRoom(t *testing.T) {
	t.Parallel()
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		w := newWorld(t)
		ballast := smallDisk(t, w.server.DataDir)
		w.start(t)
		require.Equal(t, "NOERROR", w.add(w.tenant, "first"))

		fill(t, ballast)
		labels := append([]string{"first"}, w.addUntilFull(t, "a")...)
		for range 3 {
			require.Equal(t, "SERVFAIL", w.add(w.tenant, "refused"))
		}
		full := w.requireHolds(t, labels)
		late := stacktest.Onboard(t, w.site, "tlate", nil)
		require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollFailed, 1))

		require.NoError(t, os.Remove(ballast))
		w.awaitAdd(t, w.tenant, "second")
		w.awaitAdd(t, late, "first")
		labels = append(labels, "second")
		next := w.requireHolds(t, labels)
		require.Equal(t, full.serial+1, next.serial)
		require.True(t, w.follow(t, full, next))
		log := w.server.Process.OwnLog()
		require.Equal(t, 1, strings.Count(log, "updates get SERVFAIL, and queries go on"))
		require.Contains(t, log, "no space left on device")
		require.Contains(t, log, "the store takes updates again")

		// A server that is started on a full disk answers too.
		fill(t, ballast)
		labels = append(labels, w.addUntilFull(t, "b")...)
		w.server.Process.Kill()
		require.NoError(t, w.server.Start(t.Context()))
		w.requireHolds(t, labels)
		require.Equal(t, "SERVFAIL", w.add(w.tenant, "refused"))
		require.NoError(t, os.Remove(ballast))
		w.awaitAdd(t, w.tenant, "third")

		w.server.Process.Kill()
		w.start(t)
		w.requireHolds(t, append(labels, "third"))
	})
}

func TestAFirstStartOnAFullDiskSaysSoAndSpoilsNothing(t *testing.T) {
	t.Parallel()
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		w := newWorld(t)
		ballast := smallDisk(t, w.server.DataDir)
		fill(t, ballast)
		info, err := os.Stat(ballast)
		require.NoError(t, err)
		// Each try gets further.
		for room := int64(0); ; room += 12 << 10 {
			require.NoError(t, os.Truncate(ballast, info.Size()-room))
			if err = w.server.Start(t.Context()); err == nil {
				require.Positive(t, room)
				break
			}
			require.ErrorContains(t, err, "no space left on device")
		}
		require.NoError(t, os.Remove(ballast))
		w.awaitAdd(t, w.tenant, "first")
	})
}
