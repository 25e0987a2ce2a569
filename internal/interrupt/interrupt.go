// Package interrupt lets a signal end work that takes no context, such as reading a pipe or parsing a large file.
package interrupt

import "context"

// Do returns the result of work, or ctx's error as soon as ctx ends. The work then goes on unseen until it is done or the
// program exits, so it must change nothing.
func Do[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := work()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
