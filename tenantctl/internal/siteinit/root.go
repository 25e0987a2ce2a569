package siteinit

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
	"github.com/tenantzone/tenantzone/tenantctl/internal/privatefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/rootca"
)

// useOwnRoot signs the CAs that the site lacks. Only a site with no CA for servers gets a new root.
func (p *pass) useOwnRoot(ctx context.Context, server, client authority) error {
	lacking := slices.DeleteFunc([]authority{server, client}, func(ca authority) bool { return len(ca.issuers) > 0 })
	if len(server.issuers) > 0 && !exists(p.NewRoot) {
		if !exists(p.inFolder(rootFile)) {
			p.note("The site has a CA already, so no root was made.")
		}
		if len(lacking) > 0 {
			p.note("The site has no client CA. For one, put the root's key back at %s, and run this again.", p.NewRoot)
		}
		return nil
	}
	if len(lacking) == 0 {
		return nil
	}
	return p.signWithOwnRoot(ctx, lacking)
}

// signWithOwnRoot has the root on disk before it signs anything. So a run that stops leaves either no root, or one that the
// next run goes on with.
func (p *pass) signWithOwnRoot(ctx context.Context, cas []authority) error {
	root, err := p.findRoot()
	if err != nil {
		return err
	}
	if err := p.checkPublishedRoot(root); err != nil {
		return err
	}
	if root == nil {
		root, err = p.makeRoot()
		if err != nil {
			return err
		}
	}
	if lacks := p.rootLimits().Outside(root.Certificate); lacks != "" {
		return fault.Usage("--new-root: %s is a root that cannot vouch for %s, and is never overwritten: name another file",
			p.NewRoot, lacks)
	}
	// If the servers' CA is there already, it may be under another root than this.
	if !exists(p.inFolder(rootFile)) && cas[0].usage == api.UsageServer {
		if err := p.write(rootFile, keypair.Encode(root.Certificate)); err != nil {
			return err
		}
	}
	info, err := os.Stat(p.NewRoot)
	if err == nil && info.Mode().Perm()&^privatefile.Mode != 0 {
		p.note("%s has the mode %04o, and should have 0600.", p.NewRoot, info.Mode().Perm())
	}
	p.note("Take %s offline, and keep it: it is the only copy of the root's key. Clients trust %s.", p.NewRoot, p.inFolder(rootFile))

	for _, ca := range cas {
		err := p.do("sign the engine's "+ca.title+" with the root", func() error { return p.certify(ctx, root, ca) })
		if err != nil {
			return err
		}
	}
	return nil
}

// certify is a whole ceremony.
func (p *pass) certify(ctx context.Context, root *rootca.Root, ca authority) error {
	csr, err := p.requestCSR(ctx, ca)
	if err != nil {
		return err
	}
	chain, err := root.Sign(csr, ca.usage, time.Now())
	if err != nil {
		return err
	}
	_, err = p.client.CA().For(ca.usage).SetSigned(ctx, chain)
	return err
}

// findRoot returns nil if there is no file yet.
func (p *pass) findRoot() (*rootca.Root, error) {
	if !exists(p.NewRoot) {
		if !exists(filepath.Dir(p.NewRoot)) {
			return nil, fault.Usage("--new-root: there is no directory %s: mount the disk, or make it", filepath.Dir(p.NewRoot))
		}
		return nil, nil
	}
	text, err := textfile.ReadFile(p.NewRoot, maxChainBytes)
	if err != nil {
		return nil, fault.Usage("--new-root takes a file for the root's key: %w", err)
	}
	root, err := rootca.Parse(text)
	if err != nil {
		return nil, fault.Usage("--new-root: %s is not a root from site init (%w): it is never overwritten, so name another file",
			p.NewRoot, err)
	}
	return root, nil
}

// checkPublishedRoot refuses to use another root than the one in the folder, which clients may trust. root is nil for a new one.
func (p *pass) checkPublishedRoot(root *rootca.Root) error {
	if !exists(p.inFolder(rootFile)) {
		return nil
	}
	saved, err := p.read(rootFile)
	if err != nil {
		return err
	}
	published, _ := pemtext.Certificates(saved) // A file with no certificate does not have this root either.
	if root != nil && slices.ContainsFunc(published, root.Certificate.Equal) {
		return nil
	}
	return fault.Usage("%s is a root whose key is not in %s: name that key's file with --new-root, or for a new root move it away",
		p.inFolder(rootFile), p.NewRoot)
}

func (p *pass) makeRoot() (*rootca.Root, error) {
	limits := p.rootLimits()
	limits.Networks = slices.DeleteFunc(limits.Networks, isPrivate)
	limits.Networks = append(limits.Networks, privateNetworks...)
	root, err := rootca.New(p.site.Organization, p.site.Site, limits, time.Now())
	if err != nil {
		return nil, err
	}
	return root, p.do("make a root, with its key in "+p.NewRoot, func() error { return privatefile.Create(p.NewRoot, root.PEM()) })
}

// rootLimits is what the site's root must at least vouch for.
func (p *pass) rootLimits() rootca.Limits {
	return limitsOf(append([]string{p.site.Domain, p.site.TenantNetwork}, p.Permit...))
}

// limitsOf sorts domains from networks.
func limitsOf(entries []string) (limits rootca.Limits) {
	for _, entry := range entries {
		network, err := netip.ParsePrefix(entry)
		switch {
		case err == nil:
			limits.Networks = append(limits.Networks, network)
		case entry != "":
			limits.Domains = append(limits.Domains, entry)
		}
	}
	return limits
}

// checkPermitted refuses a --permit that comes too late, so that the operator does not take it to have worked.
func (p *pass) checkPermitted(ctx context.Context, issuers []api.IssuerSummary) error {
	active := slices.IndexFunc(issuers, func(issuer api.IssuerSummary) bool { return issuer.Active })
	if active < 0 || len(p.Permit) == 0 {
		return nil
	}
	issuer, err := p.client.CA().Issuer(ctx, issuers[active].IssuerID)
	if err != nil {
		return err
	}
	chain, err := pemtext.Certificates(issuer.Certificate + "\n" + strings.Join(issuer.CAChain, "\n"))
	if err != nil {
		return err
	}
	for _, certificate := range chain {
		if lacks := limitsOf(p.Permit).Outside(certificate); lacks != "" {
			return fault.Usage("--permit: the site's CA cannot vouch for %s, and cannot be widened: see docs/guides/ca.md to change it",
				lacks)
		}
	}
	return nil
}
