package clienttrust

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

const crlLabel = "X509 CRL"

// ErrNoCA is the error of a site that has no client CA.
var ErrNoCA = errors.New("the mount has no client CA")

// Published is the client CAs that a server should trust, and the CRL of each.
type Published struct {
	CAs  []*x509.Certificate
	CRLs []*x509.RevocationList
}

// Fetch needs no login. It returns the client CA that signs, and then those of the earlier ones that have not ended and that
// the engine still knows, since their certificates stay in use until they are renewed.
func Fetch(ctx context.Context, client *api.Client, earlier []*x509.Certificate) (Published, error) {
	text, err := client.CA().For(api.UsageClient).Chain(ctx)
	if api.StatusOf(err) == http.StatusNotFound {
		return Published{}, fault.Refused("%w: check --mount, or ask the operator to run tenantctl site init", ErrNoCA)
	}
	if err != nil {
		return Published{}, err
	}
	chain, err := pemtext.Certificates(text)
	if err != nil {
		return Published{}, fmt.Errorf("the engine's client CA: %w", err)
	}
	var published Published
	if err := published.add(ctx, client, chain[0]); err != nil {
		return Published{}, err
	}
	for _, ca := range earlier {
		if keypair.IssuerID(ca) == keypair.IssuerID(chain[0]) || time.Now().After(ca.NotAfter) {
			continue
		}
		err := published.add(ctx, client, ca)
		if err != nil && api.StatusOf(err) != http.StatusNotFound {
			return Published{}, err
		}
	}
	return published, nil
}

// add takes a CA only with a CRL that a server can use, since one that it cannot would shut every client out.
func (p *Published) add(ctx context.Context, client *api.Client, ca *x509.Certificate) error {
	der, err := client.CA().CRL(ctx, keypair.IssuerID(ca))
	if err != nil {
		return err
	}
	crl, err := x509.ParseRevocationList(der)
	if err == nil {
		err = crl.CheckSignatureFrom(ca)
	}
	if err == nil && time.Now().After(crl.NextUpdate) {
		err = errors.New("it has run out: check the clocks, and any cache in front of OpenBao")
	}
	if err != nil {
		return fmt.Errorf("the CRL of %q was not taken: %w", ca.Subject.CommonName, err)
	}
	p.CAs = append(p.CAs, ca)
	p.CRLs = append(p.CRLs, crl)
	return nil
}

// CAText returns the CAs in PEM.
func (p Published) CAText() string { return keypair.Encode(p.CAs...) }

// CRLText returns the CRLs in PEM.
func (p Published) CRLText() (text string) {
	for _, crl := range p.CRLs {
		text += pemtext.Encode(crlLabel, crl.Raw)
	}
	return text
}

// firstToEnd returns when the first of some CRLs runs out. There must be one.
func firstToEnd(crls []*x509.RevocationList) time.Time {
	return slices.MinFunc(crls, func(a, b *x509.RevocationList) int { return a.NextUpdate.Compare(b.NextUpdate) }).NextUpdate
}
