package tenancy

import (
	"context"
	"slices"
	"sync"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
)

// zoneClaims is the zones that tenants are about to gain. A change holds its claim from checking that the zones are free
// until they are stored, so it waits only for a change that wants the same branch of the DNS.
type zoneClaims struct {
	mu      sync.Mutex
	current []*zoneClaim
}

type zoneClaim struct {
	zones []hostname.Name
	// lineage has the zones, and every name whose zone would cover one of them.
	lineage  map[hostname.Name]bool
	released chan struct{}
}

// claim waits until no other claim has a zone that overlaps one of these.
func (c *zoneClaims) claim(ctx context.Context, zones []hostname.Name) (release func(), err error) {
	own := &zoneClaim{zones: zones, lineage: map[hostname.Name]bool{}, released: make(chan struct{})}
	for _, zone := range zones {
		for name := range network.Lineage(zone) {
			own.lineage[name] = true
		}
	}
	for {
		rival := c.add(own)
		if rival == nil {
			return func() { c.remove(own) }, nil
		}
		select {
		case <-rival.released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// add adds a claim, or else returns one that is in its way.
func (c *zoneClaims) add(own *zoneClaim) *zoneClaim {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.current, own.overlaps); i >= 0 {
		return c.current[i]
	}
	c.current = append(c.current, own)
	return nil
}

func (c *zoneClaims) remove(own *zoneClaim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = slices.DeleteFunc(c.current, func(other *zoneClaim) bool { return other == own })
	close(own.released)
}

func (z *zoneClaim) overlaps(other *zoneClaim) bool { return z.covers(other) || other.covers(z) }

// covers reports whether one of z's zones covers one of the other's.
func (z *zoneClaim) covers(other *zoneClaim) bool {
	return slices.ContainsFunc(z.zones, func(zone hostname.Name) bool { return other.lineage[zone] })
}
