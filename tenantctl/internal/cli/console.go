package cli

import (
	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console"
)

func init() { register(newConsoleCommand) }

func newConsoleCommand(a *app) *cobra.Command {
	options := console.Options{Log: a.progress, Announce: func(url string) { _ = a.report(consoleAddress{url}) }}
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Serve the console, for a browser",
		Long: `Serves the console until it is interrupted.

By default it listens on loopback, acts with your own login, and prints a link
for you alone. A link works once, and then the console prints the next.

With --listen it is a shared service. It then ignores every token, AppRole and
key that it is given: people log in through OpenBao, and get their own rights.`,
		Example: `  tenantctl console
  tenantctl console --listen :8443 --tls-cert fullchain.pem --tls-key key.pem --login ldap,token`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range []string{"tls-cert", "tls-key", "url", "login", "oidc-role"} {
				if options.Listen == "" && cmd.Flags().Changed(name) {
					return fault.Usage("--%s is for a shared console: give --listen too", name)
				}
			}
			return console.Run(cmd.Context(), a.session.Settings.WithoutService(), options)
		},
	}
	flags := cmd.Flags()
	flags.Uint16Var(&options.Port, "port", 0, "`port` on loopback of your own console (default: a free one)")
	flags.StringVar(&options.Listen, "listen", "", "serve a shared console at this `address`, such as :8443")
	flags.StringVar(&options.TLSCert, "tls-cert", "", "PEM `file` with the certificate and its chain; read again when it changes")
	flags.StringVar(&options.TLSKey, "tls-key", "", "PEM `file` with the certificate's key")
	flags.StringVar(&options.URL, "url", "", "the `URL` that browsers use, behind a proxy (default: any name in the certificate)")
	flags.StringSliceVar(&options.Logins, "login", []string{"userpass", "ldap", "oidc", "token"},
		"ways to log in, each as `method[=path]`")
	flags.StringVar(&options.OIDCRole, "oidc-role", "", "`role` of the OIDC method (default: the method's default role)")
	cmd.MarkFlagsMutuallyExclusive("port", "listen")
	return cmd
}

type consoleAddress struct {
	URL string `json:"url"`
}

func (c consoleAddress) Text() string { return "Open " + c.URL }
