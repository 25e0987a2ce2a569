package ca

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// The extensions of a CRL that is not the whole list of its issuer alone (RFC 5280 sections 5.2.4 and 5.3.3).
var (
	oidDeltaCRL          = asn1.ObjectIdentifier{2, 5, 29, 27}
	oidCertificateIssuer = asn1.ObjectIdentifier{2, 5, 29, 29}
)

// CheckImported refuses a key from elsewhere that TLS clients would reject, or that none of certs is for.
func CheckImported(key crypto.Signer, certs []*x509.Certificate) error {
	var usable bool
	switch public := key.Public().(type) {
	case *rsa.PublicKey:
		usable = public.N.BitLen() >= minRSABits && public.N.BitLen() <= 8192
	case *ecdsa.PublicKey:
		usable = public.Params().BitSize == 256 || public.Params().BitSize == 384
	}
	if !usable {
		return refusal.Invalid("some TLS clients reject a CA with this kind of key: use RSA of 2048 to 8192 bits, P-256 or P-384")
	}
	if !slices.ContainsFunc(certs, func(cert *x509.Certificate) bool { return Certifies(cert, key) }) {
		return refusal.Invalid("no certificate in the bundle is for its key: send the CA's key with its own certificate and chain")
	}
	return nil
}

// Signed reports whether a CRL has the issuer's name and signature.
func (i *Issuer) Signed(crl *x509.RevocationList) bool {
	own := i.Chain[0]
	return bytes.Equal(crl.RawIssuer, own.RawSubject) &&
		own.CheckSignature(crl.SignatureAlgorithm, crl.RawTBSRevocationList, crl.Signature) == nil
}

// CheckCRLAlgorithm refuses a CRL whose signature cannot be checked.
func CheckCRLAlgorithm(crl *x509.RevocationList) error {
	return checkAlgorithm("the CRL", crl.SignatureAlgorithm, crl.Raw)
}

// CheckCRL refuses a CRL that is not a full one by this issuer. It may be out of date, as the last one of a lost CA is.
func (i *Issuer) CheckCRL(crl *x509.RevocationList) error {
	own := i.Chain[0]
	if !bytes.Equal(crl.RawIssuer, own.RawSubject) {
		return refusal.Invalid("the CRL is from %s, and the key is that of %s: "+
			"send that CA's own CRL", refusal.Quote(crl.Issuer.String()), Describe(own))
	}
	if err := CheckCRLAlgorithm(crl); err != nil {
		return err
	}
	if !i.Signed(crl) {
		return refusal.Invalid("the CRL is not signed by this key, so it is damaged or from another CA of the same name: "+
			"send the one from issuer/%s/crl", i.ID)
	}
	for _, extension := range crl.Extensions {
		if extension.Id.Equal(oidDeltaCRL) {
			return refusal.Invalid("this is a delta CRL, which leaves out older revocations: send a full one")
		}
	}
	for _, entry := range crl.RevokedCertificateEntries {
		for _, extension := range entry.Extensions {
			if extension.Id.Equal(oidCertificateIssuer) {
				return refusal.Invalid("this is an indirect CRL, which lists other CAs' certificates: send one for this CA alone")
			}
		}
	}
	return nil
}
