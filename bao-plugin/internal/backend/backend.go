// Package backend is the engine's API. It is the only package that knows the plugin SDK. Each path_<noun>.go has
// one group of paths, whose handlers read fields, call the other packages, and shape the answer.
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

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmeapi"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/servers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/vouchers"
)

const help = `
Gives each tenant one DNS zone, a TSIG key to publish names in it, and server
certificates for those names and no others.

Write config, then pools/default, then tenants/<tenant>. For certificates, have
the CSR from intermediate/generate/internal signed, and write the chain to
intermediate/set-signed.
`

// backend is one mount. It owns the packages that keep state, and passes the host's calls on to them.
type backend struct {
	*framework.Backend
	registry  *tenancy.Registry
	issuers   *issuers.Store
	inventory *certificates.Inventory
	accounts  acmeapi.Accounts
	servers   *servers.Tracker
	vouchers  *vouchers.Issuer
	plugin    pluginPaths
	queues    turns.Queues
	// lifetime ends when the mount is unloaded.
	lifetime context.Context
}

// Factory returns the function that the host calls for each mount. version must be the one that was registered.
func Factory(version string) logical.Factory {
	return func(ctx context.Context, conf *logical.BackendConfig) (logical.Backend, error) {
		return newBackend(ctx, conf, version, time.Now)
	}
}

func newBackend(ctx context.Context, conf *logical.BackendConfig, version string, now func() time.Time) (*backend, error) {
	b := &backend{}
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	b.lifetime = lifetime
	b.Backend = &framework.Backend{
		Help:           strings.TrimSpace(help),
		BackendType:    logical.TypeLogical,
		RunningVersion: version,
		InitializeFunc: b.initialize,
		PeriodicFunc:   b.tidy,
		Invalidate:     b.invalidate,
		Clean:          func(context.Context) { end() },
		PathsSpecial: &logical.Paths{
			SealWrapStorage: []string{
				issuers.Prefix, tenancy.KeysPrefix, tenancy.PeersPrefix, tenancy.PoolsPrefix, acmestore.AccountsPrefix, vouchers.Prefix,
			},
		},
	}
	setup := *conf
	setup.System = newHostSystem(conf.System)
	if err := b.Setup(ctx, &setup); err != nil {
		return nil, fmt.Errorf("setting up the mount: %w", err)
	}

	identities := hostIdentities{b.System()}
	storage := &store.Counted{Storage: hostStorage{conf.StorageView}}
	b.issuers = issuers.New(storage)
	b.inventory = certificates.New(storage, now)
	// The tracker's own writes are not counted, because the count is how it learns that the others have written.
	b.servers = servers.New(storage.Storage, storage.Writes, now, b.Logger())
	b.registry = tenancy.New(storage, now, identities, b.inventory, b.servers)
	b.accounts = acmeapi.Accounts{Store: acmestore.New(storage, now), Access: b.registry.Access, Identities: identities}
	b.vouchers = vouchers.New(storage.Storage) // A restore that loses this key loses nothing.
	b.plugin = newPluginPaths(version, storage.Storage)
	b.addPaths(identities)
	return b, nil
}

