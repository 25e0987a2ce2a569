package ca

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

var (
	oidRSAPSS = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 10}
	// Windows's CA signs with this in place of ecdsa-with-SHA256 when AlternateSignatureAlgorithm is set.
	oidSpecifiedECDSA = asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3}
)

// checkAlgorithm refuses a certificate or a CRL, given in DER, whose kind of signature Go does not know. Neither the engine
// nor any client written in Go could verify it.
func checkAlgorithm(name string, algorithm x509.SignatureAlgorithm, der []byte) error {
	if algorithm != x509.UnknownSignatureAlgorithm {
		return nil
	}
	var signed struct {
		Contents  asn1.RawValue
		Algorithm pkix.AlgorithmIdentifier
	}
	if _, err := asn1.Unmarshal(der, &signed); err != nil {
		return refusal.Invalid("%s has a malformed signature algorithm: have it signed again", name)
	}
	oid := signed.Algorithm.Algorithm
	switch {
	case oid.Equal(oidRSAPSS):
		return refusal.Invalid("%s is signed with RSA-PSS with a salt length or a hash that many clients cannot verify, as "+
			"OpenSSL 3.0 does by default: have it signed with -sha256 -sigopt rsa_pss_saltlen:digest, or without PSS", name)
	case oid.Equal(oidSpecifiedECDSA):
		return refusal.Invalid("%s is signed with specifiedECDSA, which only Windows verifies: "+
			"have it signed with AlternateSignatureAlgorithm set to 0", name)
	default:
		return refusal.Invalid("%s is signed with the algorithm %s, which many clients cannot verify: "+
			"have it signed with RSA or ECDSA, and SHA-256 or SHA-384", name, oid)
	}
}
