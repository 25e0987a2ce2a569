package site

import "slices"

// Holder is the workload or administrator that got a key from creds, as the identity store knew it then.
type Holder struct {
	// Role is empty for an administrator.
	Role     string `json:"role,omitempty"`
	EntityID string `json:"entity_id"`
	// GroupIDs is those of its groups that the role, or for an administrator the tenant, listed.
	GroupIDs []string `json:"group_ids,omitempty"`
}

func newHolder(role string, caller Caller, listedGroups []string) *Holder {
	unlisted := func(id string) bool { return !slices.Contains(listedGroups, id) }
	groups := slices.DeleteFunc(slices.Clone(caller.GroupIDs), unlisted)
	return &Holder{Role: role, EntityID: caller.EntityID, GroupIDs: groups}
}

func (h Holder) caller() Caller { return Caller{EntityID: h.EntityID, GroupIDs: h.GroupIDs} }

// Assign makes a key belong to one of the tenant's administrators.
func (t Tenant) Assign(key *Key, administrator Caller) {
	key.Holder = newHolder("", administrator, t.GroupIDs)
}

// EndsCreds reports whether the tenant's change from old takes out the administrator that holds a key.
func (t Tenant) EndsCreds(key Key, old Tenant) bool {
	switch {
	case !key.Leased() || key.ByOperator:
		return false
	case key.Holder == nil:
		// Only the host's lease knows who got this key, so it may be any administrator's.
		return !containsAll(t.EntityIDs, old.EntityIDs) || !containsAll(t.GroupIDs, old.GroupIDs)
	}
	return key.Holder.Role == "" && !t.Admits(key.Holder.caller())
}

func containsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(id string) bool { return !slices.Contains(list, id) })
}
