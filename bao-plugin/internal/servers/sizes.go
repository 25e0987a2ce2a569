package servers

import (
	"context"
	"crypto/rand"

	"github.com/tenantzone/tenantzone/api/feed"
)

// maxSizes is far more tenants than a pool has. Past it the memory starts anew, which drops the deleted ones.
const maxSizes = 1_000_000

// sizeMemory is what a pool's servers have told this run of their tenants' records. It is not stored, since it changes with
// every update. A server that sees a new id tells everything again.
type sizeMemory struct {
	id       string
	byTenant map[string]feed.Size
}

// noteSizes returns the id of the memory that it has put the sizes into.
func (s *state) noteSizes(pool string, sizes []feed.Size) string {
	memory := s.sizes[pool]
	if memory.id == "" || len(memory.byTenant) > maxSizes {
		memory = sizeMemory{id: rand.Text(), byTenant: map[string]feed.Size{}}
		s.sizes[pool] = memory
	}
	for _, size := range sizes {
		memory.byTenant[size.Tenant] = size
	}
	return memory.id
}

// Sizes returns a tenant's size in each of the pools for which a server has told it.
func (t *Tracker) Sizes(ctx context.Context, tenant string, pools []string) ([]feed.Size, error) {
	var sizes []feed.Size
	err := t.locked(ctx, func(s *state) error {
		for _, pool := range pools {
			if size, told := s.sizes[pool].byTenant[tenant]; told {
				sizes = append(sizes, size)
			}
		}
		return nil
	})
	return sizes, err
}
