package commit

import (
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

// Purge drops the kept records of the deleted zones that are chosen, in every pool.
func (c *Committer) Purge(chosen func(store.Info) bool) error {
	return c.Exclusively(func(commit func(*Batch) error) error {
		var b Batch
		for _, p := range c.Zones.Pools() {
			for _, info := range p.Index().Deleted() {
				if chosen(info) {
					b.Purge(info)
				}
			}
		}
		return commit(&b)
	})
}
