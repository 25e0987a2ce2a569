package syncer

import (
	"context"
	"net/netip"
)

// MaxHosts bounds the hosts in a file, and so the memory of a round.
const MaxHosts = 200_000

// Host is one machine as a source knows it. Hosts of one name are merged.
type Host struct {
	// Name is relative to the tenant's zone, or full. One that is no host name
	// or lies outside the zones is reported and left out.
	Name string
	// Addrs are its A and AAAA records, each with a PTR where a reverse zone
	// holds it. A host without any loses its records and keeps its certificate.
	Addrs []netip.Addr
	// Unknown says why the addresses could not be learned. Such a host is
	// reported, and keeps what it has, or as much of it as Keeps says.
	Unknown string
	// Keeps, if set, is asked about each address that the name has and Addrs
	// lacks. It returns true if the source cannot tell that the address is gone.
	Keeps func(netip.Addr) bool
	// NoCertificate marks a name that is no machine, such as a gateway's.
	NoCertificate bool
	// ID, if set, tells machines apart that have the name one after the other.
	// A new one gets a new certificate. An empty ID is no sign of a new machine.
	ID string
}

// keeps reports whether the host holds on to an address that the source does not list.
func (h Host) keeps(addr netip.Addr) bool {
	if h.Keeps != nil {
		return h.Keeps(addr)
	}
	return h.Unknown != ""
}

// PartialError comes from a source that could not read everything, but knows which hosts that concerns. It lists them as
// hosts that keep their addresses, so a name that it does not list is gone all the same.
type PartialError struct {
	Err error
	// Unlisted, if set, is a name below which the source could list nothing. All names there stay.
	Unlisted string
}

func (e *PartialError) Error() string { return e.Err.Error() }
func (e *PartialError) Unwrap() error { return e.Err }

// Source lists the machines that should have names.
type Source interface {
	// Info describes the source without reading it.
	Info() Info
	// Read returns every host. With any error but a PartialError nothing is
	// deleted: hosts that come with it are published, and all else stays.
	Read(ctx context.Context) ([]Host, error)
}

// Info is what a Syncer must know about a source.
type Info struct {
	// Kind and Place go into the default owner, so they must not change. Place tells two sources of one kind apart.
	Kind, Place string
	// MayBeEmpty says that a list without hosts can be believed, and is no sign of a mistake.
	MayBeEmpty bool
}

// Watcher is a Source that can tell when to read it again.
type Watcher interface {
	// Watch calls wake, which never blocks, once it listens and after each change. It goes on until ctx ends or it
	// loses its connection, and always returns an error that says which. It is then started again.
	Watch(ctx context.Context, wake func()) error
}
