// Package siteplan compares a site file with OpenBao, and gives the steps that make them agree. Planning only reads.
// The steps are in an order that can stop anywhere, since the next plan starts from what is there.
package siteplan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/declaration"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

// Action is what a step does to its object.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Change is one field of a step. From is absent for a new object.
type Change struct {
	Field string            `json:"field"`
	From  declaration.Value `json:"from,omitempty"`
	To    declaration.Value `json:"to"`
}

// Step is the change of one object.
type Step struct {
	Action Action `json:"action"`
	// Kind is config, pool, tenant, peer, role, zone, login or credentials.
	Kind string `json:"kind"`
	// Name is the object's path in the mount, but for a login and its credentials the AppRole's name.
	Name    string   `json:"name"`
	Changes []Change `json:"changes,omitempty"`
	// Loses is what an update takes away, with the records there.
	Loses []string `json:"loses,omitempty"`

	run func(context.Context) error
}

// Run carries out the step. The steps before it must have run.
func (s Step) Run(ctx context.Context) error { return s.run(ctx) }

func (s Step) String() string {
	if strings.Contains(s.Name, "/") || s.Name == s.Kind {
		return fmt.Sprintf("%s %s", s.Action, s.Name)
	}
	return fmt.Sprintf("%s %s %s", s.Action, s.Kind, s.Name)
}

// Plan is what to do.
type Plan struct {
	Steps []Step `json:"steps"`
	// Prunable is the deletions that were left out, for want of Options.Prune.
	Prunable []Step   `json:"prunable"`
	Notes    []string `json:"notes"`

	// emptiesSite says that the file declares no tenant, and the steps delete all that there are.
	emptiesSite bool
}

// Options is what the operator asks for beyond the file.
type Options struct {
	Prune, Force bool
	// AuthMount is the path of the AppRole method, and Policy the policy of the tenants' tokens.
	AuthMount, Policy string
	// Credentials is a directory for role IDs and secret IDs. If it is empty, no secret ID is made.
	Credentials string
	Progress    func(format string, args ...any)
}

// planner holds one comparison.
type planner struct {
	Options
	client *engine.Client
	plan   Plan
	// deletions run last, so that a run that fails has destroyed as little as it can.
	deletions []Step
	mistakes  []error
	// config and pools are as they will be when the tenants are written.
	config   declaration.Fields
	pools    map[string]declaration.Fields
	accessor string
	// emptyMount says that there is no tenant yet.
	emptyMount bool
}

// Make reads what OpenBao has, and plans. It refuses a file that does not fit the site, with every reason.
func Make(ctx context.Context, client *engine.Client, site *declaration.Site, options Options) (*Plan, error) {
	p := &planner{Options: options, client: client, plan: Plan{Steps: []Step{}, Prunable: []Step{}, Notes: []string{}}}
	var err error
	if p.pools, err = p.readAll(ctx, "pools"); err != nil {
		return nil, err
	}
	tenants, err := p.readAll(ctx, "tenants")
	if err != nil {
		return nil, err
	}
	p.emptyMount = len(tenants) == 0
	if err := p.planConfig(ctx, site, len(tenants)); err != nil {
		return nil, err
	}
	if err := p.planPools(ctx, site); err != nil {
		return nil, err
	}
	if err := p.planTenants(ctx, site, tenants); err != nil {
		return nil, err
	}
	if err := p.prunePools(ctx, site, tenants); err != nil {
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

// Permit refuses a plan that destroys more than the operator has clearly asked for.
func (p *Plan) Permit(site *declaration.Site, options Options) error {
	for _, step := range p.Steps {
		loses := len(step.Loses) > 0
		switch {
		case loses && !options.Prune && !options.Force:
			return fault.Usage("%s would lose %s, with the records there, so nothing was changed: add --force or --prune if that is meant", step.Name, strings.Join(step.Loses, " and "))
		case (loses || step.Action == Delete) && !site.Closed:
			return fault.Usage("the file may be cut off, and the plan destroys records or logins, so nothing was changed: if the file is whole, end it with a line of three dots (...)")
		}
	}
	if p.emptiesSite && !options.Force {
		return fault.Usage("the file has no tenant, and --prune would delete them all, so nothing was changed: add --force if that is meant")
	}
	return nil
}

func (p *planner) add(steps ...Step) { p.plan.Steps = append(p.plan.Steps, steps...) }

func (p *planner) refuse(o declaration.Object, format string, args ...any) {
	p.mistakes = append(p.mistakes, o.Errorf(format, args...))
}

// write plans to give an object the wanted fields. live is nil if the object is not there.
func (p *planner) write(kind, path string, live, wanted declaration.Fields, loses []string) {
	step := Step{Action: Update, Kind: kind, Name: path, Changes: changes(live, wanted), Loses: loses}
	if live == nil {
		step.Action = Create
	} else if len(step.Changes) == 0 {
		return
	}
	fields := engine.Fields{}
	for _, change := range step.Changes {
		fields[change.Field] = change.To
		if change.Field == "entity_ids" || change.Field == "group_ids" {
			// OpenBao refuses a request of more than 1,000 JSON strings, so these long lists go as one.
			fields[change.Field] = strings.Join(change.To.List(), ",")
		}
	}
	// A zone may have to leave a pool that it followed its tenant into a step ago. Permit has judged any real loss.
	if len(loses) > 0 || kind == "zone" {
		fields["force"] = true
	}
	step.run = func(ctx context.Context) error { return p.send(ctx, p.client.Path(path), fields) }
	p.add(step)
}

func changes(live, wanted declaration.Fields) []Change {
	var found []Change
	for _, field := range slices.Sorted(maps.Keys(wanted)) {
		if live[field] != wanted[field] {
			found = append(found, Change{field, live[field], wanted[field]})
		}
	}
	return found
}

func (p *planner) deletion(kind, path string) Step {
	return Step{Action: Delete, Kind: kind, Name: path, run: func(ctx context.Context) error { return engine.Delete(ctx, p.client, p.client.Path(path)) }}
}

// merged returns an object as it will be: the file changes only the fields that it names.
func merged(live, wanted declaration.Fields) declaration.Fields {
	all := declaration.Fields{}
	maps.Copy(all, live)
	maps.Copy(all, wanted)
	return all
}

// undeclared returns the names of the live objects that a list lacks. A list that the file leaves out lacks none.
func undeclared(parent declaration.Object, list string, live map[string]declaration.Fields) []string {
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
