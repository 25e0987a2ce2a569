package ca

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/asn1"
	"math/big"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

var oidAuthorityKeyID = asn1.ObjectIdentifier{2, 5, 29, 35}

// order returns the path upward from the certificate for key, and refuses certificates that are not on it.
func order(key crypto.Signer, certs []*x509.Certificate) ([]*x509.Certificate, error) {
	rest := slices.Clone(certs)
	next := slices.IndexFunc(rest, func(cert *x509.Certificate) bool { return Certifies(cert, key) })
	if next < 0 {
		return nil, refusal.Invalid("the certificate is for another key than the engine's: " +
			"have the CSR from intermediate/generate/internal signed, and send the result with its chain")
	}
	var chain []*x509.Certificate
	for {
		top := rest[next]
		if err := checkOwnSignature(top); err != nil {
			return nil, err
		}
		chain = append(chain, top)
		rest = slices.DeleteFunc(rest, top.Equal)
		if len(rest) == 0 {
			return chain, nil
		}
		var cause error
		next = slices.IndexFunc(rest, func(parent *x509.Certificate) bool {
			if isRoot(top) || !bytes.Equal(parent.RawSubject, top.RawIssuer) {
				return false
			}
			cause = checkLink(top, parent)
			return cause == nil
		})
		switch {
		case next >= 0:
		case cause != nil:
			return nil, cause
		default:
			return nil, refusal.Invalid("the certificates do not chain: %s is not the issuer of %s: "+
				"add the missing CA, or leave out what is not part of the chain", Describe(rest[0]), Describe(top))
		}
	}
}

var weakSignatures = []x509.SignatureAlgorithm{x509.MD5WithRSA, x509.SHA1WithRSA, x509.ECDSAWithSHA1}

// checkOwnSignature looks at the kind of signature alone, which clients mind whether or not the signer was sent.
func checkOwnSignature(cert *x509.Certificate) error {
	if isRoot(cert) {
		return nil
	}
	if slices.Contains(weakSignatures, cert.SignatureAlgorithm) {
		return refusal.Invalid("%s is signed with %s, which clients reject: have it signed with SHA-256",
			Describe(cert), cert.SignatureAlgorithm)
	}
	return checkAlgorithm(Describe(cert), cert.SignatureAlgorithm, cert.Raw)
}

// checkLink checks a certificate against one that has the name of its issuer.
func checkLink(child, parent *x509.Certificate) error {
	if parent.PublicKeyAlgorithm == x509.UnknownPublicKeyAlgorithm {
		return refusal.Invalid("%s has a kind of key, such as one for RSA-PSS alone, that many clients cannot use: "+
			"have the CSR signed by a CA with a plain RSA or an EC key", Describe(parent))
	}
	err := parent.CheckSignature(child.SignatureAlgorithm, child.RawTBSCertificate, child.Signature)
	if err != nil {
		return refusal.Invalid("the certificates do not chain: the signature on %s does not verify with the issuer that was "+
			"sent (%v): send the certificate of the CA that signed it", Describe(child), err)
	}
	if !pointsTo(child, parent) {
		return refusal.Invalid("the authority key identifier of %s names another certificate of %s than the one that was sent, "+
			"so OpenSSL would find no chain: send that one, or have it signed again with authorityKeyIdentifier=keyid",
			Describe(child), Describe(parent))
	}
	return nil
}

// pointsTo reports whether the child's authority key identifier fits the parent. It stops fitting when the parent's key is
// certified anew with another key identifier, or if it names the parent's serial number, with another of those.
func pointsTo(child, parent *x509.Certificate) bool {
	extension, found := findExtension(child, oidAuthorityKeyID)
	if !found {
		return true
	}
	var authority struct {
		KeyID  []byte          `asn1:"optional,tag:0"`
		Issuer []asn1.RawValue `asn1:"optional,tag:1"`
		Serial *big.Int        `asn1:"optional,tag:2"`
	}
	if _, err := asn1.Unmarshal(extension.Value, &authority); err != nil {
		return false
	}
	if len(authority.KeyID) > 0 && len(parent.SubjectKeyId) > 0 && !bytes.Equal(authority.KeyID, parent.SubjectKeyId) {
		return false
	}
	if authority.Serial != nil && authority.Serial.Cmp(parent.SerialNumber) != 0 {
		return false
	}
	return !slices.ContainsFunc(authority.Issuer, func(name asn1.RawValue) bool {
		return name.Tag == formDirectory && !bytes.Equal(name.Bytes, parent.RawIssuer)
	})
}
