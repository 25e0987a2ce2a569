package feedcache

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

type files map[string][]byte

func read(t *testing.T, dir string) files {
	all := files{}
	for _, name := range []string{"feed.db", "keys.db"} {
		var err error
		all[name], err = os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
	}
	return all
}

// with writes the files to a new directory, one of them with other content.
func (f files) with(t *testing.T, name string, content []byte) string {
	dir := t.TempDir()
	for name, content := range f {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	return dir
}

func load(t *testing.T, dir string) (*Pool, error) {
	c, err := Open(dir, true)
	if err != nil {
		return nil, err
	}
	defer func() { require.NoError(t, c.Close()) }()
	pools, err := c.Load()
	return pools["p"], err
}

// filled saves 60 tenants, and then one of them twice more with a new secret.
func filled(t *testing.T) (dir string, want *Pool) {
	dir = t.TempDir()
	c, err := Open(dir, true)
	require.NoError(t, err)
	for version, count := range []int{60, 1, 1} {
		p := Pool{State: State{Version: fmt.Sprint(version)}, Tenants: map[dnsname.Name]*Tenant{}, Keys: Keys{}}
		for i := range count {
			name := dnsname.MustParse(fmt.Sprintf("t%d.example.", i))
			key := feed.Key{Name: name, Algorithm: dnsname.MustParse("hmac-sha256."), Secret: fmt.Append(nil, "secret", version)}
			p.Tenants[name] = &Tenant{Tenant: feed.Tenant{Zone: name}, Listed: true}
			p.Keys.Set(name, name, &Key{Spec: key})
		}
		require.NoError(t, c.Save("p", p))
	}
	require.NoError(t, c.Close())
	want, err = load(t, dir)
	require.NoError(t, err)
	require.Len(t, want.Tenants, 60)
	return dir, want
}

func TestDamageIsRefusedUntouchedOrDoesNoHarm(t *testing.T) {
	dir, want := filled(t)
	sound, random := read(t, dir), rand.New(rand.NewPCG(1, 2))
	for name, content := range sound {
		used := len(bytes.TrimRight(content, "\x00"))
		cases := [][]byte{content[:100], content[:used/2], bytes.Repeat([]byte("text\n"), 9000)}
		for page := 0; page < used; page += os.Getpagesize() {
			for _, within := range []int{16, 80, 80, 1000} {
				flipped := bytes.Clone(content)
				flipped[page+random.IntN(within)] ^= 1 << random.IntN(8)
				cases = append(cases, flipped)
			}
		}
		refused := 0
		for i, bad := range cases {
			dir := sound.with(t, name, bad)
			before := read(t, dir)
			got, err := load(t, dir)
			if err != nil {
				refused++
				require.ErrorContains(t, err, "move it away", "%s, case %d", name, i)
				require.True(t,
					bytes.Equal(before["feed.db"], read(t, dir)["feed.db"]) && bytes.Equal(before["keys.db"], read(t, dir)["keys.db"]))
				continue
			}
			// feed.db can fall back by one save, which the feed then sends again.
			require.Equal(t, want.Tenants, got.Tenants, "%s, case %d", name, i)
			require.Equal(t, want.Keys, got.Keys, "%s, case %d", name, i)
			require.Contains(t, []string{"1", "2"}, got.State.Version)
		}
		require.Greater(t, refused, 3)
	}
}

func TestKeysThatAreOlderThanTheFeedAreRefused(t *testing.T) {
	dir, want := filled(t)
	old := read(t, dir)["keys.db"]
	c, err := Open(dir, true)
	require.NoError(t, err)
	require.NoError(t, c.Save("p", *want))
	require.NoError(t, c.Close())

	_, err = load(t, read(t, dir).with(t, "keys.db", old))
	require.ErrorContains(t, err, "keys.db is damaged (it is older than feed.db)")
}

func TestEmptiedKeysAreAskedForAgainAlsoAfterARestart(t *testing.T) {
	dir, _ := filled(t)
	dir = read(t, dir).with(t, "keys.db", nil)
	for range 2 {
		got, err := load(t, dir)
		require.NoError(t, err)
		require.True(t, got.State.Relist)
	}
}

func TestOpeningWritesNothing(t *testing.T) {
	dir, _ := filled(t)
	before := read(t, dir)
	_, err := load(t, dir)
	require.NoError(t, err)
	require.Equal(t, before, read(t, dir))
}

func TestWhatAReleaseWithoutChecksumsWroteStillOpens(t *testing.T) {
	dir, _ := filled(t)
	db, err := bbolt.Open(filepath.Join(dir, "feed.db"), 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte(poolPrefix+"p")).Put([]byte(stateKey), []byte(`{"version":"old"}`))
	}))
	require.NoError(t, db.Close())

	for _, version := range []string{"old", "new"} {
		c, err := Open(dir, true)
		require.NoError(t, err)
		pools, err := c.Load()
		require.NoError(t, err)
		require.Equal(t, version, pools["p"].State.Version)
		require.NoError(t, c.Save("p", Pool{State: State{Version: "new"}}))
		require.NoError(t, c.Close())
	}
}
