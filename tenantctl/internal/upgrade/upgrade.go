// Package upgrade moves a mount of the engine to another binary, and brings its policies up to date.
package upgrade

import (
	"context"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// Options is what an upgrade needs beyond the session's settings.
type Options struct {
	// Plugin is the new binary, or empty for the one beside this program.
	Plugin string
	// PluginDir is OpenBao's plugin directory as this machine sees it, or empty to ask OpenBao.
	PluginDir string
	// Copied says that the operator has put the binary on every node.
	Copied bool
	// Downgrade allows a lower version than the one that runs.
	Downgrade bool
	// ReplacePolicies names the policies whose edits may go.
	ReplacePolicies []string
}

// Result is what an upgrade did, or in a dry run would do.
type Result struct {
	Engine   EngineChange   `json:"engine"`
	Policies []PolicyChange `json:"policies"`
}

// Changed reports whether anything was written, or would be.
func (r Result) Changed() bool {
	changed := r.Engine.Changed
	for _, policy := range r.Policies {
		changed = changed || policy.IsToWrite()
	}
	return changed
}

// Err returns what is left for the operator to do, or nil.
func (r Result) Err() error {
	var left, behind []string
	if r.Engine.NeedsUnseal {
		left = append(left, "OpenBao could not start the engine at its last unseal, and refuses its writes until the next: "+
			"after the upgrade, restart OpenBao, or seal and unseal it")
	}
	for _, policy := range r.Policies {
		if policy.State == PolicyBehind {
			behind = append(behind, policy.Name)
		}
	}
	if len(behind) > 0 {
		left = append(left, "these policies have edits of your own, and lack this release's changes: "+strings.Join(behind, ", "),
			"make the changes with `bao policy write`, or give up your edits with --replace-policy NAME")
	}
	if len(left) == 0 {
		return nil
	}
	return fault.Attention("%s", strings.Join(left, "\n"))
}

// Run checks all that it can before its first write. It writes the policies last, once the new engine works.
func Run(ctx context.Context, s *session.Session, options Options) (Result, error) {
	h, err := newHost(s)
	if err != nil {
		return Result{}, err
	}
	defer h.close()
	builtIn, err := install.NewPolicies(h.mount, strings.Trim(s.Settings.AuthMount, "/"))
	if err != nil {
		return Result{}, err
	}
	move, err := planMove(ctx, h, options)
	if err != nil {
		return Result{}, err
	}
	policies, err := planPolicies(ctx, h.client, builtIn, options.ReplacePolicies)
	if err != nil {
		return Result{}, err
	}
	result := Result{move.EngineChange, policies}
	if s.DryRun {
		return result, nil
	}

	if err := move.carryOut(ctx); err != nil {
		return Result{}, err
	}
	for _, policy := range policies {
		if err := policy.carryOut(ctx, s, h.client); err != nil {
			return Result{}, err
		}
	}
	return result, nil
}
