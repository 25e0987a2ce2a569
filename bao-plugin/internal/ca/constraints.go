package ca

import (
	"crypto/x509"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
)

// Forbids returns the first certificate of the chain whose name constraints rule a name out, or nil.
func (i *Issuer) Forbids(name hostname.Name) *x509.Certificate {
	covers := func(constraint string) bool {
		base, onlyBelow := splitConstraint(constraint)
		return isBelow(name, base) || !onlyBelow && name.String() == base
	}
	return i.constrainedBy(covers, covers)
}

// ForbidsDomain is Forbids for all the names below a domain. A constraint that excludes only some of them passes.
func (i *Issuer) ForbidsDomain(domain hostname.Name) *x509.Certificate {
	return i.constrainedBy(coversAllBelow(domain), coversAllBelow(domain))
}

// ForbidsZone returns a certificate that rules out every name below a zone's apex, or nil. One that permits some of them passes.
func (i *Issuer) ForbidsZone(zone hostname.Name) *x509.Certificate {
	all := coversAllBelow(zone)
	some := func(constraint string) bool {
		return all(constraint) || strings.HasSuffix(strings.ToLower(constraint), "."+zone.String())
	}
	return i.constrainedBy(some, all)
}

// ForbidsWildcard is Forbids for *.<parent>. It is ruled out if any name that it matches is, which OpenSSL does not check.
func (i *Issuer) ForbidsWildcard(parent hostname.Name) *x509.Certificate {
	all := coversAllBelow(parent)
	return i.constrainedBy(all, func(constraint string) bool {
		_, above, _ := strings.Cut(strings.ToLower(constraint), ".")
		return all(constraint) || above == parent.String()
	})
}

// ForbidsIP is Forbids for an address. Once a certificate permits any range, it rules out the other family too.
func (i *Issuer) ForbidsIP(address netip.Addr) *x509.Certificate {
	address = address.Unmap()
	holds := func(network *net.IPNet) bool {
		ip := net.IP(address.AsSlice())
		return len(ip) == len(network.IP) && ip.Mask(network.Mask).Equal(network.IP.Mask(network.Mask))
	}
	for _, cert := range i.Chain {
		if rulesOut(cert.PermittedIPRanges, cert.ExcludedIPRanges, holds, holds) {
			return cert
		}
	}
	return nil
}

// ForbidsURIHost is Forbids for the host of a URI. Here a constraint without a leading dot is for that one host alone.
func (i *Issuer) ForbidsURIHost(host hostname.Name) *x509.Certificate {
	covers := func(constraint string) bool {
		base, onlyBelow := splitConstraint(constraint)
		if onlyBelow {
			return isBelow(host, base)
		}
		return host.String() == base
	}
	for _, cert := range i.Chain {
		if rulesOut(cert.PermittedURIDomains, cert.ExcludedURIDomains, covers, covers) {
			return cert
		}
	}
	return nil
}

func (i *Issuer) constrainedBy(permits, excludes func(constraint string) bool) *x509.Certificate {
	for _, cert := range i.Chain {
		if rulesOut(cert.PermittedDNSDomains, cert.ExcludedDNSDomains, permits, excludes) {
			return cert
		}
	}
	return nil
}

// rulesOut applies RFC 5280 section 4.2.1.10 to one form of name.
func rulesOut[T any](permitted, excluded []T, permits, excludes func(T) bool) bool {
	return len(permitted) > 0 && !slices.ContainsFunc(permitted, permits) || slices.ContainsFunc(excluded, excludes)
}

func coversAllBelow(domain hostname.Name) func(constraint string) bool {
	return func(constraint string) bool {
		base, _ := splitConstraint(constraint)
		return isBelow(domain, base) || domain.String() == base
	}
}

// splitConstraint reads a leading dot as OpenSSL and Go do: it leaves out the name itself.
func splitConstraint(constraint string) (base string, onlyBelow bool) {
	return strings.CutPrefix(strings.ToLower(constraint), ".")
}

func isBelow(name hostname.Name, base string) bool {
	return base == "" || strings.HasSuffix(name.String(), "."+base)
}
