// Package session owns what one run needs in order to act for a tenant: the login to OpenBao, the DNS key or its lease,
// and the clients that are made from them. It prints nothing, and knows nothing of the command line.
package session

import (
	"context"
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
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

	client *engine.Client
	lease  *lease
	// dryRunNeedsKey is set once a workload's dry run has found that it cannot read its view without a key.
	dryRunNeedsKey bool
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
	if s.client != nil {
		s.client.Close()
	}
}

// Progressf formats a line for Progress.
func (s *Session) Progressf(format string, args ...any) {
	if s.Progress != nil {
		s.Progress(fmt.Sprintf(format, args...))
	}
}

// Client returns the client of OpenBao without sending a request. It is for work that need not be done for a tenant.
func (s *Session) Client() (*engine.Client, error) {
	if s.client != nil {
		return s.client, nil
	}
	client, err := engine.New(s.Settings, func(line string) { s.Progressf("%s", line) })
	if err != nil {
		return nil, err
	}
	s.client = client
	return client, nil
}

// Engine returns the client of OpenBao, ready to act for the tenant. If the settings name a tenant, the client first
// finds out whether the caller is a member of it or the operator, since the two use different paths.
func (s *Session) Engine(ctx context.Context) (*engine.Client, error) {
	client, err := s.Client()
	if err == nil && s.Settings.Tenant != "" {
		_, err = client.Tenant(ctx)
	}
	return client, err
}

// Tenant returns the tenant that the caller acts for. It is read once, until ForgetAccess.
func (s *Session) Tenant(ctx context.Context) (engine.Tenant, error) {
	client, err := s.Client()
	if err != nil {
		return engine.Tenant{}, err
	}
	return client.Tenant(ctx)
}
