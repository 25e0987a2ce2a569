package backend

import (
	"context"
	"encoding/json"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
)

// inTurn runs a handler when it is the caller's turn among its tenant's requests.
func inTurn[T any](
	s sessions, prefix tenantPrefix, handle func(context.Context, *call, tenancy.Actor) (T, error),
) func(context.Context, *call) (T, error) {
	return func(ctx context.Context, c *call) (T, error) {
		var none T
		actor, err := s.actor(ctx, c, prefix)
		if err != nil {
			return none, err
		}
		done, err := s.waitForTurn(ctx, c, actor)
		if err != nil {
			return none, err
		}
		defer done()
		return handle(ctx, c, actor)
	}
}

// waitForTurn admits the caller first, so that nobody can take up places in another tenant's queue.
func (s sessions) waitForTurn(ctx context.Context, c *call, actor tenancy.Actor) (done func(), err error) {
	line := turns.Line{Kind: turns.Members}
	if actor.Caller == nil {
		line.Kind = turns.Operators
	}
	line.Tenant, err = s.access.Admit(ctx, actor)
	if err != nil {
		return nil, err
	}
	if size := sizeOf(c.request.Data); size > maxRequestBytes {
		return nil, refusal.Invalid("the request's fields take %d KiB, and a tenant's request may have %d: "+
			"check that the right file was sent", size>>10, maxRequestBytes>>10)
	}
	return s.queues.Wait(ctx, line, c.request.EntityID)
}

// maxRequestBytes bounds what a waiting request keeps in memory. It has room for the largest PEM text that is read.
const maxRequestBytes = 320 << 10

// sizeOf returns about how many bytes a value from JSON takes in memory.
func sizeOf(value any) int {
	size := 16 // The header of a string or an interface.
	switch value := value.(type) {
	case string:
		size += len(value)
	case json.Number:
		size += len(value)
	case []any:
		for _, item := range value {
			size += sizeOf(item)
		}
	case map[string]any:
		for name, item := range value {
			size += sizeOf(name) + sizeOf(item)
		}
	}
	return size
}
