package feed

import "github.com/tenantzone/tenantzone/internal/dnsname"

// siteLabel is not a host name's label, so no tenant can have it.
const siteLabel dnsname.Name = "\x05_site"

// SiteOwner returns what stands in Tenant.Zone for the site itself, whose entry has the pool's site zones and their keys.
// No zone of that name exists.
func SiteOwner(domain dnsname.Name) dnsname.Name { return domain + siteLabel }

// IsSiteOwner reports whether a Tenant.Zone stands for the site, and not for a tenant.
func IsSiteOwner(owner dnsname.Name) bool { return owner == SiteOwner(owner.Parent()) }
