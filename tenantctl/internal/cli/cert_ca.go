package cli

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/acmeclient"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certify"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
)

// caChoice is the CA that the command line names. The zero value is the engine.
type caChoice struct {
	kind string

	directory, trust, eabFile string
	signup                    acmeclient.Signup

	mount, role string
}

var (
	caKinds = []string{certstore.KindEngine, certstore.KindACME, certstore.KindPKI}
	caFlags = map[string][]string{
		certstore.KindACME: {"directory", "directory-ca", "agree-tos", "email", "eab-file"},
		certstore.KindPKI:  {"pki-mount", "pki-role"},
	}
)

func (c *caChoice) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.kind, "ca", certstore.KindEngine, "the `kind` of CA: tenant-pki, acme (with --directory) or pki (with --role)")
	flags.StringVar(&c.directory, "directory", "", "acme: the `URL` of the CA's directory")
	flags.StringVar(&c.trust, "directory-ca", "", "acme: a PEM `file` to trust for that URL, in place of the system's roots")
	flags.BoolVar(&c.signup.Agreed, "agree-tos", false, "acme: agree to the CA's terms of service, for a new account")
	flags.StringVar(&c.signup.Email, "email", "", "acme: the account's `address`")
	flags.StringVar(&c.eabFile, "eab-file", "", "acme: a `file` with the id and key of an external account binding, for a new account")
	flags.StringVar(&c.mount, "pki-mount", "pki", "pki: the `path` of the built-in PKI mount")
	flags.StringVar(&c.role, "pki-role", "", "pki: the mount's `role`, where --role must name a workload's")
	_ = cmd.RegisterFlagCompletionFunc("ca", cobra.FixedCompletions(caKinds, cobra.ShellCompDirectiveNoFileComp))
}

// settleCA checks that the flags name one CA, and reads their files. It calls nothing.
func (a *app) settleCA(cmd *cobra.Command, c *caChoice) error {
	if !slices.Contains(caKinds, c.kind) {
		return fault.Usage("--ca: %q is not known: use one of %s", c.kind, strings.Join(caKinds, ", "))
	}
	for _, kind := range caKinds {
		if i := slices.IndexFunc(caFlags[kind], cmd.Flags().Changed); i >= 0 && kind != c.kind {
			return fault.Usage("--%s is only for --ca %s", caFlags[kind][i], kind)
		}
	}
	switch c.mount = strings.Trim(c.mount, "/"); {
	case c.kind == certstore.KindACME && c.directory == "":
		return fault.Usage("--ca acme has no default CA: give --directory, with the URL from your CA's documentation")
	case c.kind == certstore.KindPKI && c.role == "" && !cmd.Flags().Changed("role"):
		return fault.Usage("--ca pki needs the mount's role: give --role")
	case c.kind == certstore.KindPKI && c.role == "":
		c.role, a.settings.Role = a.settings.Role, ""
	}
	if c.eabFile != "" {
		text, err := textfile.Read(c.eabFile, 64<<10)
		if err != nil {
			return err
		}
		if c.signup.EAB, err = acmeclient.ParseEAB(text); err != nil {
			return fault.Usage("%s: %w", c.eabFile, err)
		}
	}
	return c.signup.Check()
}

// checkOutside is the Check of a CA other than the engine.
func (a *app) checkOutside(ctx context.Context, store *certstore.Store, spec certificateSpec) (none certify.Order, err error) {
	tenant, fullName, err := a.namer(ctx)
	if err != nil {
		return none, err
	}
	if spec.ca.kind == certstore.KindPKI {
		client, err := a.host()
		if err != nil {
			return none, err
		}
		authority := certify.AuthorityOf(a.settings, tenant)
		authority.Kind, authority.Mount, authority.Role = certstore.KindPKI, spec.ca.mount, spec.ca.role
		return certify.NewPKI(client, authority, a.settings.Timeout).Check(ctx, spec.Spec, fullName, certstore.ACME{})
	}
	way, err := a.acmeWay(ctx, tenant, spec.ca.trust)
	if err != nil {
		return none, err
	}
	authority := certstore.Authority{Kind: certstore.KindACME, Address: spec.ca.directory, Tenant: tenant}
	ca, err := a.acmeCA(store, authority, way, spec.ca.signup, func() (*app, error) { return a, nil })
	if err != nil {
		return none, err
	}
	return ca.Check(ctx, spec.Spec, fullName, way)
}

// namer returns what makes full names of labels. With a key file it asks no server, and knows no tenant.
func (a *app) namer(ctx context.Context) (tenantName string, fullName func(string) (string, error), err error) {
	if a.settings.KeyFile != "" {
		return "", a.nameByZones, nil
	}
	c, err := a.engine(ctx)
	if err != nil {
		return "", nil, err
	}
	tenant, err := c.Tenant(ctx)
	return tenant.Name, func(text string) (string, error) { return certify.FullName(tenant, text) }, err
}

func (a *app) nameByZones(text string) (string, error) {
	if text = strings.TrimSpace(text); text != "@" {
		if err := certify.CheckHostName(text); err != nil {
			return "", err
		}
	}
	name, err := (&records.Publisher{Zones: a.settings.Zones, Discover: true}).Name(text)
	return strings.TrimSuffix(name, "."), err
}

// acmeWay is what a renewal must know of this run's settings, to answer challenges as this run does.
func (a *app) acmeWay(ctx context.Context, tenant, trust string) (way certstore.ACME, err error) {
	s, options := a.settings, waitOptionsOf(ctx)
	if _, err := (waitOptions{addresses: options.addresses}).addressesFor(dnsAccess{}); err != nil {
		return way, err
	}
	way = certstore.ACME{
		Server: s.Server, Zones: append([]string(nil), s.Zones...), Addresses: append([]string(nil), options.addresses...),
		WaitSeconds: int64((options.patience + time.Second - 1) / time.Second),
	}
	if way.Trust, err = lastingPath("--directory-ca", trust); err != nil {
		return way, err
	}
	if s.KeyFile == "" {
		way.Engine, way.Key, way.Role = certify.AuthorityOf(s, tenant), s.Key, s.Role
		return way, nil
	}
	if way.KeyFile, err = lastingPath("--key-file", s.KeyFile); err == nil {
		_, err = a.dnsAccess(ctx)
	}
	return way, err
}

// lastingPath is a path that a later run can read from anywhere.
func lastingPath(flag, path string) (string, error) {
	switch dir := filepath.Dir(path); {
	case path == "":
		return "", nil
	case path == "-" || path == "/dev/stdin" || dir == "/dev/fd" || dir == "/proc/self/fd":
		return "", fault.Usage("%s: each renewal reads this again, so give a file that stays", flag)
	}
	return filepath.Abs(path)
}
