package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// legacy serves the commands that do not take a session yet.
type legacy struct {
	dryRun bool
	client *engine.Client
}

type dnsAccess = session.Access

type waitOptions struct {
	wait      bool
	patience  time.Duration
	addresses []string
}

type waitKey struct{}

func waitOptionsOf(ctx context.Context) waitOptions {
	o, _ := ctx.Value(waitKey{}).(*session.WaitOptions)
	if o == nil {
		return waitOptions{}
	}
	return waitOptions{o.Enabled, o.Timeout, o.Addresses}
}

func waitFlags(cmd *cobra.Command) {
	options := addWaitFlags(cmd, time.Minute)
	cmd.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		cmd.SetContext(context.WithValue(cmd.Context(), waitKey{}, options))
	}
}

func (o waitOptions) addressesFor(dnsAccess) ([]string, error) {
	return o.addresses, session.WaitOptions{Addresses: o.addresses}.Check()
}

func (a *app) sync() *session.Session {
	if a.session == nil {
		a.session = newApp(a.stdout, a.stderr).session
	}
	a.session.Settings = a.settings
	a.client, _ = a.session.Client()
	return a.session
}

func (a *app) close()                                             { a.sync().Close() }
func (a *app) forgetAccess()                                      { a.session.ForgetAccess() }
func (a *app) host() (*engine.Client, error)                      { return a.sync().Client() }
func (a *app) engine(ctx context.Context) (*engine.Client, error) { return a.sync().Engine(ctx) }
func (a *app) dnsAccess(ctx context.Context) (dnsAccess, error)   { return a.sync().Access(ctx) }
func (a *app) publisherFor(access dnsAccess) *records.Publisher   { return a.sync().PublisherFor(access) }

func (a *app) publisher(ctx context.Context) (*records.Publisher, error) {
	return a.sync().Publisher(ctx)
}

func (a *app) wait(ctx context.Context, changes []records.Change, zones ...string) error {
	return a.sync().Await(ctx, changes, zones...)
}

func (a *app) checker(access dnsAccess, o waitOptions) (propagation.Checker, error) {
	return a.sync().Checker(access, session.WaitOptions{Enabled: o.wait, Timeout: o.patience, Addresses: o.addresses})
}

func (a *app) with(s settings.Settings) *app {
	return &app{settings: s, session: a.session.With(s), stdout: a.stdout, stderr: a.stderr}
}
