package clienttrust

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"slices"

	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

var nameConstraints = asn1.ObjectIdentifier{2, 5, 29, 30}

// newAnchor returns, in PEM, a new root, its certificate for each of the CAs, and its empty CRL.
//
// OpenSSL, as nginx uses it, follows a chain up to a root, and with CRLs wants one from every CA on the way. The site's root
// would let in whatever else it has signed, and is offline, so it has no fresh CRL. This root takes its place on one server.
// Its key is never stored, so it can vouch for nothing but these CAs.
func newAnchor(cas []*x509.Certificate) (string, error) {
	key, err := keypair.Generate(keypair.EC)
	if err != nil {
		return "", err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "tenantctl anchor for client CAs"},
		NotBefore: slices.MinFunc(cas, func(a, b *x509.Certificate) int { return a.NotBefore.Compare(b.NotBefore) }).NotBefore,
		NotAfter:  slices.MaxFunc(cas, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter,
		IsCA:      true, BasicConstraintsValid: true, MaxPathLen: 1, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Signer().Public(), key.Signer())
	if err != nil {
		return "", err
	}
	root, err := x509.ParseCertificate(der)
	if err != nil {
		return "", err
	}
	text := keypair.Encode(root)
	for _, ca := range cas {
		der, err := x509.CreateCertificate(rand.Reader, crossCertificate(ca), root, ca.PublicKey, key.Signer())
		if err != nil {
			return "", err
		}
		text += pemtext.Encode("CERTIFICATE", der)
	}
	empty := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: root.NotBefore, NextUpdate: root.NotAfter}
	der, err = x509.CreateRevocationList(rand.Reader, empty, root, key.Signer())
	return text + pemtext.Encode(crlLabel, der), err
}

// crossCertificate has the subject and key identifier by which a client's certificate names its CA, and keeps that CA's limits.
func crossCertificate(ca *x509.Certificate) *x509.Certificate {
	cross := &x509.Certificate{
		RawSubject: ca.RawSubject, SubjectKeyId: ca.SubjectKeyId, NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for _, extension := range ca.Extensions {
		if extension.Id.Equal(nameConstraints) {
			cross.ExtraExtensions = append(cross.ExtraExtensions, extension)
		}
	}
	return cross
}
