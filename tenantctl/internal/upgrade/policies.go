package upgrade

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// released has deploy/policies of each earlier release, as released/VERSION/ROLE.hcl. It is how a policy that is only old
// is told from one that the operator has edited.
//
//go:embed released
var released embed.FS

// PolicyState is what an upgrade does with a policy.
type PolicyState string

// The states of a policy.
const (
	// PolicyCurrent is this release's already.
	PolicyCurrent PolicyState = "current"
	// PolicyUpdated was an earlier release's, and is written anew.
	PolicyUpdated PolicyState = "updated"
	// PolicyEdited has the operator's edits, and lacks no change of this release. It stays.
	PolicyEdited PolicyState = "edited"
	// PolicyBehind has the operator's edits, and lacks a change of this release. It stays.
	PolicyBehind PolicyState = "behind"
	// PolicyReplaced had the operator's edits, and is written anew because the operator said so.
	PolicyReplaced PolicyState = "replaced"
	// PolicyAbsent is not made, since a new policy would give rights to every login that still names it.
	PolicyAbsent PolicyState = "absent"
)

// PolicyChange is the fate of one policy.
type PolicyChange struct {
	Name  string      `json:"name"`
	State PolicyState `json:"state"`
	// Lacks is the changes of this release that a policy which is behind needs, in HCL.
	Lacks string `json:"lacks,omitempty"`
	// Was is the text that a replaced policy had.
	Was string `json:"was,omitempty"`

	text string
}

// IsToWrite reports whether the upgrade writes the policy.
func (c PolicyChange) IsToWrite() bool { return c.State == PolicyUpdated || c.State == PolicyReplaced }

func (c PolicyChange) carryOut(ctx context.Context, s *session.Session, client *api.Client) error {
	if !c.IsToWrite() {
		return nil
	}
	// A later failure prints no result, and the operator's text must not be lost with it.
	for line := range strings.Lines(c.Was) {
		s.Progressf("%s was: %s", c.Name, strings.TrimRight(line, "\r\n"))
	}
	err := install.Policy{Name: c.Name, Text: c.text}.Write(ctx, client)
	if err != nil {
		return fmt.Errorf("the engine is up to date, but not all policies are: run this command again: %w", err)
	}
	return nil
}

func planPolicies(ctx context.Context, client *api.Client, builtIn install.Policies, replace []string) ([]PolicyChange, error) {
	names, err := api.List(ctx, client, "sys/policies/acl")
	if err != nil {
		return nil, err
	}
	var changes []PolicyChange
	for _, known := range knownPolicies(builtIn, names) {
		stored, err := install.ReadPolicy(ctx, client, known.Name)
		if err != nil {
			return nil, err
		}
		change, err := known.compare(stored)
		if err != nil {
			return nil, err
		}
		if slices.Contains(replace, change.Name) && (change.State == PolicyEdited || change.State == PolicyBehind) {
			change.State, change.Lacks, change.Was = PolicyReplaced, "", stored
		}
		changes = append(changes, change)
	}
	for _, name := range replace {
		if !slices.ContainsFunc(changes, func(c PolicyChange) bool { return c.Name == name }) {
			return nil, fault.Usage("--replace-policy %s names no policy of this mount: --dry-run lists them", name)
		}
	}
	return changes, nil
}

// knownPolicies returns the operator's and the tenants' policy, and those others of the mount that are among names.
func knownPolicies(builtIn install.Policies, names []string) []knownPolicy {
	var known []knownPolicy
	for _, role := range []install.Role{install.Operator, install.Tenant, install.Onboarding, install.Metrics, install.DNS} {
		policy := knownPolicy{builtIn.For(role), releasedTexts(builtIn, role)}
		if role == install.Operator || role == install.Tenant || slices.Contains(names, strings.ToLower(policy.Name)) {
			known = append(known, policy)
		}
	}
	for _, name := range names {
		pool, isOfPool := strings.CutPrefix(name, strings.ToLower(builtIn.ForPool("").Name))
		if !isOfPool {
			continue
		}
		policy := knownPolicy{Policy: builtIn.ForPool(pool)}
		for _, text := range releasedTexts(builtIn, install.DNS) {
			policy.earlier = append(policy.earlier, strings.ReplaceAll(text, `/feed/+"`, `/feed/`+pool+`"`))
		}
		known = append(known, policy)
	}
	return known
}

// releasedTexts returns a role's policy of each earlier release. Each comes also with its comments as they were shipped,
// since an operator with another mount may have changed only the rules.
func releasedTexts(builtIn install.Policies, role install.Role) (texts []string) {
	files, _ := fs.Glob(released, "released/*/"+string(role)+".hcl") // The pattern is well formed.
	for _, file := range files {
		template, _ := released.ReadFile(file) // Glob has found it.
		var rulesOnly strings.Builder
		for line := range strings.Lines(string(template)) {
			if !strings.HasPrefix(line, "#") {
				line = builtIn.Render(line)
			}
			rulesOnly.WriteString(line)
		}
		texts = append(texts, builtIn.Render(string(template)), rulesOnly.String())
	}
	return texts
}
