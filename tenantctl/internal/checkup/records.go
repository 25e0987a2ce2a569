package checkup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
)

const (
	// keysAtOnce is how many tenants' keys are fetched at a time.
	keysAtOnce = 8
	// auditTTL is for the creds of a tenant whose default key will not do. It outlasts the audit of a large pool.
	auditTTL = 30 * time.Minute
	// leastPatience lets a secondary take in a change also where --timeout is short.
	leastPatience = 5 * time.Second

	recordsMend = "on a secondary, fetch the zone anew with `rndc retransfer ZONE` or `knotc zone-retransfer ZONE`, and check its log. " +
		"Any other server must share the update server's etcd, or leave the pool's addresses"
)

// checkRecords compares the zones at the addresses that answer with those of the update server.
func (c *checkup) checkRecords(ctx context.Context, p *pool, probe probeKey, addresses []string) {
	allAnswer := len(addresses) == len(p.Addresses)
	if !allAnswer {
		c.note("records", Skipped, "", "pool %s: an address that does not show all zones is not compared", p.Name)
	}
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return address == probe.server })
	if len(addresses) == 0 {
		if allAnswer {
			c.pass("records", "pool %s: its only address is the update server %s", p.Name, probe.server)
		}
		return
	}
	keys, errs := c.tenantKeys(ctx, p, probe)
	defer c.giveBack(ctx, keys)
	var connections rfc2136.Connections
	defer connections.Close()
	var subjects []propagation.Subject
	addZonesOf := func(key api.Key) {
		primary := rfc2136.Client{
			Server: probe.server, Key: rfc2136.Key{Name: key.KeyName, Algorithm: key.Algorithm, Secret: key.Secret},
			Timeout: c.answerTimeout(), Connections: &connections,
		}
		subjects = append(subjects, propagation.Subjects(primary, key.Zones, &key)...)
	}
	if key, found := c.siteKey(ctx, p); found {
		addZonesOf(key)
	}
	var doubts []string
	for i, key := range keys {
		if errs[i] != nil {
			doubts = append(doubts, fmt.Sprintf("tenant %s has no key to read with: %v", p.tenants[i].Name, errs[i]))
			continue
		}
		addZonesOf(key.Key)
	}
	findings, err := propagation.Audit{
		Addresses: addresses,
		Patience:  max(c.settings.Timeout, leastPatience),
		OnWait:    func(zone string, s propagation.Server) { c.session.Progressf("waiting for %s: %s", zone, s) },
		OnProgress: func(done int) {
			if done%1000 == 0 {
				c.session.Progressf("%d of %d zones compared", done, len(subjects))
			}
		},
	}.Run(ctx, subjects)
	if err == nil {
		c.judgeRecords(p, addresses, findings, doubts)
	}
}

func (c *checkup) judgeRecords(p *pool, addresses []string, findings []propagation.Finding, doubts []string) {
	for i, address := range addresses {
		var zones []string
		var first propagation.Server
		compared := 0
		for _, f := range findings {
			switch {
			case f.Err != nil:
			case f.Servers[i].State == propagation.Current:
				compared++
			default:
				if len(zones) == 0 {
					first = f.Servers[i]
				}
				zones = append(zones, f.Zone.Zone)
			}
		}
		if len(zones) > 0 {
			c.fail("records", recordsMend, "pool %s: %s does not serve %s as the update server does. For the first, %s",
				p.Name, address, firstFew(zones), first)
		} else if compared > 0 {
			c.pass("records", "pool %s: %s agrees with the update server in all zones (%d)", p.Name, address, compared)
		}
	}
	for _, f := range findings {
		if f.Err != nil {
			doubts = append(doubts, fmt.Sprintf("%s could not be read: %v", f.Zone.Zone, f.Err))
		}
		doubts = append(doubts, f.Doubts...)
	}
	if len(doubts) > 0 {
		slices.Sort(doubts)
		c.note("records", Warning, "run doctor again, as the tenant's administrator or the operator",
			"pool %s: %s", p.Name, firstFew(slices.Compact(doubts)))
	}
}

// siteKey returns a key that may transfer the pool's site zones. If it has such zones and no such key, that is noted.
func (c *checkup) siteKey(ctx context.Context, p *pool) (key api.Key, found bool) {
	if len(p.SiteZones) == 0 {
		return api.Key{}, false
	}
	keys := c.client.Pools().Keys(p.Name)
	names, err := keys.List(ctx)
	for _, name := range names {
		key, err = keys.Get(ctx, name)
		if err == nil && key.Transfer {
			return key, true
		}
	}
	if err != nil {
		c.note("records", Warning, "give the token deploy/policies/operator.hcl", "pool %s: its keys cannot be read: %v", p.Name, err)
		return api.Key{}, false
	}
	mend := fmt.Sprintf("make one with `bao write -f %s`", c.quotedPath("pools/"+p.Name+"/keys/KEY"))
	c.note("records", Skipped, mend, "pool %s: the site zones are not compared, since the pool has no key that may transfer them", p.Name)
	return api.Key{}, false
}

// tenantKeys returns a key or an error for each of the pool's tenants. Only a tenant's own key can transfer its zones.
func (c *checkup) tenantKeys(ctx context.Context, p *pool, probe probeKey) ([]api.Creds, []error) {
	keys, errs := make([]api.Creds, len(p.tenants)), make([]error, len(p.tenants))
	if len(p.tenants) == 1 {
		keys[0].Key = probe.key
		return keys, errs
	}
	var group errgroup.Group
	group.SetLimit(keysAtOnce)
	for i, tenant := range p.tenants {
		group.Go(func() error {
			keys[i], errs[i] = keyToRead(ctx, c.client.Tenant(tenant.Name), p.Name)
			return nil
		})
	}
	_ = group.Wait() // Each tenant's error is in errs.
	return keys, errs
}

// keyToRead prefers the default key, since creds cost a write in OpenBao and a change in the feed.
func keyToRead(ctx context.Context, tenant api.TenantClient, pool string) (api.Creds, error) {
	key, err := tenant.Keys().Get(ctx, "default")
	if err == nil && key.Pool == pool && key.Transfer {
		return api.Creds{Key: key}, nil
	}
	return tenant.Creds(ctx, api.CredsRequest{TTL: api.SecondsOf(auditTTL), Pool: pool})
}

// giveBack revokes the creds among the keys. It tries once, since a lease that is left ends by itself.
func (c *checkup) giveBack(ctx context.Context, keys []api.Creds) {
	for _, key := range keys {
		if key.LeaseID != "" {
			_ = c.client.WithoutRetry().RevokeLease(ctx, key.LeaseID)
		}
	}
}
