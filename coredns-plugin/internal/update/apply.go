package update

import (
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// MaxNameBytes bounds the records of one name, each counted as its data and 12 bytes. So every answer and every record
// of a transfer fits in one signed message, and the cost of an update has a bound.
const MaxNameBytes = 64000

// Terms are what a request's key allows and imposes.
type Terms struct {
	Scope scope.Scope
	Lease Lease
	Now   time.Time
}

// Apply returns what the request makes of z, the zone that it names. z stays as it is.
func (r *Request) Apply(z *zone.Zone, terms Terms) (zone.Result, *refusal.Refusal) {
	for _, c := range r.changes {
		if refused := c.checkAllowed(z, terms.Scope); refused != nil {
			return zone.Result{}, refused
		}
	}
	if refused := r.checkPrerequisites(z); refused != nil {
		return zone.Result{}, refused
	}

	edit := z.Edit()
	for _, c := range r.changes {
		if serial, ok := c.newSerial(z); ok {
			edit.RaiseSerial(serial)
			continue
		}
		if z.InHead(c.Owner, c.Type) {
			continue // checkAllowed has made sure that this changes nothing.
		}
		if c.form == add && c.Type == dns.TypeCNAME && c.Owner == z.Apex() {
			continue // A CNAME cannot stand beside the SOA and the NS set.
		}
		d := edit.At(c.Owner)
		switch c.form {
		case add:
			c.addTo(d, terms.Lease.end(c.Type, terms.Now))
		case deleteSet:
			d.DeleteSet(c.Type)
		case deleteName:
			d.Clear()
		case deleteRecord:
			d.Delete(c.Type, c.Data)
		}
	}
	for _, c := range r.changes {
		dropLoneDS(edit.At(c.Owner))
	}
	return edit.Finish(), nil
}

// dropLoneDS removes a DS set that has no delegation to belong to (RFC 4035 §2.4).
func dropLoneDS(d *zone.Draft) {
	if !d.Has(dns.TypeNS) {
		d.DeleteSet(dns.TypeDS)
	}
}

// CheckNameSizes refuses a result in which a name grows past MaxNameBytes.
func CheckNameSizes(result zone.Result) *refusal.Refusal {
	for _, w := range result.Writes {
		if size := answerSize(w.After); size > MaxNameBytes && size > answerSize(w.Before) {
			return refusal.NameSize.Because(
				"%s would hold %d bytes, and a name holds at most %d: spread the records over more names",
				w.Name, size, MaxNameBytes)
		}
	}
	return nil
}

// checkAllowed refuses a change that is not the key's to make.
func (c change) checkAllowed(z *zone.Zone, s scope.Scope) *refusal.Refusal {
	if serial, ok := c.newSerial(z); ok {
		return checkRaise(z, serial, s)
	}
	if refused := c.checkScope(z, s); refused != nil {
		return refused
	}
	if c.altersHead(z) {
		return refusal.Apex.Because(
			"%s %s: the SOA and the apex NS set come from the pool, so leave them out or ask the operator",
			c.Owner, dns.Type(c.Type))
	}
	return nil
}

// checkScope lets a key delete a whole name when it may change every type that is there.
func (c change) checkScope(z *zone.Zone, s scope.Scope) *refusal.Refusal {
	types := []uint16{c.Type}
	if c.form == deleteName && s.HasName(c.Owner) {
		types = nil
		for set := range z.Node(c.Owner).Sets() {
			types = append(types, set.Type)
		}
	}
	for _, rrtype := range types {
		if why := s.Denies(c.Owner, rrtype); why != "" {
			return refusal.Scope.Because("%s %s: %s: use another key, or widen this one", c.Owner, dns.Type(rrtype), why)
		}
	}
	return nil
}

// altersHead reports whether c would change the SOA or the apex NS set, or make another SOA. Tools that manage a whole
// zone add the NS records that are already there, which is no change.
func (c change) altersHead(z *zone.Zone) bool {
	if !z.InHead(c.Owner, c.Type) {
		return c.Type == dns.TypeSOA && c.form == add
	}
	set := z.Set(c.Owner, c.Type)
	present := false
	for r := range set.Records() {
		present = present || c.form != deleteSet && rdata.Compare(c.Type, r.Data, c.Data) == 0
	}
	if c.form == add {
		return !present || c.TTL != set.TTL
	}
	return present || c.form == deleteSet
}

// addTo follows §3.4.2.2: a record that cannot be there is skipped, and the rest of the message applies.
func (c change) addTo(d *zone.Draft, expires int64) {
	excludesCNAME := func(rrtype uint16) bool { return rrtype != dns.TypeCNAME && rrtype != dns.TypeKEY } // RFC 2181 §10.1
	switch {
	case c.Type == dns.TypeMD || c.Type == dns.TypeMF: // RFC 1035 §3.3.4
		return
	case (c.Type == dns.TypeNS || c.Type == dns.TypeDNAME) && c.Owner.IsWildcard(): // RFC 4592 §4.2, §4.4
		return
	case c.Type == dns.TypeCNAME && slices.ContainsFunc(d.Types(), excludesCNAME):
		return
	case excludesCNAME(c.Type) && d.Has(dns.TypeCNAME):
		return
	case c.Type == dns.TypeCNAME || c.Type == dns.TypeDNAME: // a name has only one
		if _, same := d.Find(c.Type, c.Data); !same {
			d.DeleteSet(c.Type)
		}
	}
	d.Put(c.Type, c.TTL, zone.Record{Data: c.Data, Expires: expires})
}

func answerSize(n zone.Node) (size int) {
	for set := range n.Sets() {
		for r := range set.Records() {
			size += 12 + len(r.Data)
		}
	}
	return size
}
