package feedcache

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Key is the feed's last word on a tenant's key.
type Key struct {
	Spec feed.Key `json:"key"`
	// History is State.History when the key came. If that has risen since, the engine may never have had the key.
	History int `json:"history,omitempty"`
}

// Keys is tenants' keys, by the tenant's own zone and then by TSIG name.
type Keys map[dnsname.Name]map[dnsname.Name]*Key

// Set puts in a key, or nil for one to remove.
func (k Keys) Set(tenant, name dnsname.Name, key *Key) {
	if k[tenant] == nil {
		k[tenant] = map[dnsname.Name]*Key{}
	}
	k[tenant][name] = key
}

// storedKey is a Key in keys.db.
type storedKey struct {
	Tenant dnsname.Name `json:"tenant"`
	Key
}

func keyOfKey(tenant, name dnsname.Name) string {
	return keyPrefix + tenant.String() + " " + name.String()
}

// loadSecrets adds one entry of keys.db to its pool, which is nil if feed.db does not have it.
func (c *Cache) loadSecrets(p *Pool, e entry) error {
	switch {
	case p == nil:
		c.discard(e)
		return nil
	case e.key == dnssecKey:
		return json.Unmarshal(e.value, &p.DNSSEC)
	case e.key == peersKey:
		var peers []Peer
		err := json.Unmarshal(e.value, &peers)
		p.Peers = map[dnsname.Name]Peer{}
		for _, peer := range peers {
			p.Peers[peer.Key.Name] = peer
		}
		return err
	case strings.HasPrefix(e.key, keyPrefix):
		var stored storedKey
		err := json.Unmarshal(e.value, &stored)
		if t := p.Tenants[stored.Tenant]; t == nil {
			c.discard(e)
		} else {
			p.Keys.Set(t.Zone, stored.Spec.Name, new(stored.Key)) // This keeps no second copy of the tenant's name.
		}
		return err
	}

	zone, hasPeers := strings.CutSuffix(e.key, peersKey)
	id, err := dnsname.Parse(zone)
	switch {
	case err != nil:
		return err
	case p.Tenants[id] == nil:
		c.discard(e)
		return nil
	case hasPeers:
		return json.Unmarshal(e.value, &p.Tenants[id].Peers)
	}
	return c.splitKeys(p, id, e)
}

// discard removes an entry with the next save. One whose tenant feed.db lacks is from a save that was cut short, or
// feed.db was lost. If it stayed, a key that has been deleted since would come back once the tenant is saved again.
func (c *Cache) discard(e entry) { c.mends = append(c.mends, entry{pool: e.pool, key: e.key}) }

// splitKeys reads a tenant's keys in firstFormat, and has the next save store them one by one.
func (c *Cache) splitKeys(p *Pool, id dnsname.Name, e entry) error {
	var specs []feed.Key
	if err := json.Unmarshal(e.value, &specs); err != nil {
		return err
	}
	history := p.State.History
	if t := p.Tenants[id]; !t.Listed && !t.Floor.IsZero() {
		history--
	}
	c.discard(e)
	for _, spec := range specs {
		key := Key{spec, history}
		value, err := json.Marshal(storedKey{id, key})
		if err != nil {
			return err
		}
		p.Keys.Set(id, spec.Name, &key)
		c.mends = append(c.mends, entry{e.pool, keyOfKey(id, spec.Name), value})
	}
	return nil
}

func (p Pool) saveSecrets(c *change, pool string) (err error) {
	for id, t := range p.Tenants {
		if key := id.String() + peersKey; t == nil || len(t.Peers) == 0 {
			err = errors.Join(err, c.set(pool, key, nil))
		} else {
			err = errors.Join(err, put(c, pool, key, t.Peers))
		}
	}
	for id, keys := range p.Keys {
		for name, key := range keys {
			if key == nil {
				err = errors.Join(err, c.set(pool, keyOfKey(id, name), nil))
			} else {
				err = errors.Join(err, put(c, pool, keyOfKey(id, name), storedKey{id, *key}))
			}
		}
	}
	if p.DNSSEC != nil {
		err = errors.Join(err, put(c, pool, dnssecKey, *p.DNSSEC))
	}
	if p.Peers != nil {
		err = errors.Join(err, put(c, pool, peersKey, slices.Collect(maps.Values(p.Peers))))
	}
	return err
}
