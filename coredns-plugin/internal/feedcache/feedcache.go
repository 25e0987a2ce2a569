// Package feedcache keeps what the feed last said, so that the server can start while OpenBao is away. It is two bbolt
// files of mode 0600, each with a bucket for each pool and a JSON value for each tenant: feed.db, and keys.db for all
// that holds a secret. Saving costs what changed.
package feedcache

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feed"
)

const (
	format     = "1"
	poolPrefix = "pool/"
	stateKey   = "state" // a tenant's key ends in a dot
	peersKey   = "peers" // in keys.db: alone for the pool's, and after a tenant's key for its own
)

// State is where the server stands in one pool's feed.
type State struct {
	Version string     `json:"version"`
	Pool    *feed.Pool `json:"pool"`
	// Heard is the time of the last page.
	Heard time.Time `json:"heard,omitzero"`
	// Listing means that a full listing is under way.
	Listing bool `json:"listing,omitempty"`
	// Relist means that not all up to Version was kept, so a full listing is due.
	Relist bool `json:"relist,omitempty"`
}

// Tenant is the feed's last word on a tenant.
type Tenant struct {
	feed.Tenant
	// Listed is false for a tenant that the newest full listing has not mentioned.
	Listed bool `json:"listed"`
	// Floor is the last time that an earlier history vouched for the tenant. Older deletions are about another.
	Floor time.Time `json:"floor,omitzero"`
}

// Peer is the feed's last word on a peer of the whole pool. Listed and Floor are as for a tenant.
type Peer struct {
	feed.Peer
	Listed bool      `json:"listed"`
	Floor  time.Time `json:"floor,omitzero"`
}

// Pool is all that is kept of one pool, or the part of it that changed. A nil tenant is one to remove.
type Pool struct {
	State   State
	Tenants map[dnsname.Name]*Tenant
	// Peers is all of them, by the name of their keys, or nil if none changed.
	Peers map[dnsname.Name]Peer
}

// Cache is not for concurrent use.
type Cache struct {
	feed *bbolt.DB
	keys *bbolt.DB // nil where secrets stay in memory
}

// Open opens or makes the files in dir. Without persistKeys it removes the secrets that are there.
func Open(dir string, persistKeys bool) (*Cache, error) {
	db, err := openFile(filepath.Join(dir, "feed.db"))
	if err != nil {
		return nil, err
	}
	c := &Cache{feed: db}
	if err := c.openKeys(filepath.Join(dir, "keys.db"), persistKeys); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	d, err := os.Open(dir)
	if err == nil {
		err = errors.Join(d.Sync(), d.Close())
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cache) openKeys(path string, persist bool) (err error) {
	if !persist {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := c.markRelist(); err != nil {
			return err
		}
	}
	if !persist {
		return nil
	}
	if c.keys, err = openFile(path); err != nil {
		return err
	}
	return os.Chmod(path, 0o600) // a copy from a backup may have come with a wider mode
}

func (c *Cache) markRelist() error {
	return c.feed.Update(func(tx *bbolt.Tx) error {
		return eachPool(tx, func(_ string, b *bbolt.Bucket) error {
			var s State
			if err := json.Unmarshal(b.Get([]byte(stateKey)), &s); err != nil {
				return err
			}
			s.Relist = true
			return put(b, stateKey, s)
		})
	})
}

func openFile(path string) (*bbolt.DB, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another process: give each server its own data_dir", path)
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		meta, err := tx.CreateBucketIfNotExists([]byte("meta"))
		if err != nil {
			return err
		}
		if stored := meta.Get([]byte("format")); stored != nil && string(stored) != format {
			return fmt.Errorf("it has format %q, and this release reads %q: run the release that wrote it", stored, format)
		}
		return meta.Put([]byte("format"), []byte(format))
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), db.Close())
	}
	return db, nil
}

func eachPool(tx *bbolt.Tx, fn func(pool string, b *bbolt.Bucket) error) error {
	return tx.ForEach(func(name []byte, b *bbolt.Bucket) error {
		if pool, ok := strings.CutPrefix(string(name), poolPrefix); ok {
			return fn(pool, b)
		}
		return nil
	})
}

