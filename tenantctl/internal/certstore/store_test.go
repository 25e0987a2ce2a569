package certstore

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

func fixture(t testing.TB) string {
	data, err := os.ReadFile("testdata/format1.json")
	require.NoError(t, err)
	return string(data)
}

func storeWith(t *testing.T, text string) (s *Store, path string) {
	t.Helper()
	s, err := Open(filepath.Join(t.TempDir(), "state"))
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(s.dir, 0o700))
	path = s.path("/etc/tls/api", "json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return s, path
}

func TestEachFormatIsReadAndWrittenWithNothingLost(t *testing.T) {
	for _, name := range []string{
		"format1.json", "format1-acme.json", "format1-pki.json", "format2.json", "format3.json", "format3-freeipa.json",
	} {
		stored, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		s, path := storeWith(t, string(stored))
		record, err := s.Get("/etc/tls/api")
		require.NoError(t, err)
		require.NoError(t, s.Put(record))
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.JSONEq(t, string(stored), string(data))
	}
}

// An earlier tenantctl refuses a format above its own. It would skip a field that it does not know, and send a DNS update.
func TestOnlyARecordWithAServiceIsClosedToEarlierReleases(t *testing.T) {
	stored, err := os.ReadFile("testdata/format3.json")
	require.NoError(t, err)
	s, _ := storeWith(t, string(stored))
	record, err := s.Get("/etc/tls/api")
	require.NoError(t, err)
	require.NoError(t, s.Put(record))
	require.Greater(t, record.Format, clientFormat)

	record.Request.ACME.Service = Service{}
	require.NoError(t, s.Put(record))
	require.Equal(t, serverFormat, record.Format)
}

func TestAnAccountKeepsItsKeyPrivateAndUnderOneName(t *testing.T) {
	s, _ := storeWith(t, fixture(t))
	ca := Authority{Kind: KindACME, Address: "https://ca.example.net/directory", Tenant: "tdemo"}
	var keys []string
	use := func(key *keypair.Key) error { keys = append(keys, key.PEM); return nil }
	require.NoError(t, s.UseAccount(t.Context(), ca, use))
	require.NoError(t, s.UseAccount(t.Context(), ca, use))
	require.Equal(t, keys[0], keys[1])

	path := filepath.Join(s.dir, "10f8ac7022d489a94acebc380cf8f6a5.account.key")
	require.NoError(t, os.Chmod(path, 0o644))
	require.ErrorContains(t, s.UseAccount(t.Context(), ca, use), "chmod 600")
	require.NoError(t, os.Chmod(path, 0o600))
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.ErrorContains(t, s.UseAccount(t.Context(), ca, use), "restore it")
}

func TestARecordThatCannotBeUsedSaysWhy(t *testing.T) {
	for cause, text := range map[string]string{
		"upgrade it":          strings.Replace(fixture(t), `"format": 1`, `"format": 4`, 1),
		"is damaged":          fixture(t)[:50],
		"another directory's": strings.Replace(fixture(t), "/etc/tls/api", "/etc/tls/www", 1),
	} {
		s, _ := storeWith(t, text)
		records, unread := s.All()
		require.Empty(t, records)
		require.Len(t, unread, 1)
		require.ErrorContains(t, unread[0], cause)
	}
}

func TestNoRecordIsTakenFromWhereAnotherUserCouldWrite(t *testing.T) {
	s, path := storeWith(t, fixture(t))
	state := filepath.Dir(s.dir)
	read := func() error {
		s, err := Open(state)
		if err == nil {
			_, err = s.Get("/etc/tls/api")
		}
		return err
	}
	for _, place := range []string{path, s.dir, state, filepath.Dir(state)} {
		require.NoError(t, os.Chmod(place, 0o770))
		require.ErrorContains(t, read(), "other users can write "+place)
		require.NoError(t, os.Chmod(place, 0o700))
		if os.Geteuid() == 0 {
			require.NoError(t, os.Chown(place, 4242, -1))
			require.ErrorContains(t, read(), place+" belongs to another user")
			require.NoError(t, os.Chown(place, 0, -1))
		}
		require.NoError(t, read())
	}
}

func FuzzARecordThatIsReadHasAName(f *testing.F) {
	f.Add(fixture(f))
	f.Fuzz(func(t *testing.T, text string) {
		if record, err := parse(text); err == nil {
			require.NotEmpty(t, record.Request.Names)
		}
	})
}
