package checkup

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// renewalNotice is how long before the CA's end it needs a person.
const renewalNotice = 60 * 24 * time.Hour

// authority is one of the site's two CAs, and how a finding speaks of it.
type authority struct {
	usage           api.Usage
	namePrefix, crl string
}

var (
	serverCA = authority{api.UsageServer, "", "the engine's CRL"}
	clientCA = authority{api.UsageClient, "the client CA ", "the client CA's CRL"}
)

func (c *checkup) checkCA(ctx context.Context) {
	chain, err := c.readChain(ctx, serverCA)
	if err != nil {
		c.fail("ca", c.ceremony(serverCA), "%v", err)
		return
	}
	c.hasCA = true
	c.checkIssuer(ctx, serverCA, chain)
}

// checkClientCA says nothing of a site that has none. An engine from before there were any refuses the request.
func (c *checkup) checkClientCA(ctx context.Context) {
	chain, err := c.readChain(ctx, clientCA)
	switch status := api.StatusOf(err); {
	case status == http.StatusNotFound || status == http.StatusBadRequest:
	case err != nil:
		c.fail("ca", c.ceremony(clientCA), "the client CA: %v", err)
	default:
		c.checkIssuer(ctx, clientCA, chain)
	}
}

func (c *checkup) readChain(ctx context.Context, ca authority) ([]*x509.Certificate, error) {
	text, err := c.client.WithoutRetry().CA().For(ca.usage).Chain(ctx)
	if err != nil {
		return nil, err
	}
	return pemtext.Certificates(text)
}

// ceremony says how a CA is made or renewed.
func (c *checkup) ceremony(ca authority) string {
	field := ""
	if ca == clientCA {
		field = " usage=client"
	}
	return fmt.Sprintf("the operator runs `bao write -f -field=csr %s > ca.csr`, has the site's CA sign that, "+
		"and runs `bao write %s certificate=@chain.pem`",
		c.quotedPath("intermediate/generate/internal")+field, c.quotedPath("intermediate/set-signed")+field)
}

// checkIssuer looks at when a CA ends, and then at its CRL.
func (c *checkup) checkIssuer(ctx context.Context, ca authority, chain []*x509.Certificate) {
	renew := c.ceremony(ca)
	firstToEnd := chain[0]
	for _, cert := range chain {
		if cert.NotAfter.Before(firstToEnd.NotAfter) {
			firstToEnd = cert
		}
	}
	name := ca.namePrefix + strconv.Quote(firstToEnd.Subject.CommonName)
	end := firstToEnd.NotAfter.UTC().Format(time.DateOnly)
	switch left := time.Until(firstToEnd.NotAfter); {
	case left <= 0:
		c.fail("ca", renew, "%s ended on %s", name, end)
	case left < renewalNotice:
		c.fail("ca", renew, "%s ends on %s, and every certificate with it", name, end)
	case c.config != nil && left < c.config.CertTTL.Duration():
		c.note("ca", Warning, renew, "%s ends on %s, so new certificates get less than cert_ttl", name, end)
	default:
		c.pass("ca", "%s%q is good until %s", ca.namePrefix, chain[0].Subject.CommonName, end)
	}
	c.checkCRL(ctx, ca, chain[0])
}

func (c *checkup) checkCRL(ctx context.Context, ca authority, issuer *x509.Certificate) {
	der, err := c.client.WithoutRetry().CA().For(ca.usage).CRL(ctx, "")
	if err == nil {
		err = verifyCRL(der, issuer)
	}
	if err != nil {
		reload := "bao plugin reload -mounts=" + shellQuote(c.settings.Mount)
		mend := "check the clocks, any cache in front of OpenBao, and its log, then run `" + reload + "`"
		c.fail("crl", mend, "%s: %v", ca.crl, err)
		return
	}
	c.pass("crl", "%s is current, and signed by the CA", ca.crl)
	if c.config != nil && (c.config.BaseURL != "" || c.config.CRLURL != "") {
		c.checkPublishedCRL(ctx, ca, issuer)
	}
}

// checkPublishedCRL gets the CRL from where certificates say that it is.
func (c *checkup) checkPublishedCRL(ctx context.Context, ca authority, issuer *x509.Certificate) {
	mend := fmt.Sprintf("run `bao write %s base_url=URL` with the mount's URL as clients reach it", c.quotedPath("config"))
	if c.config.CRLURL != "" {
		source := strings.TrimRight(c.settings.Addr, "/") + "/v1/" + c.client.Path("crl")
		if ca == clientCA {
			source += "?usage=client"
		}
		mend = fmt.Sprintf("copy the CRL to the mirror each day, with `curl -fo FILE %s`", shellQuote(source))
	}
	described, err := c.client.CA().Issuer(ctx, keypair.IssuerID(issuer))
	url := described.CRLURL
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
