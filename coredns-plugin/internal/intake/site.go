package intake

import (
	"regexp"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/derived"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// tenantName is what the engine takes for a tenant's name: one label of a host name.
var tenantName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

// siteUpdate is the rules for an update of a site zone, whose key is the operator's and still must not reach tenants' names.
type siteUpdate struct {
	zone    *zoneset.Zone
	records *zone.Zone
	index   *zoneset.Index
	pool    *feed.Pool
}

func (u *submission) applyToSiteZone(records *zone.Zone, changes *update.Request, terms update.Terms) (commit.Edit, *refusal.Refusal) {
	pool := u.zone.Tenant.ID.Pool
	site := siteUpdate{u.zone, records, u.in.Committer.Zones.Pool(pool).Index(), u.in.Keys.Settings(pool)}
	if refused := site.check(changes); refused != nil {
		return commit.Edit{}, refused
	}
	result, refused := changes.Apply(records, terms)
	if refused != nil {
		return commit.Edit{}, refused
	}
	return commit.Edit{Zone: u.zone, Result: derived.WithServerAddresses(result, site.pool)}, nil
}

// check refuses a request that would take a name from a present or a future tenant.
func (s siteUpdate) check(request *update.Request) *refusal.Refusal {
	for target := range request.Targets() {
		if refused := s.checkNotDelegated(target); refused != nil {
			return refused
		}
		if !target.Adds {
			continue // What is left at a label that is no longer reserved can be cleared away.
		}
		if refused := s.checkLabel(target); refused != nil {
			return refused
		}
		if refused := s.checkHidesNoZone(target); refused != nil {
			return refused
		}
	}
	return nil
}

func (s siteUpdate) checkNotDelegated(target update.Target) *refusal.Refusal {
	if holder := s.index.Closest(target.Owner); holder != s.zone {
		return refusal.SiteName.Because("%s lies in the zone %s, which the server delegates by itself: use a key of that zone",
			target.Owner, holder.Name)
	}
	if s.records.Set(target.Owner, dns.TypeCNAME).IsDerived() {
		return refusal.SiteName.Because("%s is the name of an address in a tenant's network: use a key of that tenant", target.Owner)
	}
	return nil
}

func (s siteUpdate) checkLabel(target update.Target) *refusal.Refusal {
	domain := s.zone.Tenant.ID.Name.Parent()
	if target.Owner == domain || !target.Owner.Within(domain) {
		return nil
	}
	label := string(target.Owner.Toward(domain)[len(domain)+1:])
	if !tenantName.MatchString(label) || slices.Contains(s.pool.SiteLabels, label) {
		return nil
	}
	return refusal.SiteName.Because("%s: a tenant could be named %[2]s, and would get this name: add %[2]s to reserved_names in config",
		target.Owner, label)
}

// checkHidesNoZone refuses a record that takes over all the names below it, where tenants' zones are or will be.
func (s siteUpdate) checkHidesNoZone(target update.Target) *refusal.Refusal {
	isCut := target.Type == dns.TypeNS && target.Owner != s.zone.Name
	if !isCut && target.Type != dns.TypeDNAME {
		return nil
	}
	hidden := s.zone.Tenant.ID.Name.Parent()
	if !hidden.Within(target.Owner) {
		hidden = s.index.FirstBelow(target.Owner)
	}
	if hidden == dnsname.Root {
		return nil
	}
	return refusal.SiteName.Because("%s %s would hide %s, which is below it: choose another name",
		target.Owner, dns.Type(target.Type), hidden)
}
