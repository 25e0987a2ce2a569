package siteinit

import (
	"context"
	"crypto/x509"
	"slices"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
	"github.com/tenantzone/tenantzone/tenantctl/internal/rootca"
)

const maxChainBytes = 1 << 20

// ensureCA never replaces a CA.
func (p *pass) ensureCA(ctx context.Context) (err error) {
	var issuers []api.IssuerSummary
	if p.mounted {
		issuers, err = p.client.CA().Issuers(ctx)
		if err != nil {
			return err
		}
	}
	switch {
	case p.Chain != "":
		return p.endCeremony(ctx, issuers)
	case len(issuers) > 0:
		if p.NewRoot != "" && !exists(p.NewRoot) && !exists(p.inFolder(rootFile)) {
			p.note("The site has a CA already, so no root was made.")
		}
		return p.checkPermitted(ctx, issuers)
	case p.NewRoot != "":
		return p.signWithOwnRoot(ctx)
	}
	return p.startCeremony(ctx)
}

// requestCSR has the engine make its key. While a CSR is out, the engine returns that one.
func (p *pass) requestCSR(ctx context.Context) (string, error) {
	return p.client.CA().Generate(ctx, api.GenerateRequest{KeyType: p.KeyType})
}

func (p *pass) startCeremony(ctx context.Context) error {
	p.result.AwaitsChain = true
	p.note("The site signs nothing yet. Have your CA sign %s as a CA, and run this again with --chain FILE. "+
		"If you have no CA, run it again with --new-root FILE.", p.inFolder(csrFile))
	saved, err := p.read(csrFile)
	if err != nil {
		return err
	}
	// A rehearsal cannot ask for the CSR, since that may make a key. It trusts the file, unless the engine is new.
	csr := saved
	if p.acts {
		csr, err = p.requestCSR(ctx)
		if err != nil {
			return err
		}
	}
	if saved != "" && saved == csr && !p.newSite {
		return nil
	}
	return p.write(csrFile, csr)
}

func (p *pass) endCeremony(ctx context.Context, issuers []api.IssuerSummary) error {
	text, err := textfile.ReadFile(p.Chain, maxChainBytes)
	if err != nil {
		return err
	}
	chain, err := pemtext.Certificates(text)
	if err != nil {
		return fault.Usage("--chain: %s: %w: give the signed certificate with the CAs above it", p.Chain, err)
	}
	if p.newSite {
		return fault.Usage("--chain: this site has made no CSR yet: run the command without --chain first")
	}
	if len(issuers) == 0 {
		err = p.do("give the CA its chain from "+p.Chain, func() error {
			_, err := p.client.CA().SetSigned(ctx, text)
			return err
		})
	} else {
		err = p.checkInstalled(ctx, chain, issuers)
	}
	if err != nil {
		return err
	}
	root := slices.IndexFunc(chain, rootca.IsRoot)
	if root < 0 {
		return nil
	}
	return p.writeOnce(rootFile, keypair.Encode(chain[root]))
}

// checkInstalled passes if the chain is that of one of the engine's CAs.
func (p *pass) checkInstalled(ctx context.Context, chain []*x509.Certificate, issuers []api.IssuerSummary) error {
	for _, summary := range issuers {
		issuer, err := p.client.CA().Issuer(ctx, summary.IssuerID)
		if err != nil {
			return err
		}
		installed, err := pemtext.Certificates(issuer.Certificate)
		if err != nil || slices.ContainsFunc(chain, installed[0].Equal) {
			return err
		}
	}
	return fault.Usage("--chain: the site has another CA, which site init does not replace: leave the flag out, or see docs/guides/ca.md")
}
