// Package session owns what one run needs in order to act for a tenant: the login to OpenBao, the DNS key or its lease,
// and the clients that are made from them. It prints nothing, and knows nothing of the command line.
package session

import (
	"context"
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// Session is one caller's connection to OpenBao and to the DNS server. It contacts neither until a method needs it to.
// It is for one goroutine, except for Progressf. Close it to give back its login and its leased key.
type Session struct {
	Settings settings.Settings
	// DryRun asks every operation to make its plan and not carry it out.
	DryRun bool
	Wait   WaitOptions
	// Progress, if set, gets a line for each retry, warning and slow step. Several goroutines may call it at once.
	Progress func(line string)

	// These are nil until they are first needed.
	client  *api.Client
	tenant  *foundTenant
	lease   *lease
	service backend.Backend
	// dryRunNeedsKey is set once a workload's dry run has found that it cannot read its view without a key.
	dryRunNeedsKey bool
	connections    rfc2136.Connections
	// awaited has the sets at a service that Await has to wait for, or has waited for.
	awaited map[awaitedSet]waitState
	// sharesLogin says that the client outlives the session.
	sharesLogin bool
}

// Sharing returns a session that uses a client, and its login, which belong to the caller. Close leaves that login alone.
func Sharing(client *api.Client, with settings.Settings) *Session {
	return &Session{Settings: with, client: client, sharesLogin: true}
}

// foundTenant is the tenant that the caller acts for, and the client for the paths by which it may do so.
type foundTenant struct {
	api.Tenant
	client api.TenantClient
}

// With returns a session that has other settings and a login of its own. The caller closes it.
func (s *Session) With(other settings.Settings) *Session {
	return &Session{Settings: other, DryRun: s.DryRun, Progress: s.Progress}
}

// WithTimeout returns a session like this one, with a login of its own, that retries a server for another time.
// The caller closes it.
func (s *Session) WithTimeout(timeout time.Duration) *Session {
	other := s.With(s.Settings)
	other.Settings.Timeout = timeout
	other.Wait = s.Wait
	return other
}

// Close gives back the leased key and the token, if the session took any.
func (s *Session) Close() {
	s.connections.Close()
	if s.client != nil {
		// What cannot be given back quickly ends by itself.
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		s.revokeLease(ctx)
		if !s.sharesLogin {
			_ = s.client.Logout(ctx)
		}
	}
}

// Progressf formats a line for Progress.
func (s *Session) Progressf(format string, args ...any) {
	if s.Progress != nil {
		s.Progress(fmt.Sprintf(format, args...))
	}
}

// Client returns the client of OpenBao without sending a request. It is for work that need not be done for a tenant.
func (s *Session) Client() (*api.Client, error) {
	if s.client != nil {
		return s.client, nil
	}
	client, err := s.Settings.NewClient(func(line string) { s.Progressf("%s", line) })
	if err != nil {
		return nil, err
	}
	s.client = client
	return client, nil
}

// Engine returns a client that acts for the tenant. That takes a request only if the settings name a tenant, because
// a member of it and the operator use different paths.
func (s *Session) Engine(ctx context.Context) (api.TenantClient, error) {
	client, err := s.Client()
	if err != nil {
		return api.TenantClient{}, err
	}
	if s.Settings.Tenant == "" {
		return client.Self(), nil
	}
	found, err := s.findTenant(ctx)
	return found.client, err
}

// Tenant returns the tenant that the caller acts for. It is read once, until ForgetAccess.
func (s *Session) Tenant(ctx context.Context) (api.Tenant, error) {
	found, err := s.findTenant(ctx)
	return found.Tenant, err
}

func (s *Session) findTenant(ctx context.Context) (foundTenant, error) {
	if s.tenant != nil {
		return *s.tenant, nil
	}
	client, err := s.Client()
	if err != nil {
		return foundTenant{}, err
	}
	tenantClient, tenant, err := client.FindTenant(ctx, s.Settings.Tenant)
	if err != nil {
		return foundTenant{}, err
	}
	s.tenant = &foundTenant{tenant, tenantClient}
	return *s.tenant, nil
}