func put[T State | Tenant | []feed.Key | []feed.Peer | []Peer](b *bbolt.Bucket, key string, value T) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return b.Put([]byte(key), raw)
}

// Load returns every pool, by name.
func (c *Cache) Load() (map[string]*Pool, error) {
	pools := map[string]*Pool{}
	err := each(c.feed, func(name, key string, value []byte) error {
		if pools[name] == nil {
			pools[name] = &Pool{Tenants: map[dnsname.Name]*Tenant{}}
		}
		if key == stateKey {
			return json.Unmarshal(value, &pools[name].State)
		}
		t := &Tenant{}
		err := json.Unmarshal(value, t)
		pools[name].Tenants[t.Zone] = t
		return err
	})
	if err != nil || c.keys == nil {
		return pools, err
	}
	return pools, each(c.keys, func(name, key string, value []byte) error {
		if pools[name] == nil {
			return nil
		}
		if key == peersKey {
			var peers []Peer
			err := json.Unmarshal(value, &peers)
			pools[name].Peers = map[dnsname.Name]Peer{}
			for _, peer := range peers {
				pools[name].Peers[peer.Key.Name] = peer
			}
			return err
		}
		key, peers := strings.CutSuffix(key, peersKey)
		id, err := dnsname.Parse(key)
		if err != nil || pools[name].Tenants[id] == nil {
			return err
		}
		if peers {
			return json.Unmarshal(value, &pools[name].Tenants[id].Peers)
		}
		return json.Unmarshal(value, &pools[name].Tenants[id].Keys)
	})
}

func each(db *bbolt.DB, fn func(pool, key string, value []byte) error) error {
	err := db.View(func(tx *bbolt.Tx) error {
		return eachPool(tx, func(pool string, b *bbolt.Bucket) error {
			return b.ForEach(func(k, v []byte) error { return fn(pool, string(k), v) })
		})
	})
	if err != nil {
		return fmt.Errorf("%s is damaged; move it away, and the feed will fill it again: %w", db.Path(), err)
	}
	return nil
}

// Save is durable when it returns. The keys go first: a crash between the files leaves the old version, and the feed
// then sends the same changes again.
func (c *Cache) Save(pool string, changed Pool) error {
	if c.keys != nil && (len(changed.Tenants) > 0 || changed.Peers != nil) {
		if err := write(c.keys, pool, changed.saveSecrets); err != nil {
			return err
		}
	}
	return write(c.feed, pool, changed.saveRest)
}

func (p Pool) saveSecrets(b *bbolt.Bucket) (err error) {
	for id, t := range p.Tenants {
		key := id.String()
		err = errors.Join(err, b.Delete([]byte(key)), b.Delete([]byte(key+peersKey)))
		if t != nil {
			err = errors.Join(err, put(b, key, t.Keys))
		}
		if t != nil && len(t.Peers) > 0 {
			err = errors.Join(err, put(b, key+peersKey, t.Peers))
		}
	}
	if p.Peers != nil {
		err = errors.Join(err, put(b, peersKey, slices.Collect(maps.Values(p.Peers))))
	}
	return err
}

func (p Pool) saveRest(b *bbolt.Bucket) (err error) {
	for id, t := range p.Tenants {
		if t == nil {
			err = errors.Join(err, b.Delete([]byte(id.String())))
			continue
		}
		bare := *t
		bare.Keys, bare.Peers = nil, nil
		err = errors.Join(err, put(b, id.String(), bare))
	}
	return errors.Join(err, put(b, stateKey, p.State))
}

func write(db *bbolt.DB, pool string, save func(*bbolt.Bucket) error) error {
	err := db.Update(func(tx *bbolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists([]byte(poolPrefix + pool))
		if err != nil {
			return err
		}
		return save(b)
	})
	if err != nil {
		return fmt.Errorf("saving %s: %w", db.Path(), err)
	}
	return nil
}

// Close closes the files.
func (c *Cache) Close() error {
	if c.keys == nil {
		return c.feed.Close()
	}
	return errors.Join(c.keys.Close(), c.feed.Close())
}
