package tenancy

import (
	"context"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Config returns the settings, or nil before the first write.
func (r *Registry) Config(ctx context.Context) (*site.Config, error) {
	return view(ctx, r, func(s *state) (*site.Config, error) { return s.config, nil })
}

// RequireConfig returns the settings, and refuses before the first write.
func (r *Registry) RequireConfig(ctx context.Context) (site.Config, error) {
	return view(ctx, r, (*state).requireConfig)
}

// WriteConfig lets edit change the settings, and stores them if they meet the rules.
func (r *Registry) WriteConfig(ctx context.Context, edit func(*site.Config) error) (site.Config, error) {
	config := site.DefaultConfig()
	err := r.change(ctx, func(s *state, _ time.Time) ([]write, error) {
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
		if s.tenants[name].Tenant != nil {
			return refusal.Invalid("reserved_names: there is a tenant named %s: delete it first, or leave the name out", name)
		}
	}
	for _, host := range config.OutsideHosts() {
		if tenant, held := s.holder(host, ""); held && s.config.Domain == config.Domain {
			return refusal.Invalid("%s is in a zone of tenant %s, who could pose as it: use a URL outside every tenant's zones", host, tenant)
		}
	}
	if len(s.peersInPool) > 0 && config.Domain != s.config.Domain {
		return refusal.Invalid("domain cannot change from %s while a pool has peers, whose keys and catalog are named after it: delete them first", s.config.Domain)
	}
	if len(s.owners) > 0 {
		return config.CheckSameNumbering(*s.config)
	}
	return nil
}
