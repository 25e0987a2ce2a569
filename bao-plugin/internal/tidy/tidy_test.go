package tidy

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAShortQueueDoesNotWaitForALongOne(t *testing.T) {
	var order []string
	queue := func(name string, length int) []Step {
		return slices.Repeat([]Step{func(context.Context) error {
			order = append(order, name)
			return nil
		}}, length)
	}
	for _, step := range interleave([][]Step{queue("long", 1000), nil, queue("short", 2)}) {
		require.NoError(t, step(t.Context()))
	}
	require.Len(t, order, 1002)
	require.ElementsMatch(t, []string{"long", "long", "short", "short"}, order[:4])
}

func TestAFailingStorageIsNotAskedForEveryStep(t *testing.T) {
	failure := errors.New("the disk is full")
	var tried atomic.Int32
	failing := func(context.Context) error {
		tried.Add(1)
		return failure
	}
	require.ErrorIs(t, InTurns(t.Context(), [][]Step{slices.Repeat([]Step{failing}, 1000)}), failure)
	require.Less(t, tried.Load(), int32(100))
}
