// Package siteinit takes a running OpenBao to a working site. It adds what is missing and replaces nothing that an operator
// may have set, so it can stop anywhere, be repeated, and be run on a site that was made by hand.
package siteinit

import (
	"context"
	"fmt"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// Result is what a run did, or in a dry run would do.
type Result struct {
	Steps []string `json:"steps"`
	// Notes is what was left alone, and what the operator has to do next.
	Notes []string `json:"notes"`
	// AwaitsChain says that the site has no CA until its CSR has been signed.
	AwaitsChain bool `json:"awaits_chain"`
	// AwaitsClientChain says the same of the client CA, which a site can do without.
	AwaitsClientChain bool `json:"awaits_client_chain"`
}

// pass is one walk through all that a site needs. Each method reads, compares, and hands a change to do.
type pass struct {
	Options
	session  *session.Session
	client   *api.Client
	policies install.Policies
	// acts is false in a rehearsal, which only reads.
	acts   bool
	result Result

	// mounted says that the engine can be asked. In the rehearsal of a new site it cannot.
	mounted bool
	// newSite says that this pass found no config.
	newSite bool
	// site and pool, which is the first of Pools, are as the steps so far leave them.
	site api.Site
	pool api.Pool
	// poolChanges says that the engine's delegations are not yet what they will be.
	poolChanges bool
}

// Run rehearses all steps before it takes any, so that what it refuses, it refuses with nothing changed.
// After a failure, the result has the steps that were done.
func Run(ctx context.Context, s *session.Session, options Options) (Result, error) {
	nothing := Result{Steps: []string{}, Notes: []string{}}
	if platform.Windows {
		return nothing, fault.Usage("site init writes the DNS server's files, and that does not run on Windows: run it on Linux")
	}
	options, err := options.checked()
	if err != nil {
		return nothing, err
	}
	policies, err := install.NewPolicies(s.Settings.Mount, s.Settings.AuthMount)
	if err != nil {
		return nothing, err
	}
	client, err := s.Client()
	if err != nil {
		return nothing, err
	}
	rehearsal := pass{Options: options, session: s, client: client, policies: policies, result: nothing}
	performance := rehearsal
	performance.acts = true

	if err := rehearsal.walk(ctx); err != nil {
		return nothing, err
	}
	if s.DryRun {
		return rehearsal.result, nil
	}
	if err := performance.walk(ctx); err != nil {
		return performance.result, fmt.Errorf("%w\nwhat is done stays done: mend the cause, and run it again", err)
	}
	return performance.result, nil
}

func (p *pass) walk(ctx context.Context) error {
	for _, ensure := range []func(context.Context) error{
		p.ensureFolder, p.ensureMount, p.ensureConfig, p.ensurePools, p.ensurePolicies,
		p.ensureLogin, p.ensureCorefile, p.ensureResolverFiles, p.ensureCAs,
	} {
		if err := ensure(ctx); err != nil {
			return err
		}
	}
	return nil
}

// do records a step, and outside a rehearsal takes it.
func (p *pass) do(step string, change func() error) error {
	if p.acts {
		if err := change(); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	p.result.Steps = append(p.result.Steps, step)
	return nil
}

func (p *pass) note(format string, args ...any) {
	p.result.Notes = append(p.result.Notes, fmt.Sprintf(format, args...))
}

// post writes to a path of OpenBao that is outside the engine.
func post[Body any](ctx context.Context, client *api.Client, path string, body Body) error {
	_, err := api.Write[struct{}](ctx, client, path, body)
	return err
}

// found turns the error of an absent object into false.
func found(err error) (bool, error) {
	if api.CodeOf(err) == api.CodeNotFound {
		return false, nil
	}
	return err == nil, err
}
