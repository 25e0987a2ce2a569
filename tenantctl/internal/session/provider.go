package session

import (
	"context"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/cloudflare"
	"github.com/tenantzone/tenantzone/tenantctl/internal/freeipa"
	"github.com/tenantzone/tenantzone/tenantctl/internal/route53"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// serviceAccess opens the provider once, so that its login and its rate limit last from one round to the next.
func (s *Session) serviceAccess(ctx context.Context) (Access, error) {
	access := Access{resolver: s.Settings.Resolver}
	if err := access.putZonesFirst(s.Settings.Zones); err != nil {
		return Access{}, err
	}
	if s.service == nil {
		service, err := s.openService(ctx)
		if err != nil {
			return Access{}, err
		}
		s.service = service
	}
	access.Service = s.service
	return access, nil
}

func (s *Session) openService(ctx context.Context) (backend.Backend, error) {
	switch s.Settings.Provider {
	case settings.Route53:
		return route53.New(ctx, route53.Options{Patience: s.Settings.Timeout, Progress: s.Progress, ZoneIDs: s.Settings.ZoneIDs})
	case settings.Cloudflare:
		return cloudflare.New(ctx, cloudflare.Options{Patience: s.Settings.Timeout, Progress: s.Progress, ZoneIDs: s.Settings.ZoneIDs})
	case settings.FreeIPA:
		ipa := s.Settings.FreeIPA
		return freeipa.New(ctx, freeipa.Options{
			Server: ipa.Server, CACert: ipa.CACert, User: ipa.User, Password: ipa.Password, StateDir: s.Settings.StateOf("logins"),
			Patience: s.Settings.Timeout, Progress: func(line string) { s.Progressf("%s", line) },
		})
	default:
		return nil, fault.Usage("the provider %s has no API to open", s.Settings.Provider)
	}
}
