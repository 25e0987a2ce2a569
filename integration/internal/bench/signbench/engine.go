package signbench

import (
	"context"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// Engine is a mount with a P-256 CA and one tenant, for other parts of the benchmark. Every certificate is checked.
type Engine struct {
	// Site has no DNS port reserved.
	Site   *stack.Site
	signer *signer
}

// NewEngine mounts the engine on a host.
func NewEngine(ctx context.Context, host *stack.Host) (*Engine, error) {
	signer, site, err := newEngine(ctx, host, p256)
	return &Engine{site, signer}, err
}

// Sign has the tenant ask for n new certificates, and returns how long they took.
func (e *Engine) Sign(ctx context.Context, n int) (time.Duration, error) {
	return e.signer.sendNew(ctx, n)
}

// SignFor has the operator ask for a new certificate for each of some other tenants.
func (e *Engine) SignFor(ctx context.Context, tenants []string) error {
	orders, err := e.signer.newOrdersAt(ctx, len(tenants), func(i int) (string, string) {
		return e.signer.url + "/" + tenants[i], tenants[i] + "." + stack.Domain
	})
	if err != nil {
		return err
	}
	_, err = e.signer.send(ctx, e.Site.Operator.Token(), orders)
	return err
}
