package backup_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/backup"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func infos(names ...string) (list []store.Info) {
	for _, name := range names {
		list = append(list, store.Info{Pool: "default", Name: dnsname.MustParse(name), Tenant: dnsname.MustParse("t.test")})
	}
	return list
}

func TestEveryNameGetsAFileOfItsOwn(t *testing.T) {
	long := strings.Repeat(strings.Repeat("a", 62)+".", 4)
	names := []string{"t.test", "0/25.t.test", `\.\./x.t.test`, long + "a", long + "b"}
	dir, sent := filepath.Join(t.TempDir(), "new"), 0
	require.NoError(t, backup.Write(dir+"/", time.Now(), infos(names...), func() ([]byte, error) {
		sent++
		return []byte(names[sent-1]), nil
	}))
	m, err := backup.Open(dir)
	require.NoError(t, err)
	require.Len(t, m.Zones, len(names))
	for i, z := range m.Zones {
		text, err := z.Text(dir)
		require.NoError(t, err)
		assert.Equal(t, names[i], string(text))
		assert.Equal(t, "default", filepath.Dir(z.File))
	}
}

func TestABackupThatIsCutOffLeavesNothing(t *testing.T) {
	parent, sent, cut := t.TempDir(), 0, errors.New("cut")
	dir := filepath.Join(parent, "new")
	require.ErrorIs(t, backup.Write(dir, time.Now(), infos("a.test", "b.test"), func() ([]byte, error) {
		assert.NoDirExists(t, dir)
		sent++
		if sent == 2 {
			return nil, cut
		}
		return []byte("a"), nil
	}), cut)
	left, err := os.ReadDir(parent)
	require.NoError(t, err)
	assert.Empty(t, left)
}

const entry = `{"pool": "p", "name": "a.test.", "tenant": "a.test.", "file": "a"}`

func manifest(zones string) string { return `{"format": 1, "zones": [` + zones + `]}` }

func open(t *testing.T, text string) (*backup.Manifest, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "manifest.json"), []byte(text), 0o600))
	return backup.Open(dir)
}

func TestABadManifestNamesItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		`{"format": 2, "zones": 7}`:   "has format 2",
		`{}`:                          "no format",
		manifest(entry)[:30]:          "damaged",
		manifest(`{"file": "a"}`):     "lacks its pool",
		manifest(entry + "," + entry): "twice",
		manifest(strings.Replace(entry, `"a"`, `"../a"`, 1)): "not a path inside",
	} {
		_, err := open(t, text)
		assert.ErrorContains(t, err, cause)
	}
	_, err := backup.Open(t.TempDir())
	assert.ErrorContains(t, err, "name the directory that the backup command made")
}

func FuzzAManifestNamesOnlyItsOwnFiles(f *testing.F) {
	f.Add(manifest(entry))
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := open(t, text); err == nil {
			for _, z := range m.Zones {
				require.True(t, strings.HasPrefix(filepath.Join("/backup", z.File)+"/", "/backup/"))
			}
		}
	})
}
