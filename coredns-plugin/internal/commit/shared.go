package commit

import (
	"context"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

// FollowOthers publishes what other servers commit to a shared store, until ctx ends.
func (c *Committer) FollowOthers(ctx context.Context) {
	if c.shared == nil {
		return
	}
	for {
		c.write.Lock()
		err := c.catchUp()
		c.write.Unlock()

		var retry <-chan time.Time
		if err != nil {
			retry = time.After(time.Second)
		}
		select {
		case <-c.shared.News():
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// Confirm returns nil once this server has all that any server had committed before the call.
func (c *Committer) Confirm() error {
	return c.Exclusively(func(func(*Batch) error) error { return c.confirm() })
}

// catchUp publishes the other servers' commits that have arrived. The caller holds the write lock.
func (c *Committer) catchUp() error {
	if c.shared == nil {
		return nil
	}
	err := c.shared.CatchUp(func(b store.Batch) {
		b.Changes = c.Zones.Complete(b.Changes)
		c.publish(b, Event{})
	})
	if err != nil {
		c.noteStore(err)
	}
	return err
}

// confirm checks that a decision which changed nothing was made on the newest state. The caller holds the write lock.
func (c *Committer) confirm() error {
	if c.shared == nil {
		return nil
	}
	return c.writeToStore(store.Batch{})
}
