package store

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// ParallelCalls hides the round trip to the host when many records are read.
const ParallelCalls = 16

// GetAll is Get for several names under a prefix. The records are in the order of the names.
func GetAll[T any](ctx context.Context, storage Storage, prefix string, names []string) ([]*T, error) {
	records := make([]*T, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(ParallelCalls)
	for i, name := range names {
		group.Go(func() (err error) {
			records[i], err = Get[T](ctx, storage, prefix+name)
			return err
		})
	}
	return records, group.Wait()
}
