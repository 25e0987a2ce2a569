// Package install knows what the engine needs in OpenBao itself: the plugin's file, its entry in the catalog, its mount and
// its policies. The calls need an administrator's token.
package install

import (
	"context"
	"io/fs"
	"regexp"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/deploy/policies"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// Role is who a policy is for. It is the name of a file in deploy/policies.
type Role string

// The roles.
const (
	Operator   Role = "operator"
	Tenant     Role = "tenant"
	Onboarding Role = "onboarding"
	Metrics    Role = "metrics"
	// DNS reads the feed of every pool. [Policies.ForPool] is the same for one pool.
	DNS Role = "dns"
)

// Policy is an ACL policy of OpenBao.
type Policy struct{ Name, Text string }

// Policies renders the built-in policies for one mount.
type Policies struct{ mount, authMount string }

// plainPath has no character that means something in a policy, such as a quote, a wildcard or a template's braces.
var plainPath = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)*$`)

// NewPolicies takes the paths of the engine and of the AppRole method.
func NewPolicies(mount, authMount string) (Policies, error) {
	for _, path := range []string{mount, authMount} {
		if !plainPath.MatchString(path) {
			return Policies{}, fault.Usage("a policy cannot name the mount %q: use letters, digits, dots, - and _, with / between parts",
				path)
		}
	}
	return Policies{mount, authMount}, nil
}

// Prefix is the mount as it is spelled in the names of policies, AppRoles and entities.
func (p Policies) Prefix() string { return strings.ReplaceAll(p.mount, "/", "-") }

// For returns the policy of a role, named MOUNT-ROLE.
func (p Policies) For(role Role) Policy {
	text, err := fs.ReadFile(policies.Files, string(role)+".hcl")
	if err != nil {
		panic(err) // Each Role has a file, which is built in.
	}
	return Policy{Name: p.Prefix() + "-" + string(role), Text: p.Render(string(text))}
}

// Render returns the text of a policy that was written for the mounts tenant-pki and approle, with these mounts in their place.
func (p Policies) Render(template string) string {
	// The first pair that matches wins, so the names of policies and logins come before the mount's path.
	rename := strings.NewReplacer(
		PluginName+"-", p.Prefix()+"-",
		"/"+PluginName+".", "/"+p.Prefix()+".",
		PluginName, p.mount,
		"auth/approle", "auth/"+p.authMount,
	)
	return rename.Replace(template)
}

// ForPeople returns every policy but the DNS servers'.
func (p Policies) ForPeople() []Policy {
	return []Policy{p.For(Operator), p.For(Tenant), p.For(Onboarding), p.For(Metrics)}
}

// ForPool returns the policy of the DNS servers of one pool, named MOUNT-dns.POOL. The caller has checked the pool's name.
func (p Policies) ForPool(pool string) Policy {
	all := p.For(DNS)
	return Policy{Name: all.Name + "." + pool, Text: strings.ReplaceAll(all.Text, `/feed/+"`, `/feed/`+pool+`"`)}
}

// ReadPolicy returns the text that OpenBao has under a name, or "" if it has none.
func ReadPolicy(ctx context.Context, client *api.Client, name string) (string, error) {
	stored, err := api.Read[struct{ Policy string }](ctx, client, "sys/policies/acl/"+name, nil)
	if api.CodeOf(err) == api.CodeNotFound {
		return "", nil
	}
	return stored.Policy, err
}

// Is reports whether a stored text is this policy.
func (p Policy) Is(stored string) bool { return strings.TrimSpace(stored) == strings.TrimSpace(p.Text) }

// Write makes or replaces the policy.
func (p Policy) Write(ctx context.Context, client *api.Client) error {
	_, err := api.Write[struct{}](ctx, client, "sys/policies/acl/"+p.Name, map[string]string{"policy": p.Text})
	return err
}
