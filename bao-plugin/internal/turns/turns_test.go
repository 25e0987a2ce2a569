package turns

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// crowd is requests in one line, each of which holds its turn until it is told to end.
type crowd struct {
	Queues
	line    Line
	started chan string
	end     chan struct{}
}

func newCrowd() *crowd {
	return &crowd{line: Line{Tenant: site.NewTenantID()}, started: make(chan string, 2*MaxWaiting), end: make(chan struct{})}
}

// send returns once the requests run or wait.
func (c *crowd) send(ctx context.Context, caller string, count int) {
	for range count {
		go func() {
			done, err := c.Wait(ctx, c.line, caller)
			if err == nil {
				c.started <- caller
				<-c.end
				done()
			}
		}()
	}
	synctest.Wait()
}

func (c *crowd) requireAllEnd(t *testing.T) {
	t.Helper()
	close(c.end)
	synctest.Wait()
	require.Empty(t, c.lines, "a line that is not in use takes no memory")
}

func TestCallersAreServedInRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd()
		c.send(t.Context(), "flood", MaxRunning+100)
		c.send(t.Context(), "quiet", 2)
		require.Len(t, c.started, MaxRunning)
		for range MaxRunning {
			<-c.started
		}
		for _, next := range []string{"flood", "quiet", "flood", "quiet", "flood", "flood"} {
			c.end <- struct{}{}
			require.Equal(t, next, <-c.started)
		}
		c.requireAllEnd(t)
	})
}

func TestATenantHasFewerPlacesWhileAnotherIsActive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd()
		c.send(t.Context(), "flood", 100)
		done, err := c.Wait(t.Context(), Line{Tenant: site.NewTenantID()}, "neighbour")
		require.NoError(t, err)
		done()
		for range 20 {
			c.end <- struct{}{}
		}
		synctest.Wait()
		require.Equal(t, MaxRunningBeside, c.lines[c.line].running)

		time.Sleep(activeFor) // The clock of a bubble moves at once.
		c.end <- struct{}{}
		synctest.Wait()
		require.Equal(t, MaxRunning, c.lines[c.line].running)
		c.requireAllEnd(t)
	})
}

func TestAFullQueueRefusesOnlyItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd()
		c.send(t.Context(), "flood", MaxRunning+MaxWaitingPerCaller)
		_, err := c.Wait(t.Context(), c.line, "flood")
		require.Equal(t, errCallerBusy, err)
		for i := range MaxWaiting - MaxWaitingPerCaller {
			c.send(t.Context(), strconv.Itoa(i), 1)
		}
		_, err = c.Wait(t.Context(), c.line, "late")
		require.Equal(t, errTenantBusy, err)
		require.Equal(t, api.CodeBusy, refusal.CodeOf(err))

		for _, other := range []Line{{Tenant: site.NewTenantID()}, {c.line.Tenant, Operators}, {c.line.Tenant, Strangers}} {
			done, err := c.Wait(t.Context(), other, "flood")
			require.NoError(t, err)
			done()
		}
		c.requireAllEnd(t)
		require.Len(t, c.started, MaxRunning+MaxWaiting)
	})
}

func TestARequestThatIsCancelledGivesUpItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd()
		c.send(t.Context(), "flood", MaxRunning)
		ctx, cancel := context.WithCancel(t.Context())
		c.send(ctx, "flood", MaxWaitingPerCaller)
		cancel()
		synctest.Wait()
		c.send(t.Context(), "flood", MaxWaitingPerCaller)
		c.requireAllEnd(t)
		require.Len(t, c.started, MaxRunning+MaxWaitingPerCaller)

		// Here the turn and the end of the context come together, and either may win.
		for range 100 {
			c.send(ctx, "flood", 1)
		}
		require.Empty(t, c.lines)
	})
}

func TestALockIsForOneKeyAndIsNotAwaitedPastTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks Locks[string]
		first, err := locks.Share(t.Context(), "a")
		require.NoError(t, err)
		second, err := locks.Share(t.Context(), "a")
		require.NoError(t, err)
		other, err := locks.Lock(t.Context(), "b")
		require.NoError(t, err)

		soon, cancel := context.WithTimeout(t.Context(), 1)
		defer cancel()
		_, err = locks.Lock(soon, "a")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		first()
		second()
		other()
		require.Empty(t, locks.used)
	})
}
