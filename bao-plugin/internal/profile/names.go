package profile

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

const (
	// maxNames counts names and addresses together.
	maxNames  = 100
	apexLabel = "@"
)

// chooseNames finds the names and addresses that the input asks for, in its order and without repeats.
func (r *Request) chooseNames(in Input) error {
	fullNames := in.AltNames
	if in.CommonName != "" {
		fullNames = append([]string{in.CommonName}, fullNames...)
	}
	zone := cmp.Or(in.Zone, r.tenant.Zone)
	var err error
	switch {
	case !slices.Contains(r.tenant.ForwardZones(), zone):
		return refusal.Invalid("zone: %s is not one of the tenant's forward zones: read self to see them, or write zones/%[1]s first", zone)
	case len(in.Labels) > 0 && len(fullNames) > 0:
		return refusal.Invalid("both labels and common_name or alt_names were sent: send labels alone, or full names alone")
	case len(in.Labels) > 0:
		inZone := func(label string) (hostname.Host, error) { return r.fromLabel(label, zone) }
		r.names, err = collect("labels", in.Labels, inZone, r.checkHost)
	case len(fullNames) > 0:
		r.names, err = collect("common_name or alt_names", fullNames, hostname.ParseHost, r.checkHost)
	case len(in.IPSANs) == 0:
		return refusal.Invalid("no name was asked for, and names in the CSR are not read: send labels, such as labels=api for api.%s", zone)
	}
	if err != nil {
		return err
	}
	r.addresses, err = collect("ip_sans", in.IPSANs, parseAddress, r.checkAddress)
	if err != nil {
		return err
	}
	if len(r.names)+len(r.addresses) > maxNames {
		return tooMany()
	}
	return nil
}

func tooMany() error {
	return refusal.Invalid("a certificate holds at most %d names and addresses: split them between certificates", maxNames)
}

func collect[T comparable](field string, texts []string, parse func(string) (T, error), check func(T) error) ([]T, error) {
	if len(texts) > 2*maxNames { // The slack is for repeats, such as a CN that is also among the alternative names.
		return nil, tooMany()
	}
	var values []T
	for _, text := range texts {
		value, err := parse(text)
		if err == nil {
			err = check(value)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
		if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values, nil
}

func (r *Request) fromLabel(label string, zone hostname.Name) (hostname.Host, error) {
	if label == apexLabel {
		return hostname.Host{Base: zone}, nil
	}
	if _, err := netip.ParseAddr(label); err == nil {
		return hostname.Host{}, refusal.Invalid("%s is an IP address: send it in ip_sans", refusal.Quote(label))
	}
	full, err := hostname.ParseHost(label)
	// A zone of one label is left out, because it is as likely to be meant as a label.
	holds := func(z hostname.Name) bool { return strings.Contains(z.String(), ".") && full.Base.Within(z) }
	endsInAZone := err == nil && (full.Base.Within(r.config.Domain) || slices.ContainsFunc(r.tenant.ForwardZones(), holds))
	if strings.HasSuffix(label, ".") || endsInAZone {
		return hostname.Host{}, refusal.Invalid("%s looks like a full name, and would have %s added to it: "+
			"send only the part before the zone, such as api", refusal.Quote(label), zone)
	}
	return hostname.ParseHost(label + "." + zone.String())
}

// checkHost is the one rule for labels and full names alike. A wildcard needs whatever the names that it matches need.
func (r *Request) checkHost(host hostname.Host) error {
	tenant, depth := r.tenant, r.tenant.Depth(host)
	deep := "is more than one label below the tenant's zone"
	if host.Below(tenant.Zone) < 0 {
		deep = "is more than one label below its entry of allowed_zones"
	}
	tooDeep := tenant.NeedsSubdomains(host) && !tenant.AllowSubdomains
	tooWild := host.Wildcard && !tenant.AllowWildcards
	switch {
	case depth < 0:
		return refusal.Invalid("%s is outside the tenant's zone: ask for a name such as api.%s", host, tenant.Zone)
	case depth == 0 && !tenant.AllowApex:
		return refusal.Invalid("%s is the zone's apex: ask for a name below it, or ask the operator to set allow_apex", host)
	case tooDeep && tooWild:
		return refusal.Invalid("%s is a wildcard, and %s: ask the operator to set allow_wildcards and allow_subdomains", host, deep)
	case tooWild:
		return refusal.Invalid("%s is a wildcard: list each name, or ask the operator to set allow_wildcards", host)
	case tooDeep:
		return refusal.Invalid("%s %s: ask for a name such as api.%s, or ask the operator to set allow_subdomains", host, deep, tenant.Zone)
	}
	if err := r.checkRestriction(host, scope.OfHost(host.String())); err != nil {
		return err
	}
	return ruledOut(host, r.constrainedBy(host))
}

func parseAddress(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(text)
	switch {
	case err != nil:
		return addr, refusal.Invalid("%s is not an IP address: "+
			"write it like 10.20.0.5 or 2001:db8::5, with no leading zeros, port or prefix length", refusal.Quote(text))
	case addr.Zone() != "":
		return addr, refusal.Invalid("%s names an interface, which a certificate cannot hold: leave out the part from %%",
			refusal.Quote(text))
	case addr.Is4In6():
		return addr, refusal.Invalid("%s is IPv4 in IPv6 form: write %s", addr, addr.Unmap())
	}
	return addr, nil
}

func (r *Request) checkAddress(addr netip.Addr) error {
	switch {
	case !r.tenant.AllowIPSANs:
		return refusal.Invalid(
			"this tenant's certificates hold DNS names only: ask for no address, or ask the operator to set allow_ip_sans")
	case !r.tenant.HasAddress(addr):
		return refusal.Invalid("%s is outside the tenant's subnet and networks: read self to see them", addr)
	}
	if err := r.checkRestriction(addr, r.tenant.PTRPattern(addr)); err != nil {
		return err
	}
	return ruledOut(addr, r.issuer.ForbidsIP(addr))
}

func (r *Request) checkRestriction(wanted fmt.Stringer, pattern scope.Pattern) error {
	if r.workload != nil && !r.workload.Covers(pattern) {
		return refusal.Forbidden("%s is outside the roles of entity %s: "+
			"read self for their names, or ask the operator to add %s to one", wanted, r.workload.EntityID, pattern)
	}
	if len(r.boundNames) > 0 && !(site.Role{Names: r.boundNames}).Covers(pattern) {
		return refusal.Forbidden("%s is outside the names that the account was bound to: register another, with wider names at acme-eab",
			wanted)
	}
	return nil
}

// constrainedBy returns the certificate of the chain whose name constraints rule a host out, or nil.
func (r *Request) constrainedBy(host hostname.Host) *x509.Certificate {
	if host.Wildcard {
		return r.issuer.ForbidsWildcard(host.Base)
	}
	return r.issuer.Forbids(host.Base)
}

func ruledOut(wanted fmt.Stringer, by *x509.Certificate) error {
	if by == nil {
		return nil
	}
	return refusal.Invalid("the name constraints of CA %s rule out %s: "+
		"choose another name, or ask the operator for a CA that covers it", ca.Describe(by), wanted)
}
