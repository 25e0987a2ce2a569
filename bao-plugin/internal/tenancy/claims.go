package tenancy

import (
	"context"
	"slices"
	"sync"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
)

// zoneClaims is the zones that tenants are about to gain. A change holds its claim from checking that the zones are free
// until they are stored, so it waits only for a change that wants the same branch of the DNS.
type zoneClaims struct {
	mu      sync.Mutex
	current []*zoneClaim
}

type zoneClaim struct {
	zones    []hostname.Name
	released chan struct{}
}

// claim waits until no other claim has a zone at, above or below one of these.
func (c *zoneClaims) claim(ctx context.Context, zones []hostname.Name) (release func(), err error) {
	own := &zoneClaim{zones, make(chan struct{})}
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

func (z *zoneClaim) overlaps(other *zoneClaim) bool {
	for _, mine := range z.zones {
		for _, theirs := range other.zones {
			if mine.Within(theirs) || theirs.Within(mine) {
				return true
			}
		}
	}
	return false
}
