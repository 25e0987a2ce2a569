// Package tidy runs the deletions that are due so that every tenant gets its turn.
package tidy

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// budget is how long one call starts new steps. The host begins a tidy each minute, and cancels it after 90 seconds.
const budget = 20 * time.Second

// Step is one deletion. Steps run side by side, as the requests do that made the records.
type Step func(context.Context) error

// InTurns takes one step from each queue in turn, so that a long queue does not hold up a short one. It stops at the first
// error, or when its time is up; the caller finds what is left when it next looks.
func InTurns(ctx context.Context, queues [][]Step) error {
	deadline := time.Now().Add(budget)
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(store.ParallelCalls)
	for _, step := range interleave(queues) {
		if running.Err() != nil || time.Now().After(deadline) {
			break
		}
		group.Go(func() error { return step(ctx) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// interleave starts with a random queue, so that no queue is always last when time runs out.
func interleave(queues [][]Step) []Step {
	queues = slices.Clone(queues)
	rand.Shuffle(len(queues), func(i, j int) { queues[i], queues[j] = queues[j], queues[i] })
	var steps []Step
	for round := 0; len(queues) > 0; round++ {
		queues = slices.DeleteFunc(queues, func(queue []Step) bool { return len(queue) <= round })
		for _, queue := range queues {
			steps = append(steps, queue[round])
		}
	}
	return steps
}
