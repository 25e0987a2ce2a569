package neighbourbench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// mostWorkers is the most requests that a load has under way.
const mostWorkers = 256

// transport keeps a connection for each worker. The quiet tenant does not share it.
var transport = &http.Transport{MaxIdleConnsPerHost: mostWorkers, DisableCompression: true, ResponseHeaderTimeout: patience}

// loudTenant has the tenant policy and the default limits. It never waits after a refusal.
type loudTenant struct {
	*stack.Tenant
	*world
	csr []byte
	// accepted and refused count the steps of a load.
	accepted, refused atomic.Int64
}

// step is one turn of a load's loop. n counts the turns of all workers, from 0.
type step func(ctx context.Context, n int) error

// while has workers repeat a step for as long as measure runs. measure starts when the first step has ended.
func (l *loudTenant) while(ctx context.Context, workers int, do step, measure func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	var measured atomic.Bool
	underWay := make(chan struct{})
	noteUnderWay := sync.OnceFunc(func() { close(underWay) })
	for range workers {
		group.Go(func() error {
			// A step under way is finished, so that what the load leaves behind is whole.
			for !measured.Load() && ctx.Err() == nil {
				switch err := do(ctx, int(next.Add(1))-1); {
				case err == nil:
					l.accepted.Add(1)
				case errors.Is(err, errRefused):
					l.refused.Add(1)
				default:
					return fmt.Errorf("the loud tenant: %w", err)
				}
				noteUnderWay()
			}
			return nil
		})
	}
	group.Go(func() error {
		defer measured.Store(true)
		select {
		case <-underWay:
			return measure(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return group.Wait()
}

// fill runs a step for each of 0 to count-1, to prepare a load. A limit may refuse some.
func fill(ctx context.Context, count int, do step) error {
	const atOnce = 16
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	var accepted atomic.Bool
	for n := 0; n < count && ctx.Err() == nil; n++ {
		group.Go(func() error {
			err := do(ctx, n)
			if errors.Is(err, errRefused) {
				return nil
			}
			accepted.Store(true)
			return err
		})
	}
	if err := group.Wait(); err != nil || accepted.Load() {
		return err
	}
	return errors.New("every request was refused")
}

// call leaves the answer unparsed, so that the client takes as little as it can of the cores that it shares.
func (l *loudTenant) call(ctx context.Context, method, path string, fields stack.Fields) ([]byte, error) {
	var body []byte
	var err error
	if fields != nil {
		body, err = json.Marshal(fields)
	}
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, l.site.Host.Addr+"/v1/"+l.site.Mount+"/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Vault-Token", l.Token())
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil, response.StatusCode < http.StatusMultipleChoices:
		return answer, err
	case response.StatusCode == http.StatusTooManyRequests, bytes.Contains(answer, []byte("[limit_reached]")):
		return nil, errRefused
	}
	return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
}

func (l *loudTenant) get(ctx context.Context, path string) error {
	_, err := l.call(ctx, http.MethodGet, path, nil)
	return err
}

func (l *loudTenant) put(ctx context.Context, path string, fields stack.Fields) error {
	_, err := l.call(ctx, http.MethodPut, path, fields)
	return err
}

func (l *loudTenant) remove(ctx context.Context, path string) error {
	_, err := l.call(ctx, http.MethodDelete, path, nil)
	return err
}
