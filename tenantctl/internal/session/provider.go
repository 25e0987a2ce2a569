package session

import (
	"context"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// serviceAccess opens the provider once, so that its login and its rate limit last from one round to the next.
func (s *Session) serviceAccess(ctx context.Context) (Access, error) {
	var access Access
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
	default:
		return nil, fault.Usage("the provider %s has no API to open", s.Settings.Provider)
	}
}
