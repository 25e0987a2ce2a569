package ca

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

func FuzzAnyExtensionIsAppliedOrRefused(f *testing.F) {
	name, err := asn1.Marshal(pkix.Name{Organization: []string{"Example"}}.ToRDNSequence())
	require.NoError(f, err)
	base := asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: formDirectory, IsCompound: true, Bytes: name}
	seed, err := asn1.Marshal(struct {
		Permitted []subtree `asn1:"tag:0"`
	}{[]subtree{{Base: base, Maximum: -1}}})
	require.NoError(f, err)
	f.Add(seed, name)

	f.Fuzz(func(t *testing.T, extension, subject []byte) {
		cert := &x509.Certificate{RawSubject: subject}
		for _, oid := range []asn1.ObjectIdentifier{oidNameConstraints, oidSubjectAltName} {
			cert.Extensions = append(cert.Extensions, pkix.Extension{Id: oid, Value: extension})
		}
		issuer := &Issuer{constraints: []constraints{readConstraints(cert)}}
		for _, err := range []error{
			issuer.constraints[0].checkForm(),
			issuer.constraints[0].checkBelow(cert),
			issuer.checkLeafSubject(LeafSubject("Example", "Mobile", "")),
			checkAlgorithm("it", x509.UnknownSignatureAlgorithm, extension),
		} {
			if err != nil {
				require.ErrorAs(t, err, new(*refusal.Error))
			}
		}
	})
}
