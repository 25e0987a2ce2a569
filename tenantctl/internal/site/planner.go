package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// Options is what the operator asks for beyond the file.
type Options struct {
	// Prune deletes what the file's lists lack.
	Prune bool
	// Force allows a change that takes a zone away, and with Prune a file that has no tenant.
	Force bool
	// Policy is the policy of the tenants' tokens. The default is MOUNT-tenant.
	Policy string
	// Credentials is a directory for role IDs and secret IDs. If it is empty, no secret ID is made.
	Credentials string
}

// planner is the state of one comparison. In its methods, "live" is an object as OpenBao has it now, or nil if there is
// none, and "next" is that object as the plan leaves it.
type planner struct {
	Options
	session *session.Session
	client  *api.Client
	plan    Plan
	// deletions run last, so that a run that fails has destroyed as little as it can.
	deletions []Step
	mistakes  []error
	// config and pools are as they will be when the tenants are written.
	config api.Site
	pools  map[string]*api.Pool
	// authAccessor identifies the AppRole method in the identity store. It is empty until it is first needed.
	authAccessor   string
	authAccessorMu sync.Mutex // Several tenants are read at once.
	// belongings has an entry for each tenant that is live or declared.
	belongings map[string]*belongings
	// emptyMount says that there is no tenant yet.
	emptyMount bool
}

// NewPlan reads what OpenBao has, and compares it with the file. It refuses a file that does not fit the site, with
// every reason. The session must stay open until the plan has been carried out.
func NewPlan(ctx context.Context, s *session.Session, file *declaration.Site, options Options) (*Plan, error) {
	client, err := s.Client()
	if err != nil {
		return nil, err
	}
	options.Policy = strings.ToLower(cmp.Or(options.Policy, namePrefix(client)+"-tenant"))
	p := &planner{Options: options, session: s, client: client}
	// The lists are not nil, so that they are lists in JSON even when they are empty.
	p.plan = Plan{Steps: []Step{}, Prunable: []Step{}, Notes: []string{}, session: s, options: options, fileIsComplete: file.Complete}

	if err := p.compare(ctx, file); err != nil {
		return nil, err
	}
	if len(p.mistakes) > 0 {
		return nil, fault.Usage("the file does not fit the site, and nothing was changed:\n%w", errors.Join(p.mistakes...))
	}
	if p.Prune {
		p.add(p.deletions...)
	} else {
		p.plan.Prunable = append(p.plan.Prunable, p.deletions...)
	}
	return &p.plan, nil
}

func (p *planner) compare(ctx context.Context, file *declaration.Site) error {
	var err error
	p.pools, err = p.poolObjects().readAll(ctx)
	if err != nil {
		return err
	}
	tenants, err := p.readTenants(ctx, file)
	if err != nil {
		return err
	}
	p.emptyMount = len(tenants) == 0
	if err := p.planConfig(ctx, file.Config); err != nil {
		return err
	}
	if err := p.planPools(ctx, file); err != nil {
		return err
	}
	if err := p.planTenants(ctx, file, tenants); err != nil {
		return err
	}
	return p.prunePools(ctx, file, tenants)
}

func (p *planner) add(steps ...Step) { p.plan.Steps = append(p.plan.Steps, steps...) }

// refuse records a mistake in the file. Planning goes on, so that the operator learns of all mistakes at once.
func (p *planner) refuse(o declaration.Object, format string, args ...any) {
	p.mistakes = append(p.mistakes, o.Errorf(format, args...))
}

func (p *planner) note(format string, args ...any) {
	p.plan.Notes = append(p.plan.Notes, fmt.Sprintf(format, args...))
}

// reportProgress speaks only at every thousandth object, so that a small site is planned in silence.
func (p *planner) reportProgress(what string, done, total int) {
	if done > 0 && done%1000 == 0 {
		p.session.Progressf("%d of %d %s", done, total, what)
	}
}

// undeclared returns the names of the live objects that a list lacks. If the file leaves the list out, it returns none.
func undeclared[T any](parent declaration.Object, list string, live map[string]*T) []string {
	declared, listed := parent.Lists[list]
	if !listed {
		return nil
	}
	left := maps.Clone(live)
	for _, o := range declared {
		delete(left, o.Name)
	}
	return slices.Sorted(maps.Keys(left))
}
