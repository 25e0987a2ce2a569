package feed

import "github.com/tenantzone/tenantzone/internal/dnsname"

// KeyChanges is what became of some keys of one tenant in one pool. A key that it does not speak of stays as it is.
// Inventory and Deleted are applied before Changed.
type KeyChanges struct {
	// Zone is the tenant's own. The tenant's entry is on this page, or was on an earlier one.
	Zone dnsname.Name `json:"zone"`
	// Restart means that every key of the tenant will come, on this page or later ones.
	Restart   bool           `json:"restart,omitempty"`
	Inventory *Inventory     `json:"inventory,omitempty"`
	Deleted   []dnsname.Name `json:"deleted,omitempty"`
	Changed   []Key          `json:"changed,omitempty"`
}

// Inventory names all of a tenant's keys in a range of names. It is sent when the engine cannot tell which were deleted.
type Inventory struct {
	// After and Through bound the range, in the byte order of the names' text. The root leaves that end open.
	After   dnsname.Name   `json:"after,omitzero"`
	Through dnsname.Name   `json:"through,omitzero"`
	Names   []dnsname.Name `json:"names,omitempty"`
}

// Covers reports whether a name is in the range. A key of that name is then deleted, unless it is among Names.
func (i *Inventory) Covers(name dnsname.Name) bool {
	if i.After != dnsname.Root && name.String() <= i.After.String() {
		return false
	}
	return i.Through == dnsname.Root || name.String() <= i.Through.String()
}
