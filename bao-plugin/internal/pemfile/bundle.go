package pemfile

import (
	"crypto"
	"crypto/x509"
	"strings"

	"github.com/openbao/openbao/sdk/v2/helper/certutil"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/pemtext"
)

// Bundle reads one private key and one or more certificates, in any order.
func Bundle(text string) (crypto.Signer, []*x509.Certificate, error) {
	blocks, err := decode(text, maxBytes)
	if err != nil {
		return nil, nil, err
	}
	var key crypto.Signer
	var certs []*x509.Certificate
	for _, b := range blocks {
		switch {
		case b.Label == "":
			err = refusal.Invalid("this is bare base64: send the key and the certificates as PEM blocks, one after another")
		case b.Label == "EC PARAMETERS": // openssl ecparam writes them above a key, which names its curve again.
		case !strings.Contains(b.Label, "PRIVATE KEY"):
			var cert *x509.Certificate
			cert, err = parseCertificate(b)
			certs = append(certs, cert)
		case key != nil:
			err = refusal.Invalid("block %d is a second private key: send one CA at a time", b.Number)
		default:
			key, err = parseSigner(b)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	switch {
	case key == nil:
		return nil, nil, refusal.Invalid("this holds no private key: add the CA's key, " +
			"or write the chain to intermediate/set-signed if the engine made the key")
	case len(certs) == 0:
		return nil, nil, refusal.Invalid("this holds no certificate: add the CA's certificate and its chain")
	}
	return key, certs, nil
}

func parseSigner(b pemtext.Block) (crypto.Signer, error) {
	// The library's error is dropped, since it could quote the key.
	if signer, _, err := certutil.ParseDERKey(b.DER); err == nil {
		return signer, nil
	}
	if strings.HasPrefix(b.Label, "OPENSSH") {
		return nil, refusal.Invalid("block %d is an OpenSSH key: convert a copy with ssh-keygen -p -m PKCS8", b.Number)
	}
	return nil, refusal.Invalid("block %d is not a well-formed RSA key, or EC key on a named NIST curve: "+
		"check it with openssl pkey -check", b.Number)
}
