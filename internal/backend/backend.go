// Package backend is the contract between a plan of changes to records, and the server or service that keeps the zone.
//
// Names are full and in lower case. An error has a kind of package fault: a wrong setting is Usage, a refusal is Refused, and a
// service that stays away or busy is Unavailable. No error holds a credential.
package backend

import (
	"context"
	"errors"
	"fmt"

	"github.com/miekg/dns"
)

var (
	// ErrNoZone is a name that lies in none of the zones at hand.
	ErrNoZone = errors.New("no zone")
	// ErrChanged is a change that was not made, since the zone is no longer as it was read. The caller reads it, and plans again.
	ErrChanged = errors.New("the zone is not as the update requires")
	// ErrMaybeApplied comes with another error when a try got no reply, and may have changed the zone.
	ErrMaybeApplied = errors.New("an earlier try may have been applied")
)

// Backend keeps zones. It is for one goroutine. Each method keeps to the service's rate limit, waits as long as it is told to,
// and tries again while the service is away, for as long as its settings allow.
type Backend interface {
	// FindZone returns the closest zone at or above a name, or ErrNoZone. If several zones have that zone's name, the error lists them.
	FindZone(ctx context.Context, name string) (string, error)

	// List returns the whole of a zone, or an error. It never returns a part, since what a listing lacks is taken to be gone.
	List(ctx context.Context, zone string) (Listing, error)

	// Apply makes the changes of the groups in order, in as few requests as the service's limits allow. It returns how many groups
	// are done, also with an error. A group is made all at once where the service can do that. Elsewhere its sets are changed in
	// order, so a failure leaves the first ones changed, and a set that takes several requests gains records before it loses any.
	// Apply never removes a record that is not in a set's Was, or at a name in Clear. No set is in one call twice.
	Apply(ctx context.Context, zone string, groups []Group) (done int, err error)

	// Rules says what the service can store.
	Rules() Rules
}

// Querier is a Backend that also answers questions about one name. A caller that may not list a zone can then read it.
type Querier interface {
	// Query returns the authority's reply. An rcode that tells nothing of the name is an error.
	Query(ctx context.Context, name string, rrtype uint16) (*dns.Msg, error)
}

// Listing is a zone as its back end has it.
type Listing struct {
	// Records has all that is understood, without the records that signing makes. A record that Apply added is listed with the same
	// data. Some services show no SOA, and no NS records at the apex.
	Records []dns.RR
	// Foreign has all else. No set is in both.
	Foreign []Foreign
	// NameServers are the hosts that answer for the zone.
	NameServers []string
}

// Foreign is a set that plain records cannot describe. It is never changed, and a command that meets it names it.
type Foreign struct {
	Name string
	// Type is 0 for one that the DNS does not have.
	Type uint16
	// What completes the sentence "the set is", as "an alias" does.
	What string
}

func (f Foreign) String() string {
	if f.Type == 0 {
		return fmt.Sprintf("a set at %s is %s", f.Name, f.What)
	}
	return fmt.Sprintf("%s %s is %s", f.Name, dns.Type(f.Type), f.What)
}

// Group is changes that belong together, such as a host's addresses and the marker that says whose they are.
type Group struct {
	Sets []Set
	// Requires is what the plan rests on. A back end that can test it along with the change does so, and fails with ErrChanged.
	Requires []Condition
	// Clear has the names that lose all their records first, also those of types that could not be read. It is empty for a plan
	// that was made from a Listing.
	Clear []string
}

// Condition is what a plan has read of a set, or with the type ANY of a whole name.
type Condition struct {
	Name   string
	Type   uint16
	Exists bool
	// Records, if there are any, are all that the set has.
	Records []dns.RR
}

// Set is the change to the records of one name and type. Was is what the plan read, and Now what it wants, each with one TTL.
// Either may be empty.
type Set struct {
	Name     string
	Type     uint16
	Was, Now []dns.RR
	// Remove and Add are the steps from Was to Now, for a back end that writes single records. Add also has the records of Was that
	// give the set its new TTL, or whose leases are renewed. Only RFC 2136 has leases, and only it gets a set that does not change.
	Remove, Add []dns.RR
}

// Rules are the bounds of what a service stores. A plan is fitted to them before it is compared with the zone, or else each
// repeat would find a difference. The zero value has no bounds.
type Rules struct {
	// Types, unless it is nil, has the only types that can be written.
	Types []uint16
	// MinTTL and MaxTTL bound a TTL, unless they are 0.
	MinTTL, MaxTTL uint32
	// OneTTLPerName says that all the sets of a name share a TTL.
	OneTTLPerName bool
	// Atomic says that every group is made all at once. Without it, a plan takes more steps, so that any of them can be the last.
	Atomic bool
}
