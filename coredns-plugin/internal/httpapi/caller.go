package httpapi

import (
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/intake"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// maxChanges is about as many additions and deletions as fit in one DNS message.
const maxChanges = 4000

// caller is the client of one request, who has logged in.
type caller struct {
	core   *intake.Intake
	key    *keyring.Key
	source netip.Addr

	credentials intake.Attempt
}

// recordSet is what a name is to hold of one type. With no data, that is nothing.
type recordSet struct {
	name   dnsname.Name
	rrtype uint16
	ttl    uint32
	data   []string // each in wire form, such as the four bytes of an A record
}

// closestZone returns the key's deepest zone at or above a name. The refusal is ForeignZone if there is none.
func (c *caller) closestZone(name dnsname.Name) (z *zoneset.Zone, refused *refusal.Refusal) {
	found := c.core.AwaitZone(c.key, c.source, func() bool {
		for above := name; z == nil && above != dnsname.Root; above = above.Parent() {
			z, _ = c.key.Zone(above)
		}
		return z != nil
	})
	if !found {
		return nil, refusal.ForeignZone.Because("%s is in no zone of key %s", name, c.key.Name())
	}
	return z, nil
}

// mayRead reports whether the key may see the records of a name and type.
func (c *caller) mayRead(name dnsname.Name, rrtype uint16) bool {
	return c.key.MayTransfer() || c.key.Scope().HasName(name) && c.key.Scope().HasType(rrtype)
}

// read returns the records of a name within z. To a key that may not see them, there are none.
func (c *caller) read(z *zoneset.Zone, name dnsname.Name, rrtype uint16) zone.Set {
	if !c.mayRead(name, rrtype) {
		return zone.Set{}
	}
	return z.Records().Set(name, rrtype)
}

// replace makes z hold the sets, with one update. Nil means that all of it is on disk, and that the next query sees it. A
// record that RFC 2136 would skip, such as one beside a CNAME, has the whole update refused with Conflict.
func (c *caller) replace(z *zoneset.Zone, sets ...recordSet) *refusal.Refusal {
	message, refused := replacement(z.Records(), sets)
	if refused != nil {
		return refused
	}
	outcome := make(chan *refusal.Refusal, 1)
	request := &dnsrequest.Request{Message: message, Source: c.source, Key: c.key, SkipNothing: true}
	c.core.Submit(request, update.Lease{}, func(refused *refusal.Refusal) { outcome <- refused })
	return <-outcome
}

// replacement makes the update. All deletions come first, so that a CNAME can take the place of other records in any order.
func replacement(z *zone.Zone, sets []recordSet) (*wire.Message, *refusal.Refusal) {
	var deletions, additions []wire.Change
	for _, set := range sets {
		deletions = append(deletions, set.deletions(z)...)
		for _, data := range set.data {
			additions = append(additions, wire.Change{Owner: set.name, Type: set.rrtype, Class: dns.ClassINET, TTL: set.ttl, Data: data})
		}
	}
	if count := len(deletions) + len(additions); count > maxChanges {
		return nil, refusal.Malformed.Because("the request has %d sets and records, and one may have %d: send several", count, maxChanges)
	}
	message, err := wire.NewUpdate(z.Apex(), append(deletions, additions...))
	if err != nil {
		return nil, refusal.Malformed.Because("%v", err)
	}
	return message, nil
}

// deletions clears the way for a set. The SOA and the apex NS set cannot be deleted, but tools that manage a whole zone
// write them back as they are. So of those, only what the set leaves out is deleted, and refused.
func (s recordSet) deletions(z *zone.Zone) (changes []wire.Change) {
	if !z.InHead(s.name, s.rrtype) || len(s.data) == 0 {
		return []wire.Change{{Owner: s.name, Type: s.rrtype, Class: dns.ClassANY}}
	}
	if s.rrtype == dns.TypeSOA {
		return nil // A new SOA replaces the old one (RFC 2136 §3.4.2.2).
	}
	for present := range z.Set(s.name, s.rrtype).Records() {
		if !s.has(present.Data) {
			changes = append(changes, wire.Change{Owner: s.name, Type: s.rrtype, Class: dns.ClassNONE, Data: present.Data})
		}
	}
	return changes
}

func (s recordSet) has(data string) bool {
	return slices.ContainsFunc(s.data, func(own string) bool { return rdata.Compare(s.rrtype, own, data) == 0 })
}
