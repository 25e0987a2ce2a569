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

// authority is one of the site's two CAs, as a pass finds it.
type authority struct {
	usage api.Usage
	// title, csrFile and chainFlag are what the operator knows it by.
	title, csrFile, chainFlag string
	// chain is the value of chainFlag.
	chain   string
	issuers []api.IssuerSummary
}

// ensureCAs never replaces a CA.
func (p *pass) ensureCAs(ctx context.Context) error {
	server := authority{usage: api.UsageServer, title: "CA", csrFile: csrFile, chainFlag: "--chain", chain: p.Chain}
	client := authority{
		usage: api.UsageClient, title: "client CA", csrFile: clientCSRFile, chainFlag: "--client-chain", chain: p.ClientChain,
	}
	if p.mounted {
		issuers, err := p.client.CA().Issuers(ctx)
		if err != nil {
			return err
		}
		for _, issuer := range issuers {
			if issuer.Usage == api.UsageClient {
				client.issuers = append(client.issuers, issuer)
			} else {
				server.issuers = append(server.issuers, issuer)
			}
		}
	}
	if err := p.checkPermitted(ctx, server.issuers); err != nil {
		return err
	}
	// An engine from before there were client CAs names no usage.
	if len(server.issuers) > 0 && server.issuers[0].Usage == "" {
		p.note("The engine is too old to have a client CA: run tenantctl site upgrade, and then this again.")
		return p.ensureCA(ctx, server)
	}
	if p.NewRoot != "" {
		return p.useOwnRoot(ctx, server, client)
	}
	if err := p.ensureCA(ctx, server); err != nil {
		return err
	}
	return p.ensureCA(ctx, client)
}

// ensureCA takes a CA's ceremony one step further.
func (p *pass) ensureCA(ctx context.Context, ca authority) error {
	switch {
	case ca.chain != "":
		return p.endCeremony(ctx, ca)
	case len(ca.issuers) > 0:
		return nil
	}
	return p.startCeremony(ctx, ca)
}

// requestCSR has the engine make its key. While a CSR is out, the engine returns that one.
func (p *pass) requestCSR(ctx context.Context, ca authority) (string, error) {
	return p.client.CA().For(ca.usage).Generate(ctx, api.GenerateRequest{KeyType: p.KeyType})
}

func (p *pass) startCeremony(ctx context.Context, ca authority) error {
	if ca.usage == api.UsageClient {
		p.result.AwaitsClientChain = true
		p.note("If tenants need client certificates, have your CA sign %s as a CA for clientAuth, and run this again with "+
			"--client-chain FILE. A root from --new-root signs it when you give that flag.", p.inFolder(ca.csrFile))
	} else {
		p.result.AwaitsChain = true
		p.note("The site signs nothing yet. Have your CA sign %s as a CA, and run this again with --chain FILE. "+
			"If you have no CA, run it again with --new-root FILE.", p.inFolder(ca.csrFile))
	}
	saved, err := p.read(ca.csrFile)
	if err != nil {
		return err
	}
	// A rehearsal cannot ask for the CSR, since that may make a key. It trusts the file, unless the engine is new.
	csr := saved
	if p.acts {
		csr, err = p.requestCSR(ctx, ca)
		if err != nil {
			return err
		}
	}
	if saved != "" && saved == csr && !p.newSite {
		return nil
	}
	return p.write(ca.csrFile, csr)
}

func (p *pass) endCeremony(ctx context.Context, ca authority) error {
	text, err := textfile.ReadFile(ca.chain, maxChainBytes)
	if err != nil {
		return err
	}
	chain, err := pemtext.Certificates(text)
	if err != nil {
		return fault.Usage("%s: %s: %w: give the signed certificate with the CAs above it", ca.chainFlag, ca.chain, err)
	}
	if p.newSite {
		return fault.Usage("%s: this site has made no CSR yet: run the command without %[1]s first", ca.chainFlag)
	}
	if len(ca.issuers) == 0 {
		err = p.do("give the "+ca.title+" its chain from "+ca.chain, func() error {
			_, err := p.client.CA().For(ca.usage).SetSigned(ctx, text)
			return err
		})
	} else {
		err = p.checkInstalled(ctx, chain, ca)
	}
	if err != nil {
		return err
	}
	// The folder's root is what servers are trusted by. The client CA may be under another.
	root := slices.IndexFunc(chain, rootca.IsRoot)
	if root < 0 || ca.usage == api.UsageClient {
		return nil
	}
	return p.writeOnce(rootFile, keypair.Encode(chain[root]))
}

// checkInstalled passes if the chain is that of one of the CA's issuers.
func (p *pass) checkInstalled(ctx context.Context, chain []*x509.Certificate, ca authority) error {
	for _, summary := range ca.issuers {
		issuer, err := p.client.CA().Issuer(ctx, summary.IssuerID)
		if err != nil {
			return err
		}
		installed, err := pemtext.Certificates(issuer.Certificate)
		if err != nil || slices.ContainsFunc(chain, installed[0].Equal) {
			return err
		}
	}
	return fault.Usage("%s: the site has another %s, which site init does not replace: leave the flag out, or see docs/guides/ca.md",
		ca.chainFlag, ca.title)
}
