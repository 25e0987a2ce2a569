package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keyexport"
	"github.com/tenantzone/tenantzone/tenantctl/internal/privatefile"
)

func init() { register(newKeyCommand) }

func newKeyCommand(a *app) *cobra.Command {
	var tool, output string
	export := &cobra.Command{
		Use:   "export --for TOOL",
		Short: "Print the tenant's key as another program's configuration",
		Long: `Prints configuration with the server, the key's name, its algorithm and its
secret. The key is the tenant's default one, that of --key, or that of --key-file.`,
		Example: `  tenantctl key export --for nsupdate --output tdemo.key
  tenantctl key export --for certbot --key acme --output rfc2136.ini
  tenantctl key export --for kea --key-file old.key --server 10.20.99.30 --zone lab.example.net`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.exportKey(cmd.Context(), strings.ToLower(tool), output)
		},
	}
	a.writes(export)
	export.Flags().StringVar(&tool, "for", "", "the `tool`: "+strings.Join(keyexport.Tools, ", "))
	export.Flags().StringVarP(&output, "output", "o", "", "write to this `file`, with mode 0600, and print no secret")
	_ = export.RegisterFlagCompletionFunc("for", cobra.FixedCompletions(keyexport.Tools, cobra.ShellCompDirectiveNoFileComp))

	cmd := &cobra.Command{Use: "key", Short: "Hand the tenant's DNS key to other tools"}
	cmd.AddCommand(export)
	return cmd
}

type exportedKey struct {
	outcome
	For       string   `json:"for"`
	KeyName   string   `json:"key_name"`
	Algorithm string   `json:"algorithm"`
	Server    string   `json:"server"`
	Zones     []string `json:"zones"`
	// Config is left out where it goes to File.
	Config string `json:"config,omitempty"`
	File   string `json:"file,omitempty"`
}

func (k exportedKey) Text() string {
	if k.File == "" {
		return k.Config
	}
	return fmt.Sprintf("%s: key %s for %s\n%s", k.File, k.KeyName, k.For, k.summary())
}

func (a *app) exportKey(ctx context.Context, tool, output string) error {
	if !slices.Contains(keyexport.Tools, tool) {
		return fault.Usage("--for must be one of %s", strings.Join(keyexport.Tools, ", "))
	}
	if err := a.requireLastingKey(ctx); err != nil {
		return err
	}
	access, err := a.dnsAccess(ctx)
	if err != nil {
		return err
	}
	exported := keyexport.Access{Key: access.Key, Server: access.Server, Zones: access.Zones}
	if key := access.Issued; key != nil {
		exported.Types = key.Types
		if tool == "external-dns" && !key.Transfer {
			return fault.Usage("external-dns changes and deletes only what it reads by transfer, which this key may not do: "+
				"run `bao write %s transfer=true`, or name another key with --key", a.client.Self("keys/"+a.settings.Key))
		}
	}
	config, err := keyexport.Render(tool, exported)
	if err != nil {
		return fault.Usage("%w", err)
	}
	result := exportedKey{For: tool, KeyName: access.Key.Name, Algorithm: access.Key.Algorithm, Server: access.Server, Zones: append([]string{}, access.Zones...)}
	if output == "" || output == "-" {
		result.Config = config
		return a.report(result)
	}
	changed, err := a.saveExport(output, config)
	if err != nil {
		return fault.Usage("--output: %w", err)
	}
	result.outcome, result.File = a.outcome(changed), output
	return a.report(result)
}

// requireLastingKey refuses a workload, whose key would end with this run.
func (a *app) requireLastingKey(ctx context.Context) error {
	if a.settings.KeyFile != "" {
		return nil
	}
	client, err := a.engine(ctx)
	if err != nil {
		return err
	}
	tenant, err := client.Tenant(ctx)
	if err == nil && len(tenant.Roles) > 0 {
		return fault.Refused("a role has no long-lived key to export: use `tenantctl dns`, take a leased key with `bao write %s`, or ask an administrator of %s for a scoped key",
			client.Self("creds"), tenant.Name)
	}
	return err
}

func (a *app) saveExport(path, config string) (changed bool, err error) {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		return false, fmt.Errorf("%s is not a plain file: name one, or leave the flag out to print", path)
	case info.Mode().Perm() == privatefile.Mode && info.Size() == int64(len(config)):
		if saved, err := os.ReadFile(path); err != nil || string(saved) == config {
			return false, err
		}
	}
	if a.dryRun {
		return true, nil
	}
	return true, privatefile.Write(path, config)
}
