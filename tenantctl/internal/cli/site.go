package cli

import "github.com/spf13/cobra"

func init() { register(newSiteCommand) }

var siteCommands []func(*app) *cobra.Command

// registerSite adds a command below `tenantctl site`. Each file calls it for its own.
func registerSite(command ...func(*app) *cobra.Command) {
	siteCommands = append(siteCommands, command...)
}

func newSiteCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "site", Short: "Set up, watch and upgrade the site (operator)"}
	for _, command := range siteCommands {
		cmd.AddCommand(command(a))
	}
	return cmd
}
