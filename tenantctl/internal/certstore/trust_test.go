package certstore

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATrustIsKeptWholeAndOnlyWhereNobodyElseWrites(t *testing.T) {
	stored, err := os.ReadFile("testdata/format1.trust")
	require.NoError(t, err)
	s, _ := storeWith(t, fixture(t))
	path := s.path("/etc/tls/clients", trustExtension)
	require.NoError(t, os.WriteFile(path, stored, 0o600))
	trusts, unread := s.Trusts()
	require.Empty(t, unread)
	require.Len(t, trusts, 1)
	require.NoError(t, s.PutTrust(trusts[0]))
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	require.JSONEq(t, string(stored), string(written))

	refusal := func() error {
		_, _, err := s.LockTrust(t.Context(), "/etc/tls/clients")
		return err
	}
	require.NoError(t, os.WriteFile(path, stored[:40], 0o600))
	require.ErrorContains(t, refusal(), "is damaged")
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(stored), `"format": 1`, `"format": 2`, 1)), 0o600))
	require.ErrorContains(t, refusal(), "upgrade it")
	require.NoError(t, os.Chmod(path, 0o666))
	require.ErrorContains(t, refusal(), "other users can write")
}
