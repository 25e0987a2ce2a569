package tenancy

import (
	"context"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Settings is the mount's config.
type Settings struct{ *db }

// Get returns the settings, or nil before the first write.
func (c Settings) Get(ctx context.Context) (*site.Config, error) {
	return view(ctx, c.db, func(s *state) (*site.Config, error) { return s.config, nil })
}

// Require returns the settings, and refuses before the first write.
func (c Settings) Require(ctx context.Context) (site.Config, error) {
	return view(ctx, c.db, (*state).requireConfig)
}

// Write lets edit change the settings, and stores them if they meet the rules.
func (c Settings) Write(ctx context.Context, edit func(*site.Config) error) (site.Config, error) {
	config := site.DefaultConfig()
	err := c.changeSite(ctx, func(s *state, _ time.Time) ([]write, error) {
		if s.config != nil {
			config = *s.config
		}
		if err := edit(&config); err != nil {
			return nil, err
		}
		if err := s.checkConfig(config); err != nil || same(s.config, &config) {
			return nil, err
		}
		return []write{{configKey, &record{Config: &config}}}, nil
	})
	return config, err
}

func (s *state) checkConfig(config site.Config) error {
	if err := config.Check(); err != nil {
		return err
	}
	for _, name := range config.ReservedNames {
		if s.tenants.get(name) != nil {
			return refusal.Invalid("reserved_names: there is a tenant named %s: delete it first, or leave the name out", name)
		}
	}
	for _, host := range config.OutsideHosts() {
		if tenant, taken := s.tenants.ownerOf(host, ""); taken && s.config.Domain == config.Domain {
			return refusal.Invalid("%s is in a zone of tenant %s, who could pose as it: use a URL outside every tenant's zones", host,
				tenant)
		}
	}
	if len(s.peersInPool) > 0 && config.Domain != s.config.Domain {
		return refusal.Invalid("domain cannot change from %s while a pool has peers, whose keys and catalog are named after it: "+
			"delete them first", s.config.Domain)
	}
	for name, pool := range s.pools {
		if len(pool.Pool.SiteZones) > 0 && config.Domain != s.config.Domain {
			return refusal.Invalid("domain cannot change from %s while pool %s has site zones: "+
				"write site_zones= and force=true to it first", s.config.Domain, name)
		}
	}
	if len(s.tenants.owners) > 0 {
		return config.CheckSameNumbering(*s.config)
	}
	return nil
}
