// Package feedcache keeps what the feed last said, so that the server can start while OpenBao is away. It is two bbolt
// files of mode 0600, each with a bucket for each pool and a JSON value for each tenant or key: feed.db, and keys.db for
// all that holds a secret. Saving costs what changed.
package feedcache

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/durable"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/revoked"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	format = "2"
	// firstFormat has all of a tenant's keys in one value. A file leaves it with its next write.
	firstFormat = "1"

	poolPrefix = "pool/"
	stateKey   = "state"  // a tenant's key ends in a dot
	peersKey   = "peers"  // in keys.db: alone for the pool's, and after a tenant's key for its own
	dnssecKey  = "dnssec" // in keys.db
	// keyPrefix, a tenant's own zone, a space and a TSIG name are the key of a storedKey, in keys.db.
	keyPrefix = "key "
	// revokedPrefix and a fingerprint are the key of a revoked.Ending, in feed.db.
	revokedPrefix = "revoked "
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
	// Stamp is that of the last page.
	Stamp time.Time `json:"stamp,omitzero"`
	// AfterRestore means that the listing is of another history than the pages before it.
	AfterRestore bool `json:"after_restore,omitempty"`
	// Mark is what the store must cover to serve the pool: its own last position, or the mark that it fell short of.
	Mark feed.Mark `json:"mark,omitzero"`
	// Incomplete means that an entry could not be read. The next start, which may be of a newer release, lists all again.
	Incomplete bool `json:"incomplete,omitempty"`
	// Format is that of the last page, or 0 if a release that knew only the first one saved it.
	Format int `json:"format,omitempty"`
	// History counts the times that the engine did not know the server's version.
	History int `json:"history,omitempty"`
}

// VoucherKey returns the engine's public key for vouchers, or nil.
func (s State) VoucherKey() []byte {
	if s.Pool == nil {
		return nil
	}
	return s.Pool.VoucherKey
}

// Tenant is the feed's last word on a tenant. It has no Keys, which are kept apart, and no DeletedZones, which are carried out.
type Tenant struct {
	feed.Tenant
	// Listed is false for a tenant that the newest full listing has not mentioned.
	Listed bool `json:"listed"`
	// Floor is the last time that an earlier history vouched for the tenant. Older deletions are about another.
	Floor time.Time `json:"floor,omitzero"`
	// Contested is the zones that the feed lists for this name, and that a later holder has.
	Contested []dnsname.Name `json:"contested,omitempty"`
	// Keyless means that the tenant's keys were dropped or passed over, and that none works until they all come again.
	Keyless bool `json:"keyless,omitempty"`
}

// Peer is the feed's last word on a peer of the whole pool. Listed and Floor are as for a tenant.
type Peer struct {
	feed.Peer
	Listed bool      `json:"listed"`
	Floor  time.Time `json:"floor,omitzero"`
}

// Pool is all that is kept of one pool, or the part of it that changed. A nil tenant or key is one to remove.
type Pool struct {
	State   State
	Tenants map[dnsname.Name]*Tenant
	Keys    Keys
	// Peers is all of them, by the name of their keys, or nil if none changed.
	Peers   map[dnsname.Name]Peer
	Revoked revoked.Changes
	// DNSSEC is all the signing keys that the server holds, or nil if they have not changed.
	DNSSEC *feed.DNSSEC
}

// Add makes p have a later change too.
func (p *Pool) Add(later Pool) {
	if p.Tenants == nil {
		p.Tenants, p.Keys, p.Revoked = map[dnsname.Name]*Tenant{}, Keys{}, revoked.Changes{}
	}
	p.State = later.State
	p.DNSSEC = cmp.Or(later.DNSSEC, p.DNSSEC)
	maps.Copy(p.Tenants, later.Tenants)
	for tenant, keys := range later.Keys {
		for name, key := range keys {
			p.Keys.Set(tenant, name, key)
		}
	}
	maps.Copy(p.Revoked, later.Revoked)
	if later.Peers != nil {
		p.Peers = later.Peers
	}
}

// Cache is not for concurrent use.
type Cache struct {
	feed *file
	keys *file // nil where secrets stay in memory
	// mends is what Load found to rewrite or remove in keys.db. It goes with the next save, since a start must need no room.
	mends []entry
}

// entry is a value of a file. A nil value is one to remove.
type entry struct {
	pool, key string
	value     []byte
}

