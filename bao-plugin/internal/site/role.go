package site

import (
	"cmp"
	"crypto/x509"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// Role is the part of a tenant that a workload may use. Its slices are shared between copies: replace them, never change them in place.
type Role struct {
	TenantID TenantID `json:"tenant_id"`
	Name     string   `json:"name"`
	// ID tells the role from an earlier one of the same name.
	ID        string   `json:"id"`
	EntityIDs []string `json:"entity_ids,omitempty"`
	GroupIDs  []string `json:"group_ids,omitempty"`
	// Names is never empty. Types allows all when it is.
	Names []scope.Entry `json:"names"`
	Types []rrtype.Type `json:"types,omitempty"`
}

// Check reports the first rule that the role breaks.
func (r Role) Check() error {
	if len(r.Names) == 0 {
		return refusal.Invalid("names is required, so that no role has the whole tenant by mistake: " +
			"give patterns such as www,*.apps, or @,** for the whole zone")
	}
	return cmp.Or(
		CheckPatterns(r.Names),
		checkCount("types", len(r.Types), 0, maxTypes),
		checkIdentities("entity_ids", r.EntityIDs),
		checkIdentities("group_ids", r.GroupIDs),
	)
}

// CheckPatterns refuses too long a list of names.
func CheckPatterns(names []scope.Entry) error {
	return checkCount("names", len(names), 0, maxPatterns)
}

// Admits reports whether the caller has the role.
func (r Role) Admits(caller Caller) bool { return caller.among(r.EntityIDs, r.GroupIDs) }

// Covers reports whether one of the role's names matches every name that a pattern does.
func (r Role) Covers(pattern scope.Pattern) bool {
	return slices.ContainsFunc(r.Names, func(own scope.Entry) bool { return own.Absolute.Covers(pattern) })
}

// SharesCallers reports whether the tenant lists, as an administrator, an entity or a group that the role lists.
func (t Tenant) SharesCallers(role Role) bool {
	return t.Admits(Caller{GroupIDs: role.GroupIDs}) ||
		slices.ContainsFunc(role.EntityIDs, func(id string) bool { return t.Admits(Caller{EntityID: id}) })
}

// Assign gives a key to the caller, under the role. Where the key has no names or no types it gets the role's.
func (r Role) Assign(key *Key, caller Caller) error {
	if len(key.Names) == 0 {
		key.Names = r.Names
	}
	if len(key.Types) == 0 {
		key.Types = r.Types
	}
	key.Transfer, key.TransferGiven = false, true
	key.Holder = newHolder(r.Name, caller, r.GroupIDs)
	return r.checkScope(*key)
}

// StillAllows reports whether the role still allows a key that was issued under it.
func (r Role) StillAllows(key Key) bool {
	return r.Admits(key.Holder.caller()) && r.checkScope(key) == nil
}

func (r Role) checkScope(key Key) error {
	for _, pattern := range key.Names {
		if !r.Covers(pattern.Absolute) {
			return refusal.Forbidden("names: %s is outside role %s: "+
				"read self for the role's names, or ask the operator to widen it", pattern, r.Name)
		}
	}
	isOutside := func(t rrtype.Type) bool { return !slices.Contains(r.Types, t) }
	if len(r.Types) > 0 && (len(key.Types) == 0 || slices.ContainsFunc(key.Types, isOutside)) {
		return refusal.Forbidden("types: role %s has only %v: choose among them, or ask the operator to widen it", r.Name, r.Types)
	}
	return nil
}

// Workload is a caller that has roles in a tenant, and does not administer it.
type Workload struct {
	Caller
	// Roles is in order of name, and never empty.
	Roles []Role
}

// WorkloadLimit returns how much of a tenant's limit one workload may use, so that it cannot starve the others.
func WorkloadLimit(tenantLimit int) int { return (tenantLimit + 9) / 10 }

// Covers reports whether one of the workload's roles matches every name that a pattern does.
func (w Workload) Covers(pattern scope.Pattern) bool {
	return slices.ContainsFunc(w.Roles, func(role Role) bool { return role.Covers(pattern) })
}

// Owns reports whether the workload's roles cover every name and address of one of the tenant's certificates.
func (w Workload) Owns(tenant Tenant, leaf *x509.Certificate) bool {
	return allNames(leaf,
		func(host hostname.Host) bool { return w.Covers(scope.OfHost(host.String())) },
		func(addr netip.Addr) bool { return w.Covers(tenant.PTRPattern(addr)) })
}

// Role returns the workload's role of that name, or with no name its only one. A key is never made from two roles,
// because it would have the types of each at the names of the other.
func (w Workload) Role(name string) (Role, error) {
	var names []string
	for _, role := range w.Roles {
		if role.Name == name || name == "" && len(w.Roles) == 1 {
			return role, nil
		}
		names = append(names, role.Name)
	}
	if name == "" {
		return Role{}, refusal.Invalid("entity %s has the roles %s: name one with role", w.EntityID, strings.Join(names, ", "))
	}
	return Role{}, refusal.Forbidden("role: entity %s has no role %s: choose one of %s", w.EntityID, refusal.Quote(name),
		strings.Join(names, ", "))
}
