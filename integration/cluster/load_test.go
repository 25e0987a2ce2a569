package cluster

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/wait"
)

// issued is a certificate that a client was given.
type issued struct {
	request      fields
	serial, text string
	revoked      bool
}

// load is clients that use the cluster and the DNS servers without a stop. It keeps what they were told.
type load struct {
	*world
	stop    func()
	steps   []*atomic.Int64 // of each client
	nextHop atomic.Int64

	mu        sync.Mutex
	certs     []issued
	tenants   []string
	crlNumber *big.Int // the highest seen
	setback   error    // the last error that was followed by another try
	failure   error
}

func startLoad(t *testing.T, w *world, servers []*stack.CoreDNS) *load {
	l := &load{world: w, crlNumber: new(big.Int)}
	stopping := make(chan struct{})
	var clients sync.WaitGroup
	// A client finishes its step before it stops, so the outcome of every request is known.
	l.stop = sync.OnceFunc(func() {
		close(stopping)
		clients.Wait()
	})
	t.Cleanup(l.stop)
	run := func(pace time.Duration, step func(ctx context.Context, n int64) error) {
		steps := new(atomic.Int64)
		l.steps = append(l.steps, steps)
		clients.Go(func() {
			for ; ; steps.Add(1) {
				if err := step(t.Context(), steps.Load()); err != nil {
					l.record(func() { l.failure = err })
					return
				}
				select {
				case <-stopping:
					return
				case <-time.After(pace):
				}
			}
		})
	}
	for range 3 {
		run(20*time.Millisecond, l.signAndRevoke)
	}
	run(100*time.Millisecond, l.onboard)
	for _, server := range servers {
		run(50*time.Millisecond, func(ctx context.Context, n int64) error {
			return publish(ctx, server, w.demo.Key, w.demo.Zone, fmt.Sprint("host", n)) // No second try.
		})
	}
	return l
}

func (l *load) record(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// insist sends a request to one node after another until it succeeds.
func (l *load) insist(ctx context.Context, c *stack.Client, send func(*stack.Client) error) error {
	return wait.For(ctx, "a node to take the request", func(context.Context) error {
		err := send(c.At(l.Hosts[int(l.nextHop.Add(1))%len(l.Hosts)].Node))
		if err != nil {
			l.record(func() { l.setback = err })
		}
		return err
	})
}

func (l *load) write(ctx context.Context, c *stack.Client, path string, body fields) (response *stack.Response, err error) {
	err = l.insist(ctx, c, func(c *stack.Client) (err error) {
		response, err = c.Write(ctx, path, body)
		return err
	})
	return response, err
}

func (l *load) signAndRevoke(ctx context.Context, n int64) error {
	request, err := signRequest()
	if err != nil {
		return err
	}
	response, err := l.write(ctx, l.demo.Client, "sign", request)
	if err != nil {
		return err
	}
	cert := issued{request: request, serial: response.Text("serial_number"), text: response.Text("certificate"), revoked: n%2 == 1}
	l.record(func() { l.certs = append(l.certs, cert) })
	if !cert.revoked {
		return nil
	}
	var floor *big.Int // of the CRLs that lack this revocation
	l.record(func() { floor = l.crlNumber })
	if _, err := l.write(ctx, l.demo.Client, "self/revoke", fields{"serial_number": cert.serial}); err != nil {
		return err
	}
	var list crl
	err = l.insist(ctx, l.demo.Client, func(c *stack.Client) (err error) {
		list, err = fetchCRL(ctx, c, l.site.Issuer)
		return err
	})
	switch {
	case err != nil:
		return err
	case !list.holds(cert.serial):
		return fmt.Errorf("%s was revoked, and the next CRL lacks it", cert.serial)
	case list.Number.Cmp(floor) <= 0:
		return fmt.Errorf("CRL number %s came after %s", list.Number, floor)
	}
	l.record(func() { l.crlNumber = slices.MaxFunc([]*big.Int{l.crlNumber, list.Number}, (*big.Int).Cmp) })
	return nil
}

func (l *load) onboard(ctx context.Context, n int64) error {
	name := fmt.Sprint("t", n)
	if _, err := l.write(ctx, l.site.Operator.Client, "tenants/"+name, nil); err != nil {
		return err
	}
	l.record(func() { l.tenants = append(l.tenants, name) })
	return nil
}

// advance requires that every client takes some more steps.
func (l *load) advance(t *testing.T) {
	t.Helper()
	var goals []int64
	for _, steps := range l.steps {
		goals = append(goals, steps.Load()+4)
	}
	require.NoError(t, wait.For(t.Context(), "every client to get on", func(context.Context) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.failure != nil {
			return fmt.Errorf("%w: %w", wait.ErrHopeless, l.failure)
		}
		for i, steps := range l.steps {
			if steps.Load() < goals[i] {
				return fmt.Errorf("client %d is at step %d: %w", i, steps.Load(), l.setback)
			}
		}
		return nil
	}))
}
