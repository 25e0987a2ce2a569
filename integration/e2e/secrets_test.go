package e2e_test

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// holdsKey reports whether text has either tenant's secret: in base64, in hex or raw.
func (w *world) holdsKey(t *testing.T, text string) bool {
	t.Helper()
	var spellings []string
	for _, secret := range []string{w.demo.Key.Secret, w.other.Key.Secret} {
		raw, err := base64.StdEncoding.DecodeString(secret)
		require.NoError(t, err)
		spellings = append(spellings, secret, hex.EncodeToString(raw), string(raw))
	}
	return slices.ContainsFunc(spellings, func(spelling string) bool { return strings.Contains(text, spelling) })
}

// filesWithKeys is the files in data_dir that hold a tenant's secret.
func (w *world) filesWithKeys(t *testing.T) []string {
	t.Helper()
	var paths []string
	require.NoError(t, filepath.WalkDir(w.server.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil // the store replaced it
		}
		if w.holdsKey(t, string(content)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestSecretsAreStoredInOnePrivateFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.demo, "api")

	paths := w.filesWithKeys(t)
	require.Len(t, paths, 1)
	info, err := os.Stat(paths[0])
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestNoSecretReachesALogOrAMetric(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Block: []string{"log", "debug"}})
	w.publishes(t, w.demo, "api")
	w.contents(t)
	for _, key := range []stack.Key{
		w.other.Key,
		forge(w.demo.Key.Name, w.demo.Key.Algorithm, wrongSecret),
		forge(w.demo.Key.Name, "hmac-sha1", w.demo.Key.Secret),
	} {
		require.NotEmpty(t, tool.NSUpdate{Server: w.server.Addr(), Key: key}.Send(t, addA(demoZone, "no", "10.20.129.1")...))
	}

	// Both kinds of login fail, since a failure is where a credential would be quoted.
	revoke(t, w.site.DNS)
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollFailed, 2))
	require.NoError(t, w.site.Host.Root.Delete(t.Context(), "auth/approle/role/"+w.site.DNS.Role))
	w.server.Config.AppRole = true
	require.NoError(t, w.server.Reload(t.Context()))
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollFailed, 2))

	metrics, err := w.server.MetricsText(t.Context())
	require.NoError(t, err)
	require.Contains(t, w.server.Process.Log(), "api."+demoZone, "the log is on")
	for name, text := range map[string]string{
		"CoreDNS's log": w.server.Process.Log(), "the metrics": metrics, "the host's log": w.site.Host.Process.Log(),
	} {
		assert.False(t, w.holdsKey(t, text), "a TSIG secret is in %s", name)
		assert.NotContains(t, text, w.site.DNS.Token(), name)
		assert.NotContains(t, text, w.site.DNS.SecretID, name)
	}
}

func TestPersistKeysOffKeepsSecretsInMemoryOnly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Plugin: []string{"persist_keys off"}})
	w.publishes(t, w.demo, "kept")
	require.Empty(t, w.filesWithKeys(t))

	w.restartWithoutFeed(t)
	w.answers(t, w.demo, "kept")
	require.Contains(t, w.as(w.demo).Send(t, addA(demoZone, "early", "10.20.129.1")...), badKey)

	// Nothing in the feed has changed, and the keys must come back all the same.
	require.NoError(t, stack.WriteFile(w.server.TokenFile, w.site.DNS.Token()))
	require.NoError(t, w.server.WaitFirstPoll(t.Context()))
	w.publishes(t, w.demo, "after")
	w.answers(t, w.demo, "kept")
	require.Empty(t, w.filesWithKeys(t))
}

func TestChangingPersistKeysTakesEffectOnDiskAtTheNextStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	for i, plugin := range [][]string{{"persist_keys off"}, nil} {
		w.server.Config.Plugin = plugin
		require.ErrorContains(t, w.server.Reload(t.Context()), "restart the server", "a reload must not pass it over in silence")
		w.server.Process.Stop()
		require.NoError(t, w.server.Start(t.Context()))
		require.NoError(t, w.server.WaitFirstPoll(t.Context()))
		require.Len(t, w.filesWithKeys(t), i, "with %q", plugin)
		w.publishes(t, w.demo, "api")
	}
	w.restartWithoutFeed(t)
	w.publishes(t, w.demo, "after")
}
