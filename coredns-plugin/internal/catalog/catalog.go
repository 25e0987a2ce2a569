// Package catalog writes a catalog zone (RFC 9432), which tells secondaries what zones to have.
package catalog

import (
	"fmt"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

var (
	invalid      = dnsname.MustParse("invalid")
	versionLabel = dnsname.MustParse("version")
)

// Head is the head of a catalog whose members have the given one. It names no real server (§4).
func Head(members zone.HeadSpec) zone.HeadSpec {
	return zone.HeadSpec{
		Nameservers: []dnsname.Name{invalid}, Primary: invalid, Hostmaster: invalid,
		Refresh: members.Refresh, Retry: members.Retry, Expire: members.Expire,
	}
}

// Edit is a change to a catalog.
type Edit struct {
	*zone.Edit
	apex dnsname.Name
}

// Change starts an edit of a catalog, which may be a new zone.
func Change(z *zone.Zone) Edit {
	e := Edit{z.Edit(), z.Apex()}
	e.At(e.apex+versionLabel).Put(dns.TypeTXT, 0, zone.Record{Data: "\x012"}) // §4.2.1
	return e
}

// Add lists a zone.
func (e Edit) Add(member store.Info) {
	e.member(member.ID).Put(dns.TypePTR, 0, zone.Record{Data: rdata.FromName(member.Name)})
}

// Remove takes a zone off the list.
func (e Edit) Remove(member store.Info) { e.member(member.ID).Clear() }

// member is the entry of one life of a zone. A zone that is made again has another label, which makes a secondary drop
// what it has, even if it missed the deletion (§5.4).
func (e Edit) member(id store.ID) *zone.Draft {
	return e.At(e.apex + dnsname.MustParse(fmt.Sprintf("%016x.zones", uint64(id))))
}