// Open opens or makes the files in dir. Without persistKeys it removes the secrets that are there. If a file is damaged
// or in use, it changes neither. Where the files are as they should be it writes nothing, and so needs no room.
func Open(dir string, persistKeys bool) (*Cache, error) {
	c := &Cache{}
	if err := c.open(dir, persistKeys); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cache) open(dir string, persistKeys bool) (err error) {
	feedPath, keysPath := filepath.Join(dir, "feed.db"), filepath.Join(dir, "keys.db")
	c.feed, err = openFile(feedPath)
	if err != nil {
		return err
	}
	if persistKeys {
		c.keys, err = openFile(keysPath)
		if err != nil {
			return err
		}
	}
	if c.feed != nil && c.keys != nil && c.keys.last < c.feed.keys {
		return damaged(keysPath, errors.New("it is older than feed.db"))
	}
	if c.feed == nil {
		c.feed, err = createFile(feedPath)
		if err != nil {
			return err
		}
	}
	switch {
	case !persistKeys:
		err = os.Remove(keysPath)
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	case c.keys != nil:
		err = os.Chmod(keysPath, 0o600) // a copy from a backup may have come with a wider mode
	default:
		err = c.markRelist()
		if err == nil {
			c.keys, err = createFile(keysPath)
		}
		if err == nil {
			err = os.Chmod(keysPath, 0o600)
		}
	}
	if err != nil {
		return err
	}
	return durable.SyncDir(vfs.Default, dir)
}

// markRelist notes that the keys are lost, before there is a new file to hide that.
func (c *Cache) markRelist() error {
	pools, err := c.Load()
	if err != nil {
		return err
	}
	c.feed.keys = 0
	return c.feed.update(func(c *change) (err error) {
		for name, p := range pools {
			err = errors.Join(err, put(c, name, stateKey, p.State))
		}
		return err
	})
}

func put[T State | Tenant | revoked.Ending | storedKey | []feed.Peer | []Peer | feed.DNSSEC](c *change, pool, key string, value T) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.set(pool, key, raw)
}

// Load returns every pool, by name.
func (c *Cache) Load() (map[string]*Pool, error) {
	pools := map[string]*Pool{}
	err := c.feed.each(func(name, key string, value []byte) error {
		if pools[name] == nil {
			pools[name] = &Pool{Tenants: map[dnsname.Name]*Tenant{}, Keys: Keys{}, Revoked: revoked.Changes{}}
		}
		if key == stateKey {
			return json.Unmarshal(value, &pools[name].State)
		}
		if fingerprint, ok := strings.CutPrefix(key, revokedPrefix); ok {
			ending := new(revoked.Ending)
			pools[name].Revoked[revoked.Fingerprint(fingerprint)] = ending
			return json.Unmarshal(value, ending)
		}
		t := &Tenant{}
		err := json.Unmarshal(value, t)
		pools[name].Tenants[t.Zone] = t
		return err
	})
	if err != nil {
		return nil, err
	}
	if c.keys == nil {
		for _, p := range pools {
			p.State.Relist = true
		}
		return pools, nil
	}
	c.mends = nil
	return pools, c.keys.each(func(name, key string, value []byte) error { return c.loadSecrets(pools[name], entry{name, key, value}) })
}

// Save is durable when it returns. The version goes last: a crash before it leaves the old one, and the feed then sends the
// same changes again. The ended secrets go first, since only the keys that they replace tell of them.
func (c *Cache) Save(pool string, changed Pool) error {
	var revokedErr error
	if len(changed.Revoked) > 0 {
		revokedErr = c.feed.update(func(c *change) error { return changed.saveRevoked(c, pool) })
	}
	// The keys are saved even if that failed, so that a restart does not bring back one that was deleted.
	if c.keys != nil && (len(changed.Tenants) > 0 || len(changed.Keys) > 0 || changed.Peers != nil || changed.DNSSEC != nil) {
		err := c.keys.update(func(tx *change) (err error) {
			for _, mend := range c.mends {
				err = errors.Join(err, tx.set(mend.pool, mend.key, mend.value))
			}
			return errors.Join(err, changed.saveSecrets(tx, pool))
		})
		if err != nil {
			return err
		}
		c.mends, c.feed.keys = nil, c.keys.last
	}
	if revokedErr != nil {
		return revokedErr
	}
	return c.feed.update(func(c *change) error { return changed.saveRest(c, pool) })
}

func (p Pool) saveRest(c *change, pool string) (err error) {
	for id, t := range p.Tenants {
		if t == nil {
			err = errors.Join(err, c.set(pool, id.String(), nil))
			continue
		}
		bare := *t
		bare.Keys, bare.Peers = nil, nil
		err = errors.Join(err, put(c, pool, id.String(), bare))
	}
	return errors.Join(err, put(c, pool, stateKey, p.State))
}

func (p Pool) saveRevoked(c *change, pool string) (err error) {
	for fingerprint, ending := range p.Revoked {
		if key := revokedPrefix + string(fingerprint); ending == nil {
			err = errors.Join(err, c.set(pool, key, nil))
		} else {
			err = errors.Join(err, put(c, pool, key, *ending))
		}
	}
	return err
}

// Close closes the files.
func (c *Cache) Close() error { return errors.Join(c.keys.close(), c.feed.close()) }
