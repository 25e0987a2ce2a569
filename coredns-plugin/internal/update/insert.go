package update

import (
	"errors"
	"fmt"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Insert adds a record from a file, outside the head, to an edit of the zone at apex. It has the rules of an update,
// but what an update would skip or replace is an error, after which the edit is of no use.
func Insert(edit *zone.Edit, apex dnsname.Name, rr zone.RR, expires int64) error {
	if !rr.Owner.Within(apex) {
		return fmt.Errorf("%s is outside the zone %s: remove it", rr.Owner, apex)
	}
	if refused := changeFault(wire.Record{Owner: rr.Owner, Type: rr.Type, Class: dns.ClassINET}, apex); refused != nil {
		return errors.New(refused.Text)
	}
	fault := func(why string) error { return fmt.Errorf("%s %s: %s", rr.Owner, dns.Type(rr.Type), why) }
	d := edit.At(rr.Owner)
	ttl, hasSet := d.TTL(rr.Type)
	_, repeated := d.Find(rr.Type, rr.Data)
	switch {
	case rr.Type == dns.TypeSOA:
		return fault("only the zone's own name has an SOA: remove it")
	case rr.Type == dns.TypeCNAME && rr.Owner == apex:
		return fault("the zone's own name cannot be an alias: remove it")
	case hasSet && ttl != rr.TTL:
		return fault(fmt.Sprintf("the TTL is %d here and %d above: give the whole set one TTL", rr.TTL, ttl))
	case hasSet && !repeated && (rr.Type == dns.TypeCNAME || rr.Type == dns.TypeDNAME):
		return fault("a name has only one: remove the other")
	}
	change{rr, add}.addTo(d, expires)
	if _, added := d.Find(rr.Type, rr.Data); !added {
		return fault("a CNAME stands alone, a wildcard has no NS or DNAME, and MD and MF are obsolete: remove the record")
	}
	return nil
}
