// Package site makes OpenBao agree with a site file. Read the file with package declaration, compare it with [NewPlan],
// and then call [Plan.CarryOut]. Planning only reads. The steps are in an order that can stop anywhere, since the next
// plan starts from what is there.
package site

import (
	"context"
	"fmt"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// Action is what a step does to its object.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Kind is the kind of object that a step changes.
type Kind string

// The kinds. A login is a tenant's AppRole and entity, and its credentials are the files with its role ID and secret ID.
const (
	KindConfig      Kind = "config"
	KindPool        Kind = "pool"
	KindTenant      Kind = "tenant"
	KindPeer        Kind = "peer"
	KindRole        Kind = "role"
	KindZone        Kind = "zone"
	KindLogin       Kind = "login"
	KindCredentials Kind = "credentials"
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
	Kind   Kind   `json:"kind"`
	// Name is the object's path in the mount. For a login and its credentials, it is the AppRole's name.
	Name    string   `json:"name"`
	Changes []Change `json:"changes,omitempty"`
	// Loses is what the step takes away, with the records there.
	Loses []string `json:"loses,omitempty"`

	// run may rely on the earlier steps having run.
	run func(context.Context) error
}

func (s Step) String() string {
	if strings.Contains(s.Name, "/") || s.Kind == KindConfig {
		return fmt.Sprintf("%s %s", s.Action, s.Name)
	}
	return fmt.Sprintf("%s %s %s", s.Action, s.Kind, s.Name)
}

// Plan is the steps that make OpenBao agree with a file.
type Plan struct {
	Steps []Step `json:"steps"`
	// Prunable is the deletions that Options.Prune would add to the steps.
	Prunable []Step   `json:"prunable"`
	Notes    []string `json:"notes"`

	session *session.Session
	options Options
	// fileIsComplete says that the file ends with YAML's end marker, and so was not cut off.
	fileIsComplete bool
	// emptiesSite says that the file declares no tenant, and the steps delete all that there are.
	emptiesSite bool
}

// Result says how far a plan was carried out.
type Result struct {
	// Done is how many of the steps have run.
	Done int
	// Changed says whether the site has changed, or in a dry run whether it would.
	Changed bool
}

// CarryOut runs the steps in order, and stops at the first that fails. It runs none if the plan destroys more than the
// operator has clearly asked for. In a dry run it makes the same check, and then stops.
func (p *Plan) CarryOut(ctx context.Context) (Result, error) {
	if err := p.checkLosses(); err != nil {
		return Result{}, err
	}
	total := len(p.Steps)
	if p.session.DryRun {
		return Result{Changed: total > 0}, nil
	}
	var result Result
	for _, step := range p.Steps {
		p.session.Progressf("[%d/%d] %s", result.Done+1, total, step)
		if err := step.run(ctx); err != nil {
			const format = "%s: %w\n%d of %d steps are done: mend the cause, and run the same command again"
			return result, fmt.Errorf(format, step, err, result.Done, total)
		}
		result.Done++
		result.Changed = true
	}
	return result, nil
}

func (p *Plan) checkLosses() error {
	for _, step := range p.Steps {
		loses := len(step.Loses) > 0
		switch {
		case loses && !p.options.Prune && !p.options.Force:
			return fault.Usage("%s would lose %s, with the records there, so nothing was changed: add --force or --prune if that is meant",
				step.Name, strings.Join(step.Loses, " and "))
		case (loses || step.Action == Delete) && !p.fileIsComplete:
			return fault.Usage("the file may be cut off, and the plan destroys records or logins, so nothing was changed: " +
				"if the file is whole, end it with a line of three dots (...)")
		}
	}
	if p.emptiesSite && !p.options.Force {
		return fault.Usage("the file has no tenant, and --prune would delete them all, so nothing was changed: " +
			"add --force if that is meant")
	}
	return nil
}
