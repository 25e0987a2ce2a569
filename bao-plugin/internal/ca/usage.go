package ca

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// This file has what keeps the CA of servers and the CA of clients apart.

var (
	oidBasicConstraints = asn1.ObjectIdentifier{2, 5, 29, 19}
	oidExtKeyUsage      = asn1.ObjectIdentifier{2, 5, 29, 37}
	oidClientAuth       = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 2}
)

// ExtKeyUsage returns the one extended key usage that certificates of a usage have.
func ExtKeyUsage(usage api.Usage) x509.ExtKeyUsage {
	if usage == api.UsageClient {
		return x509.ExtKeyUsageClientAuth
	}
	return x509.ExtKeyUsageServerAuth
}

// allows does not count anyExtendedKeyUsage, since OpenSSL does not.
func allows(cert *x509.Certificate, usage api.Usage) bool {
	unlimited := len(cert.ExtKeyUsage)+len(cert.UnknownExtKeyUsage) == 0
	return unlimited || slices.Contains(cert.ExtKeyUsage, ExtKeyUsage(usage))
}

// ChainAllows reports whether the extended key usages in the chain leave room for a usage.
func (i *Issuer) ChainAllows(usage api.Usage) bool {
	return !slices.ContainsFunc(i.Chain, func(cert *x509.Certificate) bool { return !allows(cert, usage) })
}

// FieldFor returns what a message adds to a path of the ceremony, so that it leads to the CA of a usage.
func FieldFor(usage api.Usage) string {
	if usage == api.UsageClient {
		return " with usage=client"
	}
	return ""
}

// CheckApart refuses an issuer that a TLS peer could take for other, which has the other usage.
func (i *Issuer) CheckApart(other *Issuer) error {
	switch {
	case i.ID == other.ID:
		return refusal.Invalid("this key is issuer %s, which signs for usage=%s, and a CA has one usage for good: "+
			"correct usage, or give the %s CA a key of its own", other.ID, other.Usage, i.Usage)
	case sameName(i.Chain[0].Subject, other.Chain[0].Subject):
		return refusal.Invalid("issuer %s signs for usage=%s and has the same subject, by which TLS servers tell CAs apart: "+
			"have the %s CA signed with another subject", other.ID, other.Usage, i.Usage)
	case i.isUnder(other), other.isUnder(i):
		return refusal.Invalid("issuer %s signs for usage=%s, and one of the two CAs is under the other, so trust in it would cover both: "+
			"have each signed by the site's CA", other.ID, other.Usage)
	}
	return nil
}

// isUnder also goes by the issuers' names, since the top of a chain need not have been sent.
func (i *Issuer) isUnder(other *Issuer) bool {
	return slices.ContainsFunc(i.Chain, func(cert *x509.Certificate) bool {
		return Certifies(cert, other.key) || sameName(cert.Issuer, other.Chain[0].Subject)
	})
}

func sameName(a, b pkix.Name) bool { return canonical(a.String()) == canonical(b.String()) }

// clientCAExtensions returns what the client CA's request asks for. A signer that copies them makes a CA that is good for the
// domain's clients alone. The DNS constraint is there because OpenSSL applies it to a client's CN.
func clientCAExtensions(domain hostname.Name) ([]pkix.Extension, error) {
	type basicConstraints struct {
		IsCA       bool
		MaxPathLen int
	}
	type permitted struct{ Base asn1.RawValue }
	type nameConstraints struct {
		Permitted []permitted `asn1:"tag:0"`
	}
	permit := func(form int) permitted {
		return permitted{asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: form, Bytes: []byte(domain.String())}}
	}
	certSignAndCRLSign := asn1.BitString{Bytes: []byte{0b0000_0110}, BitLength: 7} // RFC 5280 section 4.2.1.3
	var extensions []pkix.Extension
	for _, wanted := range []struct {
		id       asn1.ObjectIdentifier
		critical bool
		value    any
	}{
		{oidBasicConstraints, true, basicConstraints{IsCA: true}},
		{oidKeyUsage, true, certSignAndCRLSign},
		{oidExtKeyUsage, false, []asn1.ObjectIdentifier{oidClientAuth}},
		{oidNameConstraints, true, nameConstraints{[]permitted{permit(formDNS), permit(formURI)}}},
	} {
		der, err := asn1.Marshal(wanted.value)
		if err != nil {
			return nil, err
		}
		extensions = append(extensions, pkix.Extension{Id: wanted.id, Critical: wanted.critical, Value: der})
	}
	return extensions, nil
}
