package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/siteinit"
)

func init() { registerSite(newSiteInitCommand) }

func newSiteInitCommand(a *app) *cobra.Command {
	var (
		options      siteinit.Options
		acme, dnssec bool
	)
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Take a running OpenBao to a working site",
		Long: `Registers and mounts the engine, and writes its policies, its config, a pool and
the DNS server's login. The Corefile and the resolver's configuration go in --dir.

For the CA it writes a CSR there. Have that signed, and run it again with --chain.
A second CSR is for the client CA, which mutual TLS needs: see --client-chain.
If you have no CA, --new-root makes a root for the domain, and signs both.

It adds only what is missing, so it can be repeated, and run on a site that exists.
The token must be that of an administrator of OpenBao.`,
		Example: `  tenantctl site init --domain mobile.example.net --address 10.20.99.30 --dry-run
  tenantctl site init --domain mobile.example.net --address 10.20.99.30 --new-root /media/usb/root.key
  tenantctl site init --chain signed.pem`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("acme") {
				options.ACME = &acme
			}
			if cmd.Flags().Changed("dnssec") {
				options.DNSSEC = &dnssec
			}
			done, err := siteinit.Run(cmd.Context(), a.session, options)
			if err != nil && len(done.Steps) == 0 {
				return err
			}
			result := siteInitResult{outcome: a.outcome(len(done.Steps) > 0), Result: done}
			if err != nil {
				result.Error, result.Code = err.Error(), fault.KindOf(err)
			}
			return cmp.Or(err, a.report(result))
		},
	}
	a.writes(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Domain, "domain", "", "the `name` that tenants' zones go under; a new site needs it")
	flags.StringSliceVar(&options.Addresses, "address", nil, "the DNS server's `ip[:port]`; a new pool needs it")
	flags.StringVar(&options.TenantNetwork, "tenant-network", "", "the IPv4 `prefix` whose subnets a tenant's index counts")
	flags.IntVar(&options.TenantPrefixLength, "tenant-prefix-length", 0, "the `length` of one such subnet (default 24)")
	flags.StringVar(&options.Organization, "organization", "", "the organization's `name` in certificates (default the domain)")
	flags.StringVar(&options.Site, "site", "", "the site's `name` in certificates (default the domain's first label)")
	flags.StringVar(&options.URL, "url", "", "OpenBao's `URL` for the DNS server and the tenants (default that of --addr)")
	flags.BoolVar(&acme, "acme", false, "serve ACME; a new site does unless this is --acme=false")
	flags.BoolVar(&dnssec, "dnssec", false, "sign the pool's zones; a new site does unless this is --dnssec=false")
	flags.StringSliceVar(&options.Pools, "pool", nil,
		"the pool's `name`; after commas, further pools of the same DNS server (default \"default\", or the site's only pool)")
	flags.StringSliceVar(&options.Nameservers, "nameserver", nil, "the DNS server's `name` (default ns1.DOMAIN)")
	flags.StringSliceVar(&options.SiteZones, "site-zone", nil,
		"parent `zones` for the pool to serve, or \"\" for none (default the domain, and the reverse zone above --tenant-network)")
	flags.StringVar(&options.Dir, "dir", "/etc/tenantzone", "`directory` for the DNS server's and the resolver's files")
	flags.StringVar(&options.DataDir, "data-dir", "/var/lib/tenantzone", "`directory` in which the DNS server is to keep the records")
	flags.BoolVar(&options.AllowPlainHTTP, "allow-plain-http", false, "let the DNS server reach OpenBao on another machine without TLS")
	flags.StringVar(&options.Plugin, "plugin", "", "the engine's binary, as a `file` (default the one beside tenantctl)")
	flags.StringVar(&options.PluginDir, "plugin-dir", "", "OpenBao's plugin `directory` on this machine (default what OpenBao says)")
	flags.StringVar(&options.KeyType, "key-type", "", "`type` of the keys of the engine's CAs: rsa (the default) or ec")
	flags.StringVar(&options.Chain, "chain", "", "PEM `file` with the signed CSR and the CAs above it")
	flags.StringVar(&options.ClientChain, "client-chain", "", "the same as --chain, as a `file` for the client CA's CSR")
	flags.StringVar(&options.NewRoot, "new-root", "", "make a name-constrained root, and save its key in this `file`")
	flags.StringSliceVar(&options.Permit, "permit", nil, "further `domains` and networks that the new root may vouch for")
	cmd.MarkFlagsMutuallyExclusive("chain", "new-root")
	cmd.MarkFlagsMutuallyExclusive("client-chain", "new-root")
	for _, flag := range []string{"dir", "data-dir", "plugin-dir"} {
		_ = cmd.MarkFlagDirname(flag)
	}
	return cmd
}

type siteInitResult struct {
	outcome
	siteinit.Result
	Error string     `json:"error,omitempty"`
	Code  fault.Kind `json:"code,omitempty"`
}

func (r siteInitResult) Text() string {
	if r.Error != "" {
		return strings.Join(r.Steps, "\n")
	}
	return strings.Join(slices.Concat(r.Steps, r.Notes, []string{r.summary()}), "\n")
}
