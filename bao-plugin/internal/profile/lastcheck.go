package profile

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
)

func (r *Request) lastCheck(leaf *x509.Certificate) error {
	usage, checkNames := r.issuer.Usage, r.lastCheckServer
	if usage == api.UsageClient {
		checkNames = r.lastCheckClient
	}
	switch {
	case leaf.IsCA || leaf.KeyUsage&(x509.KeyUsageCertSign|x509.KeyUsageCRLSign) != 0:
		return errors.New("it could act as a CA")
	case !slices.Equal(leaf.ExtKeyUsage, []x509.ExtKeyUsage{ca.ExtKeyUsage(usage)}) || len(leaf.UnknownExtKeyUsage) > 0:
		return fmt.Errorf("its usage is not %sAuth alone", usage)
	}
	if err := checkNames(leaf); err != nil {
		return err
	}
	if !(Restriction{r.workload, r.boundNames}).Owns(r.tenant, leaf) {
		return errors.New("it reaches outside the caller's roles or names")
	}
	return nil
}

func (r *Request) lastCheckServer(leaf *x509.Certificate) error {
	switch {
	case len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 || len(leaf.URIs)+len(leaf.EmailAddresses) > 0:
		return errors.New("its names are not DNS names and addresses alone")
	case leaf.Subject.CommonName != "" && !slices.Contains(leaf.DNSNames, leaf.Subject.CommonName):
		return errors.New("its CN is not one of its names")
	}
	for _, text := range leaf.DNSNames {
		if err := r.lastCheckName(text); err != nil {
			return err
		}
	}
	for _, ip := range leaf.IPAddresses {
		if err := r.lastCheckAddress(ip); err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) lastCheckName(text string) error {
	host, err := hostname.ParseHost(text)
	if err != nil || host.String() != text {
		return fmt.Errorf("%q is not a host name in lower case", text)
	}
	// The apex is worked out anew, so that a wrong zone in the tenant's record gets no name of the site.
	apex, err := r.config.ZoneOf(r.tenant.Name)
	if err != nil {
		return err
	}
	isApex := text == apex.String()
	// An entry is checked anew too. One that passes shares no name with the domain.
	granted := slices.ContainsFunc(r.tenant.AllowedZones, func(entry hostname.Name) bool {
		return host.Below(entry) >= 0 && r.config.CheckGrant(entry) == nil
	})
	depth := r.tenant.Depth(host)
	switch {
	case depth < 0, depth == 0 && !r.tenant.AllowApex:
		return fmt.Errorf("%s is not below the tenant's zone", host)
	case !granted && host.Below(r.config.Domain) < 2 && (!isApex || !r.tenant.AllowApex):
		return fmt.Errorf("%s is not two labels below the domain", host)
	case !granted && host.Below(apex) < 0:
		return fmt.Errorf("%s is in another tenant's part of the domain", host)
	case r.tenant.NeedsSubdomains(host) && !r.tenant.AllowSubdomains:
		return fmt.Errorf("%s needs allow_subdomains", host)
	case host.Wildcard && !r.tenant.AllowWildcards:
		return fmt.Errorf("%s needs allow_wildcards", host)
	case r.constrainedBy(host) != nil:
		return fmt.Errorf("%s is outside the chain's name constraints", host)
	}
	return nil
}

func (r *Request) lastCheckAddress(ip net.IP) error {
	addr, _ := netip.AddrFromSlice(ip)
	switch {
	case !r.tenant.AllowIPSANs:
		return fmt.Errorf("%s needs allow_ip_sans", addr)
	case !r.tenant.HasAddress(addr):
		return fmt.Errorf("%s is outside the tenant's networks", addr)
	case r.issuer.ForbidsIP(addr) != nil:
		return fmt.Errorf("%s is outside the chain's name constraints", addr)
	}
	return nil
}
