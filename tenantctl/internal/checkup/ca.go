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
)

// renewalNotice is how long before the CA's end it needs a person.
const renewalNotice = 60 * 24 * time.Hour

func (c *checkup) checkCA(ctx context.Context) {
	renew := fmt.Sprintf("the operator runs `bao write -f -field=csr %s > ca.csr`, has the site's CA sign that, "+
		"and runs `bao write %s certificate=@chain.pem`",
		c.quotedPath("intermediate/generate/internal"), c.quotedPath("intermediate/set-signed"))
	chainPEM, err := c.client.WithoutRetry().CA().Chain(ctx)
	var chain []*x509.Certificate
	if err == nil {
		chain, err = pemtext.Certificates(chainPEM)
	}
	if err != nil {
		c.fail("ca", renew, "%v", err)
		return
	}
	c.hasCA = true
	firstToEnd := chain[0]
	for _, cert := range chain {
		if cert.NotAfter.Before(firstToEnd.NotAfter) {
			firstToEnd = cert
		}
	}
	name, end := firstToEnd.Subject.CommonName, firstToEnd.NotAfter.UTC().Format(time.DateOnly)
	switch left := time.Until(firstToEnd.NotAfter); {
	case left <= 0:
		c.fail("ca", renew, "%q ended on %s", name, end)
	case left < renewalNotice:
		c.fail("ca", renew, "%q ends on %s, and every certificate with it", name, end)
	case c.config != nil && left < c.config.CertTTL.Duration():
		c.note("ca", Warning, renew, "%q ends on %s, so new certificates get less than cert_ttl", name, end)
	default:
		c.pass("ca", "%q is good until %s", chain[0].Subject.CommonName, end)
	}
	c.checkCRL(ctx, chain[0])
}

func (c *checkup) checkCRL(ctx context.Context, issuer *x509.Certificate) {
	der, err := c.client.WithoutRetry().CA().CRL(ctx, "")
	if err == nil {
		err = verifyCRL(der, issuer)
	}
	if err != nil {
		reload := "bao plugin reload -mounts=" + shellQuote(c.settings.Mount)
		c.fail("crl", "check the clocks, any cache in front of OpenBao, and its log, then run `"+reload+"`", "the engine's CRL: %v", err)
		return
	}
	c.pass("crl", "the engine's CRL is current, and signed by the CA")
	if c.config != nil && (c.config.BaseURL != "" || c.config.CRLURL != "") {
		c.checkPublishedCRL(ctx, issuer)
	}
}

// checkPublishedCRL gets the CRL from where certificates say that it is.
func (c *checkup) checkPublishedCRL(ctx context.Context, issuer *x509.Certificate) {
	mend := fmt.Sprintf("run `bao write %s base_url=URL` with the mount's URL as clients reach it", c.quotedPath("config"))
	if c.config.CRLURL != "" {
		source := strings.TrimRight(c.settings.Addr, "/") + "/v1/" + c.client.Path("crl")
		mend = fmt.Sprintf("copy the CRL to the mirror each day, with `curl -fo FILE %s`", shellQuote(source))
	}
	url, err := c.crlURL(ctx)
	var der []byte
	if err == nil {
		_, der, err = c.download(ctx, url)
	}
	if err == nil {
		err = verifyCRL(der, issuer)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		c.note("crl", Skipped, "", "this machine does not trust the server of %s", url)
	case err != nil:
		c.fail("crl", mend, "certificates name the CRL at %s: %v", url, err)
	default:
		c.pass("crl", "%s serves a current one too", url)
	}
}

// crlURL returns the one that new certificates name.
func (c *checkup) crlURL(ctx context.Context) (string, error) {
	issuers, err := c.client.CA().Issuers(ctx)
	if err != nil {
		return "", err
	}
	for _, summary := range issuers {
		if summary.Active {
			issuer, err := c.client.CA().Issuer(ctx, summary.IssuerID)
			return issuer.CRLURL, err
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
