package site

import (
	"cmp"
	"context"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// These are the engine's defaults for a new object, as far as the checks of this package need them.
var (
	defaultConfig = api.Site{TenantPrefixLength: 24}
	defaultPool   = api.Pool{Refresh: 3600, Retry: 600, Expire: 1209600}
	defaultTenant = api.Tenant{Index: api.NoIndex, Pools: []string{"default"}}
)

// planConfig takes nil if the file has no config section.
func (p *planner) planConfig(ctx context.Context, declared *declaration.Object) error {
	live, err := nilIfAbsent(p.client.Site(ctx))
	if err != nil {
		return err
	}
	p.config = *cmp.Or(live, &defaultConfig)
	if declared != nil {
		p.config = patched(&p.config, declared.Fields)
		p.add(writeStep(KindConfig, "config", live, declared.Fields, nil, p.client.WriteSite)...)
		p.checkFixedSettings(*declared, live)
	}
	if p.config.Domain == "" {
		return fault.Usage("the site has no domain yet: give the file a config section with domain")
	}
	return nil
}

// checkFixedSettings refuses to change the settings from which the existing tenants have their zones and subnets.
func (p *planner) checkFixedSettings(declared declaration.Object, live *api.Site) {
	if p.emptyMount {
		return
	}
	fixed := []string{"domain"}
	if live != nil && live.TenantNetwork != "" {
		fixed = append(fixed, "tenant_network", "tenant_prefix_length")
	}
	before, after := fieldsOf(live), fieldsOf(&p.config)
	for _, field := range fixed {
		if after[field] != before[field] {
			p.refuse(declared, "config: %s cannot change from %s while tenants exist: "+
				"check that this is the right site, or delete them first", field, before[field])
		}
	}
}
