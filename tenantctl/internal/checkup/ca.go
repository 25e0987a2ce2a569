package checkup

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
)

// ceremonyNotice is how long before the CA's end it needs a person.
const ceremonyNotice = 60 * 24 * time.Hour

func (c *checkup) checkCA(ctx context.Context) {
	ceremony := fmt.Sprintf("the operator runs `bao write -f -field=csr %s > ca.csr`, has the site's CA sign that, and runs `bao write %s certificate=@chain.pem`",
		c.path("intermediate/generate/internal"), c.path("intermediate/set-signed"))
	reply, err := c.client.Fetch(ctx, c.client.Path("ca_chain"), nil)
	var chain []*x509.Certificate
	if err == nil {
		chain, err = pemtext.Certificates(string(reply.Body))
	}
	if err != nil {
		c.fail("ca", ceremony, "%v", err)
		return
	}
	c.hasCA = true
	first := chain[0]
	for _, cert := range chain {
		if cert.NotAfter.Before(first.NotAfter) {
			first = cert
		}
	}
	name, end := first.Subject.CommonName, first.NotAfter.UTC().Format(time.DateOnly)
	switch left := time.Until(first.NotAfter); {
	case left <= 0:
		c.fail("ca", ceremony, "%q ended on %s", name, end)
	case left < ceremonyNotice:
		c.fail("ca", ceremony, "%q ends on %s, and every certificate with it", name, end)
	case c.config != nil && left < time.Duration(c.config.CertTTL)*time.Second:
		c.note("ca", Warning, ceremony, "%q ends on %s, so new certificates get less than cert_ttl", name, end)
	default:
		c.pass("ca", "%q is good until %s", chain[0].Subject.CommonName, end)
	}
	c.checkCRL(ctx, chain[0])
}

func (c *checkup) checkCRL(ctx context.Context, issuer *x509.Certificate) {
	reply, err := c.client.Fetch(ctx, c.client.Path("crl"), nil)
	if err == nil {
		err = verifyCRL(reply.Body, issuer)
	}
	if err != nil {
		c.fail("crl", "check the clocks, any cache in front of OpenBao, and its log, then run `bao plugin reload -mounts="+word(c.Mount)+"`", "the engine's CRL: %v", err)
		return
	}
	c.pass("crl", "the engine's CRL is current, and signed by the CA")
	if c.config == nil || c.config.BaseURL == "" && c.config.CRLURL == "" {
		return
	}

	mend := fmt.Sprintf("run `bao write %s base_url=URL` with the mount's URL as clients reach it", c.path("config"))
	url, err := c.crlURL(ctx)
	if c.config.CRLURL != "" {
		mend = fmt.Sprintf("copy the CRL to the mirror each day, with `curl -fo FILE %s`", word(strings.TrimRight(c.Addr, "/")+"/v1/"+c.client.Path("crl")))
	}
	var der []byte
	if err == nil {
		_, der, err = c.download(ctx, url)
	}
	if err == nil {
		err = verifyCRL(der, issuer)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		c.note("crl", Skipped, "", "this machine does not trust the server of %s", url)
	} else if err != nil {
		c.fail("crl", mend, "certificates name the CRL at %s: %v", url, err)
	} else {
		c.pass("crl", "%s serves a current one too", url)
	}
}

// crlURL returns the one that new certificates name.
func (c *checkup) crlURL(ctx context.Context) (string, error) {
	ids, err := engine.List(ctx, c.client, c.client.Path("issuers"))
	if err != nil {
		return "", err
	}
	for _, id := range ids {
		issuer, err := engine.Read[struct {
			Active bool   `json:"active"`
			URL    string `json:"crl_url"`
		}](ctx, c.client, c.client.Path("issuer/"+id), nil)
		if err != nil || issuer.Active {
			return issuer.URL, err
		}
	}
	return "", errors.New("no issuer is active")
}

func verifyCRL(der []byte, issuer *x509.Certificate) error {
	crl, err := x509.ParseRevocationList(der)
	switch {
	case err != nil:
		return fmt.Errorf("it is not a CRL in DER: %w", err)
	case crl.CheckSignatureFrom(issuer) != nil:
		return errors.New("it is signed by another CA")
	case time.Now().After(crl.NextUpdate):
		return fmt.Errorf("it ran out at %s", crl.NextUpdate.UTC().Format(time.RFC3339))
	}
	return nil
}
