// Package backend is the engine's API. It is the only package that knows OpenBao: its handlers read fields, call the
// other packages, and shape the answer.
package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/helper/consts"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/servers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

const help = `
Gives each tenant one DNS zone, a TSIG key to publish names in it, and server
certificates for those names and no others.

Write config, then pools/default, then tenants/<tenant>. For certificates, have
the CSR from intermediate/generate/internal signed, and write the chain to
intermediate/set-signed.
`

type backend struct {
	*framework.Backend

	registry   *tenancy.Registry
	authority  *issuers.Store
	inventory  *certificates.Inventory
	enrollment *acmestore.Store
	servers    *servers.Tracker
	nonces     acme.Nonces

	// lifetime ends when the mount is unloaded.
	lifetime context.Context
}

// Factory returns the function that the host calls for each mount. version must be the one that was registered.
func Factory(version string) logical.Factory {
	return func(ctx context.Context, conf *logical.BackendConfig) (logical.Backend, error) {
		// The tracker goes around the count, which tells it when the others have written.
		storage := &store.Counted{Storage: hostStorage{conf.StorageView}}
		lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
		b := &backend{
			registry:   tenancy.New(storage, time.Now),
			authority:  issuers.New(storage),
			inventory:  certificates.New(storage, time.Now),
			enrollment: acmestore.New(storage, time.Now),
			lifetime:   lifetime,
		}
		b.registry.SetRevoker(b.inventory)
		b.Backend = &framework.Backend{
			Help:           strings.TrimSpace(help),
			BackendType:    logical.TypeLogical,
			RunningVersion: version,
			InitializeFunc: b.initialize,
			PeriodicFunc:   b.tidy,
			Secrets:        []*framework.Secret{b.leasedKey()},
			Invalidate:     b.invalidate,
			Clean:          func(context.Context) { end() },
			PathsSpecial:   &logical.Paths{SealWrapStorage: []string{issuers.Prefix, tenancy.KeysPrefix, tenancy.PeersPrefix, acmestore.AccountsPrefix}},
		}
		for _, r := range slices.Concat(
			b.signRoutes(), b.feedRoutes(), b.configRoutes(), b.poolRoutes(), b.tenantRoutes(), b.keyRoutes(),
			b.credsRoutes(), b.intermediateRoutes(), b.caRoutes(), b.delegationRoutes(),
			b.certRoutes(), b.revokeRoutes(), b.crlRoutes(), b.metricsRoutes(), b.peerRoutes(), b.acmeRoutes(), b.eabRoutes(),
			b.serverRoutes(), b.restoredRoutes(),
		) {
			b.Paths = append(b.Paths, r.path())
			if r.public {
				b.PathsSpecial.Unauthenticated = append(b.PathsSpecial.Unauthenticated, r.glob())
			}
		}
		setup := *conf
		setup.System = newHostSystem(conf.System)
		if err := b.Setup(ctx, &setup); err != nil {
			return nil, fmt.Errorf("setting up the mount: %w", err)
		}
		b.servers = servers.New(storage.Storage, storage.Writes, time.Now, b.Logger())
		return b, nil
	}
}

// initialize loads the registry in the background, so that neither unsealing nor the first request waits for all of it.
// It also finishes a deletion that the last run left half done. A standby forwards every request, and loads nothing.
func (b *backend) initialize(context.Context, *logical.InitializationRequest) error {
	if b.onStandby() {
		return nil
	}
	go func() {
		err := b.registry.Load(b.lifetime)
		if err == nil {
			err = b.registry.RevokeOrphans(b.lifetime)
		}
		if err != nil && b.lifetime.Err() == nil {
			b.Logger().Warn("could not load the tenants or finish a deletion; the engine will try again", "error", err)
		}
	}()
	return nil
}

func (b *backend) onStandby() bool {
	return b.System().ReplicationState().HasState(consts.ReplicationPerformanceStandby)
}

// tidy is called by the host about once a minute, on every node.
func (b *backend) tidy(ctx context.Context, _ *logical.Request) error {
	if b.onStandby() {
		return nil
	}
	return errors.Join(
		b.registry.RevokeOrphans(ctx), b.registry.RecallStrays(ctx, b.identify), b.registry.Tidy(ctx), b.inventory.Tidy(ctx),
		b.enrollment.Tidy(ctx, b.holderGone), b.servers.Tidy(ctx),
	)
}

func (b *backend) invalidate(_ context.Context, key string) {
	switch {
	case strings.HasPrefix(key, tenancy.Prefix):
		b.registry.Invalidate(key)
	case strings.HasPrefix(key, issuers.Prefix):
		b.authority.Invalidate()
	case strings.HasPrefix(key, certificates.Prefix), strings.HasPrefix(key, revocation.Prefix):
		b.inventory.Invalidate(key)
	case strings.HasPrefix(key, acmestore.Prefix):
		b.enrollment.Invalidate(key)
	case strings.HasPrefix(key, servers.Prefix):
		b.servers.Invalidate()
	}
}

// hostStorage is the mount's storage as a store.Storage.
type hostStorage struct{ logical.Storage }

func (s hostStorage) Get(ctx context.Context, key string) ([]byte, error) {
	entry, err := s.Storage.Get(ctx, key)
	if entry == nil {
		return nil, err
	}
	return entry.Value, err
}

func (s hostStorage) Put(ctx context.Context, key string, value []byte) error {
	return s.Storage.Put(ctx, &logical.StorageEntry{Key: key, Value: value})
}
