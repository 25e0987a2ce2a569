package connection

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/backoff"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// ErrNoPool is in the error for a pool that is not one of the tenant's.
var ErrNoPool = errors.New("the tenant is not in the pool")

// access is what the provider remembers in order to change records. mu is held while OpenBao is asked, so that resources
// which arrive together share one answer, and one lease.
type access struct {
	mu sync.Mutex
	// owners are by the name that was asked for, which may be empty.
	owners map[string]Owner
	keys   map[view]dnsKey
	// outage is the last error of a server that stayed away. Without it, each of many resources would wait its own turn.
	outage   error
	outageAt time.Time
}

// view is a tenant's zones in one pool. A key works in one view.
type view struct{ tenant, pool string }

type dnsKey struct {
	*lease
	// ownerZones is the zones that the tenant had before the key was issued.
	ownerZones []string
}

// Owner is a tenant, as the owner of records.
type Owner struct {
	api.Tenant
	client api.TenantClient
	readAt time.Time
}

// Zones returns the tenant's zones in all of its pools, each with its final dot. The first is its own.
func (o Owner) Zones() []string {
	zones := slices.Concat([]string{o.Zone}, o.ReverseZones, o.FurtherZones)
	for i, zone := range zones {
		zones[i] = dns.CanonicalName(zone)
	}
	return zones
}

// Owner returns a tenant as it was at some time in this run. With no name it is the login's own.
func (c *Connection) Owner(ctx context.Context, name string) (Owner, error) {
	return c.ownerSince(ctx, name, time.Time{})
}

// CurrentOwner returns a tenant as it is now. An apply may just have given it a zone.
func (c *Connection) CurrentOwner(ctx context.Context, name string) (Owner, error) {
	return c.ownerSince(ctx, name, time.Now())
}

func (c *Connection) ownerSince(ctx context.Context, name string, since time.Time) (Owner, error) {
	if _, err := c.Client(); err != nil {
		return Owner{}, err
	}
	a := &c.access
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.owners[name]; known.readAt.After(since) {
		return known, nil
	}
	if err := a.recentOutage(); err != nil {
		return Owner{}, err
	}
	asked := time.Now()
	client, tenant, err := c.Tenant(ctx, name)
	if err != nil {
		a.noteOutage(err)
		return Owner{}, err
	}
	if a.owners == nil {
		a.owners = map[string]Owner{}
	}
	owner := Owner{tenant, client, asked}
	a.owners[name], a.owners[tenant.Name] = owner, owner
	return owner, nil
}

// Publish calls use with a publisher of a tenant's zones in one pool. If the server has forgotten the key meanwhile, as when the
// token that got it has ended, it calls use once more with another.
func (c *Connection) Publish(ctx context.Context, owner Owner, pool string, use func(*records.Publisher) error) error {
	key, err := c.key(ctx, owner, pool, nil)
	if err != nil {
		return err
	}
	err = use(c.publisher(owner, key.Key))
	if rfc2136.IsUnknownKey(err) {
		key, err = c.key(ctx, owner, pool, key)
		if err != nil {
			return err
		}
		err = use(c.publisher(owner, key.Key))
	}
	if isOutage(err) {
		c.access.mu.Lock()
		defer c.access.mu.Unlock()
		c.access.noteOutage(err)
	}
	return err
}

// key returns the lease of a view, and takes one if there is none. It takes another in place of one that was rejected or has
// ended, and when the tenant has gained a zone: a key lists its zones, and a new key makes the DNS server poll at once.
func (c *Connection) key(ctx context.Context, owner Owner, pool string, rejected *lease) (*lease, error) {
	if !slices.Contains(owner.Pools, pool) {
		return nil, fmt.Errorf("%w %q: use one of %s", ErrNoPool, pool, strings.Join(owner.Pools, ", "))
	}
	a := &c.access
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.recentOutage(); err != nil {
		return nil, err
	}
	at, zones := view{owner.Name, pool}, owner.Zones()
	old, found := a.keys[at]
	isNew := func(zone string) bool { return !slices.Contains(old.ownerZones, zone) }
	if found && old.lease != rejected && old.left() > 0 && !slices.ContainsFunc(zones, isNew) {
		return old.lease, nil
	}
	issued, err := c.takeLease(ctx, owner, pool)
	if err != nil {
		a.noteOutage(err)
		return nil, err
	}
	if a.keys == nil {
		a.keys = map[view]dnsKey{}
	}
	a.keys[at] = dnsKey{issued, zones}
	return issued, nil
}

// takeLease returns once the DNS server knows the new key. The server asks OpenBao when it first meets the key, and refuses
// it if the answer is slow.
func (c *Connection) takeLease(ctx context.Context, owner Owner, pool string) (*lease, error) {
	request := api.CredsRequest{TTL: api.SecondsOf(LeaseTTL), Pool: pool, WithVoucher: true}
	if len(owner.Roles) > 0 {
		request.Role = c.role
	}
	creds, err := owner.client.Creds(ctx, request)
	if err != nil {
		return nil, err
	}
	issued := c.leases.keep(ctx, c.client, creds)
	client := c.publisher(owner, creds.Key).Client
	return issued, backoff.Retry(ctx, patience, rfc2136.IsUnknownKey, nil, func() error {
		_, err := client.Query(ctx, owner.Zone, dns.TypeSOA)
		return err
	})
}

// publisher is for one goroutine.
func (c *Connection) publisher(owner Owner, key api.Key) *records.Publisher {
	// The key still lists a zone that this run has deleted.
	owned := owner.Zones()
	isGone := func(zone string) bool { return !slices.Contains(owned, dns.CanonicalName(zone)) }
	return &records.Publisher{
		Client: rfc2136.Client{
			Server:      key.Server,
			Key:         rfc2136.Key{Name: key.KeyName, Algorithm: key.Algorithm, Secret: key.Secret},
			Voucher:     key.Voucher,
			Connections: &c.sockets,
			RetryFor:    patience,
		},
		Zones:      slices.DeleteFunc(slices.Clone(key.Zones), isGone),
		AutoPTR:    owner.AutoPTR,
		NoTransfer: !key.Transfer,
	}
}

func isOutage(err error) bool {
	return api.IsTemporary(err) || errors.As(err, new(*net.OpError)) || rfc2136.IsUnknownKey(err)
}

// noteOutage needs the lock.
func (a *access) noteOutage(err error) {
	if isOutage(err) {
		a.outage, a.outageAt = err, time.Now()
	}
}

// recentOutage needs the lock.
func (a *access) recentOutage() error {
	if time.Since(a.outageAt) < patience {
		return a.outage
	}
	return nil
}
