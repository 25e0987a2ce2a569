package feed

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// UnmarshalJSON reads each tenant, key and peer by itself, so that one which this release cannot read costs no other.
// What is left out is noted in Page.Faults.
func (p *Page) UnmarshalJSON(raw []byte) error {
	type plain Page
	*p = Page{}
	page := struct {
		*plain
		Peers   []json.RawMessage `json:"peers"`
		Tenants []json.RawMessage `json:"tenants"`
		Keys    []json.RawMessage `json:"keys"`
	}{plain: (*plain)(p)}
	if err := json.Unmarshal(raw, &page); err != nil {
		return err
	}
	for _, raw := range page.Peers {
		p.readPoolPeer(raw)
	}
	for _, raw := range page.Tenants {
		p.readTenant(raw)
	}
	for _, raw := range page.Keys {
		p.readKeyChanges(raw)
	}
	return nil
}

// label is what can still be read of an entry that is at fault.
type label struct {
	Name string `json:"name"`
	Zone string `json:"zone"`
	Key  struct {
		Name string `json:"name"`
	} `json:"key"`
}

func labelOf(raw json.RawMessage) (l label) {
	_ = json.Unmarshal(raw, &l) // a field of another type stays empty
	return l
}

// readPoolPeer turns a peer that it cannot read into the notice of its deletion, lest its old secret go on working.
func (p *Page) readPoolPeer(raw json.RawMessage) {
	peer, err := read(raw, Peer.checkUnlessNotice)
	if err != nil {
		l := labelOf(raw)
		p.Faults = append(p.Faults, fmt.Errorf("peer %q does not work here: %w", l.Name, err))
		peer = Peer{Name: l.Name, DeletedAt: p.Time}
		peer.Key.Name, _ = dnsname.Parse(l.Key.Name) // the root names no peer
	}
	p.Peers = append(p.Peers, peer)
}

func (p *Page) readTenant(raw json.RawMessage) {
	var entry struct {
		Tenant
		Keys  []json.RawMessage `json:"keys"`
		Peers []json.RawMessage `json:"peers"`
	}
	err := json.Unmarshal(raw, &entry)
	if err == nil {
		err = entry.check()
	}
	if err != nil {
		l := labelOf(raw)
		p.noteUnreadable(l.Name, l.Zone, err)
		return
	}
	t := entry.Tenant
	t.Keys = readEach(p, "key", t.Name, entry.Keys, Key.check)
	t.Peers = readEach(p, "peer", t.Name, entry.Peers, Peer.check)
	p.Tenants = append(p.Tenants, t)
}

func (p *Page) noteUnreadable(tenant, ownZone string, cause error) {
	p.Faults = append(p.Faults, fmt.Errorf("the keys of tenant %q do not work here, and its zones stay as they are: %w", tenant, cause))
	zone, err := dnsname.Parse(ownZone)
	if err == nil && zone != dnsname.Root {
		p.Unreadable = append(p.Unreadable, zone)
	}
}

// readKeyChanges turns a key that it cannot read into a deletion, lest its old secret or scope go on working.
func (p *Page) readKeyChanges(raw json.RawMessage) {
	var entry struct {
		KeyChanges
		Changed []json.RawMessage `json:"changed"`
	}
	err := json.Unmarshal(raw, &entry)
	if err != nil {
		zone := labelOf(raw).Zone
		p.noteUnreadable(zone, zone, err)
		return
	}
	changes := entry.KeyChanges
	for _, raw := range entry.Changed {
		key, err := read(raw, Key.check)
		if err == nil {
			changes.Changed = append(changes.Changed, key)
			continue
		}
		text := labelOf(raw).Name
		p.Faults = append(p.Faults, fmt.Errorf("key %q of tenant %q does not work here: %w", text, changes.Zone, err))
		name, _ := dnsname.Parse(text) // The root names no key.
		changes.Deleted = append(changes.Deleted, name)
	}
	p.Keys = append(p.Keys, changes)
}

func readEach[T Key | Peer](p *Page, kind, tenant string, entries []json.RawMessage, check func(T) error) (good []T) {
	for _, raw := range entries {
		value, err := read(raw, check)
		if err != nil {
			p.Faults = append(p.Faults, fmt.Errorf("%s %q of tenant %q does not work here: %w", kind, labelOf(raw).Name, tenant, err))
			continue
		}
		good = append(good, value)
	}
	return good
}

func read[T Key | Peer](raw json.RawMessage, check func(T) error) (value T, err error) {
	if err := json.Unmarshal(raw, &value); err != nil {
		return value, err
	}
	return value, check(value)
}

func (t Tenant) check() error {
	if t.Zone == dnsname.Root {
		return errors.New("it has no zone of its own")
	}
	if slices.ContainsFunc(t.Zones, func(z Zone) bool { return z.Name == dnsname.Root || z.CreatedAt.IsZero() }) {
		return errors.New("a zone has no name or no time")
	}
	return nil
}

func (k Key) check() error {
	if len(k.Secret) == 0 {
		return errors.New("it has no secret")
	}
	return nil
}

func (p Peer) check() error {
	if !p.Address.IsValid() {
		return errors.New("it has no address")
	}
	return p.Key.check()
}

func (p Peer) checkUnlessNotice() error {
	if !p.Address.IsValid() {
		return nil
	}
	return p.Key.check()
}
