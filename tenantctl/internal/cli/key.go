package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/keyexport"
)

func init() { register(newKeyCommand) }

func newKeyCommand(a *app) *cobra.Command {
	var tool, output, apiURL string
	var hosts []string
	export := &cobra.Command{
		Use:   "export --for TOOL",
		Short: "Print the tenant's key as another program's configuration",
		Long: `Prints configuration with the server, the key's name, its algorithm and its
secret. The key is the tenant's default one, that of --key, or that of --key-file.

proxmox, ddclient and lego-pdns use the DNS server's HTTP API. Ask your operator
for its URL, and give it with --api-url.`,
		Example: `  tenantctl key export --for nsupdate --output tdemo.key
  tenantctl key export --for certbot --key acme --output rfc2136.ini
  tenantctl key export --for proxmox --key pve --api-url https://ns1.example.net:8443
  tenantctl key export --for ddclient --host home --api-url https://ns1.example.net:8443
  tenantctl key export --for kea --key-file old.key --server 10.20.99.30 --zone lab.example.net`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output == "-" {
				output = ""
			}
			options := keyexport.Options{Tool: strings.ToLower(tool), File: output, APIURL: apiURL, Hosts: hosts}
			done, err := keyexport.Export(cmd.Context(), a.session, options)
			if err != nil {
				return err
			}
			result := exportedKey{Result: done}
			if done.File != "" {
				result.outcome = a.outcome(done.Written)
			}
			return a.report(result)
		},
	}
	a.writes(export)
	export.Flags().StringVar(&tool, "for", "", "the `tool`: "+strings.Join(keyexport.Tools, ", "))
	export.Flags().StringVarP(&output, "output", "o", "", "write to this `file`, with mode 0600, and print no secret")
	export.Flags().StringVar(&apiURL, "api-url", "", "the `URL` of the DNS server's HTTP API, for proxmox, ddclient and lego-pdns")
	export.Flags().StringSliceVar(&hosts, "host", nil, "a `name` for ddclient to update (default: the key's names that have no wildcard)")
	_ = export.RegisterFlagCompletionFunc("for", cobra.FixedCompletions(keyexport.Tools, cobra.ShellCompDirectiveNoFileComp))

	cmd := &cobra.Command{Use: "key", Short: "Hand the tenant's DNS key to other tools"}
	cmd.AddCommand(a.needsRFC2136(export))
	return cmd
}

type exportedKey struct {
	outcome
	keyexport.Result
}

func (k exportedKey) Text() string {
	if k.File == "" {
		return k.Config
	}
	return fmt.Sprintf("%s: key %s for %s\n%s", k.File, k.KeyName, k.For, k.summary())
}
