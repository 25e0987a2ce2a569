// Package reconcile keeps the names of a set of machines in DNS. It marks
// what it makes, and changes or deletes nothing else.
package reconcile

import (
	"context"
	"net/netip"
)

// Host is one machine as a source knows it. Hosts of one name are merged.
type Host struct {
	// Name is relative to the tenant's zone, or full. One that is no host name
	// or lies outside the zones is reported and left out.
	Name string
	// Addrs are its A and AAAA records, each with a PTR where a reverse zone
	// holds it. A host without any loses its records and keeps its certificate.
	Addrs []netip.Addr
	// Unknown says why the addresses could not be learned. Such a host is
	// reported, and keeps what it has.
	Unknown string
	// NoCertificate marks a name that is no machine, such as a gateway's.
	NoCertificate bool
	// ID, if set, tells machines apart that have the name one after the other.
	// A new one gets a new certificate.
	ID string
}

// Source lists the machines that should have names.
type Source interface {
	// Read returns every host. With an error nothing is deleted: hosts that
	// come with it are published, and all else stays.
	Read(ctx context.Context) ([]Host, error)
}

// Watcher is a Source that can tell when to read it again.
type Watcher interface {
	// Watch calls wake, which never blocks, once it listens and after each
	// change, until ctx ends or it loses its connection. It is then started again.
	Watch(ctx context.Context, wake func()) error
}
