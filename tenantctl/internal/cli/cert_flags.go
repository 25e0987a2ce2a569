package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/acmeclient"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// certificateOptions are the flags that "cert request" and "host up" share.
type certificateOptions struct {
	spec    certificates.Spec
	eabFile string
}

// caFlags are the flags that only one kind of CA takes.
var caFlags = map[string][]string{
	certstore.KindACME: {"directory", "directory-ca", "agree-tos", "email", "eab-file"},
	certstore.KindPKI:  {"pki-mount", "pki-role"},
}

func (o *certificateOptions) addFlags(cmd *cobra.Command) {
	flags, spec, ca := cmd.Flags(), &o.spec, &o.spec.CA
	flags.StringSliceVar(&spec.Labels, "san", nil, "a further label, full `name` or address; repeat it, or use commas")
	flags.StringVar(&spec.Dir, "install", "", "the `directory` for the key and the certificate")
	flags.StringVar(&spec.Exec, "exec", "", "a shell `command` to run, in /, each time that the files change")
	flags.StringVar((*string)(&spec.KeyType), "key-type", "",
		"`ec` (P-256) or rsa (default: that of the key in the directory, or ec unless an ACME CA wants rsa)")
	flags.StringVar(&spec.Access.Owner, "owner", "", "the `user` who owns the files")
	flags.StringVar(&spec.Access.Group, "group", "", "a `group` that may read the key")
	flags.StringVar(&spec.Access.KeyMode, "key-mode", "", "the key's `mode` (default 0600, or 0640 with --group)")
	flags.BoolVar(&spec.Replace, "replace", false, "take over files that tenantctl did not write, and keep a copy")
	flags.StringVar(&ca.Kind, "ca", certstore.KindEngine, "the `kind` of CA: tenant-pki, acme (with --directory) or pki (with --role)")
	flags.StringVar(&ca.Directory, "directory", "", "acme: the `URL` of the CA's directory")
	flags.StringVar(&ca.Trust, "directory-ca", "", "acme: a PEM `file` to trust for that URL, in place of the system's roots")
	flags.BoolVar(&ca.Signup.Agreed, "agree-tos", false, "acme: agree to the CA's terms of service, for a new account")
	flags.StringVar(&ca.Signup.Email, "email", "", "acme: the account's `address`")
	flags.StringVar(&o.eabFile, "eab-file", "", "acme: a `file` with the id and key of an external account binding, for a new account")
	flags.StringVar(&ca.Mount, "pki-mount", "pki", "pki: the `path` of the built-in PKI mount")
	flags.StringVar(&ca.Role, "pki-role", "", "pki: the mount's `role`, where --role must name a workload's")

	keyTypes := []string{string(keypair.EC), string(keypair.RSA)}
	_ = cmd.MarkFlagDirname("install")
	_ = cmd.RegisterFlagCompletionFunc("key-type", cobra.FixedCompletions(keyTypes, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("ca", cobra.FixedCompletions(certstore.Kinds, cobra.ShellCompDirectiveNoFileComp))
}

func addUsageFlag(cmd *cobra.Command, usage *api.Usage, help string) {
	cmd.Flags().StringVar((*string)(usage), "usage", "", help)
	usages := []string{string(api.UsageServer), string(api.UsageClient)}
	_ = cmd.RegisterFlagCompletionFunc("usage", cobra.FixedCompletions(usages, cobra.ShellCompDirectiveNoFileComp))
}

// resolve checks that the flags name one CA, and reads their files. If --role names the role of a PKI mount, it is taken
// out of the settings, where it would name a workload's.
func (o *certificateOptions) resolve(cmd *cobra.Command, s *settings.Settings) (*certificates.Spec, error) {
	ca := &o.spec.CA
	if !slices.Contains(certstore.Kinds, ca.Kind) {
		return nil, fault.Usage("--ca: %q is not known: use one of %s", ca.Kind, strings.Join(certstore.Kinds, ", "))
	}
	for _, kind := range certstore.Kinds {
		if i := slices.IndexFunc(caFlags[kind], cmd.Flags().Changed); i >= 0 && kind != ca.Kind {
			return nil, fault.Usage("--%s is only for --ca %s", caFlags[kind][i], kind)
		}
	}
	switch {
	case ca.Kind == certstore.KindACME && ca.Directory == "":
		return nil, fault.Usage("--ca acme has no default CA: give --directory, with the URL from your CA's documentation")
	case ca.Kind == certstore.KindPKI && ca.Role == "" && !cmd.Flags().Changed("role"):
		return nil, fault.Usage("--ca pki needs the mount's role: give --role")
	case ca.Kind == certstore.KindPKI && ca.Role == "":
		ca.Role = s.Role
		s.Role = ""
	}
	if o.eabFile != "" {
		text, err := textfile.Read(o.eabFile, 64<<10)
		if err != nil {
			return nil, err
		}
		ca.Signup.EAB, err = acmeclient.ParseEAB(text)
		if err != nil {
			return nil, fault.Usage("%s: %w", o.eabFile, err)
		}
	}
	return &o.spec, ca.Signup.Check()
}