// addPaths gives each group of paths the parts that it needs.
func (b *backend) addPaths(identities tenancy.Identities) {
	r := b.registry
	sessions := sessions{r.Access, &b.queues}
	requesters := newRequesters(identities)
	signer := certificates.Signer{Issuers: b.issuers, Inventory: b.inventory}
	revoker := certificates.Revoker{Issuers: b.issuers, Inventory: b.inventory, Tenants: r.Tenants}
	acmeServer := &acmeapi.Server{
		Settings: r.Settings, Accounts: b.accounts, Issuers: b.issuers, Inventory: b.inventory, Signer: signer, Revoker: revoker,
		Queues: &b.queues, LogFault: func(err error) { b.Logger().Error("an ACME request failed", "error", err) },
	}
	handout := keyHandout{r.Pools, identities, b.vouchers}
	keys := keyPaths{sessions, r.Keys, handout, b.servers}
	creds := credsPaths{sessions, r.Creds, handout, b.System()}
	b.Secrets = []*framework.Secret{creds.leasedKey()}

	// The SDK tries the patterns in order, so the busiest paths go first.
	routes := slices.Concat(
		signPaths{sessions, signer, requesters}.routes(),
		feedPaths{r.Feed, b.servers, b.vouchers}.routes(),
		configPaths{r.Settings}.routes(),
		poolPaths{r.Pools}.routes(),
		tenantPaths{sessions, r.Tenants, r.Pools, identities}.routes(),
		rolePaths{sessions, r.Roles, identities}.routes(),
		zonePaths{sessions, r.Tenants, b.issuers}.routes(),
		keys.routes(),
		siteKeyPaths{r.Access, keys}.routes(),
		creds.routes(),
		ceremonyPaths{r.Settings, b.issuers, b.inventory}.routes(),
		caPaths{b.issuers}.routes(),
		issuerPaths{r.Settings, b.issuers}.routes(),
		delegationPaths{r.Tenants, r.DNSSEC}.routes(),
		dnssecPaths{r.DNSSEC}.routes(),
		dsPaths{sessions, r.Pools, r.DNSSEC}.routes(),
		certPaths{sessions, b.inventory, b.issuers}.routes(),
		inventoryPaths{sessions, b.inventory}.routes(),
		revokePaths{sessions, revoker, b.inventory}.routes(),
		crlPaths{b.issuers, b.inventory}.routes(),
		metricsPaths{r.Tenants, b.issuers, b.inventory, b.servers}.routes(),
		peerPaths{sessions, r.PoolPeers, b.servers}.routes(),
		acmePaths{acmeServer}.routes(),
		acmeAccountPaths{sessions, b.accounts, requesters}.routes(),
		serverPaths{r.Pools, r.Keys, b.servers}.routes(),
		siteCertPaths{r.Settings, r.Tenants, b.inventory}.routes(),
		usagePaths{r.Tenants, b.inventory}.routes(),
		tenantUsagePaths{r.Tenants, b.inventory, b.servers}.routes(),
		restoredPaths{b.servers, b.inventory}.routes(),
		b.plugin.routes(),
	)
	for _, route := range routes {
		b.Paths = append(b.Paths, route.path())
		if route.public {
			b.PathsSpecial.Unauthenticated = append(b.PathsSpecial.Unauthenticated, route.glob())
		}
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
			err = b.registry.Tenants.RevokeOrphans(b.lifetime)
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
		b.registry.Tenants.RevokeOrphans(ctx), b.registry.Creds.Tidy(ctx), b.registry.Keys.Tidy(ctx), b.tidyCertificates(ctx),
		b.accounts.Tidy(ctx), b.servers.Tidy(ctx), b.registry.DNSSEC.Tidy(ctx),
	)
}

func (b *backend) tidyCertificates(ctx context.Context) error {
	all, err := b.issuers.Issuers(ctx)
	var signers []*ca.Issuer
	for _, issuer := range all {
		signers = append(signers, issuer.Issuer)
	}
	return errors.Join(err, b.inventory.Tidy(ctx, signers...))
}

func (b *backend) invalidate(_ context.Context, key string) {
	switch {
	case strings.HasPrefix(key, tenancy.Prefix):
		b.registry.Invalidate(key)
	case strings.HasPrefix(key, issuers.Prefix):
		b.issuers.Invalidate()
	case strings.HasPrefix(key, certificates.Prefix), strings.HasPrefix(key, revocation.Prefix):
		b.inventory.Invalidate(key)
	case strings.HasPrefix(key, acmestore.Prefix):
		b.accounts.Store.Invalidate(key)
	case strings.HasPrefix(key, servers.Prefix):
		b.servers.Invalidate()
	case strings.HasPrefix(key, vouchers.Prefix):
		b.vouchers.Invalidate()
	}
}

// HandleRequest is the SDK's, except that OpenAPI holds each schema where it is used. OpenBao drops every $ref when it
// reads an external plugin's document, and sys/internal/specs/openapi would then describe no request and no answer.
func (b *backend) HandleRequest(ctx context.Context, req *logical.Request) (*logical.Response, error) {
	response, err := b.Backend.HandleRequest(ctx, req)
	if req.Operation == logical.HelpOperation && response != nil {
		if document, ok := response.Data["openapi"].(*framework.OASDocument); ok {
			inlineSchemas(document)
		}
	}
	return response, err
}
