// Package cli is the command line. It turns flags into the options of the other packages, and prints their results.
package cli

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

const about = `tenantctl publishes a tenant's DNS names and installs its certificates.

It needs BAO_ADDR, and BAO_TOKEN or an AppRole (BAO_ROLE_ID and BAO_SECRET_ID).
Flags win over the environment, and that over the settings file. Every command
can be repeated, and says whether it changed anything.

Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 refused by a server,
4 a server is away, 5 something needs a person.`

var commands []func(*app) *cobra.Command

// register adds a top-level command. Each file calls it for its own.
func register(command ...func(*app) *cobra.Command) { commands = append(commands, command...) }

// Run carries out a command line, and returns the exit code.
func Run(ctx context.Context, version string, args []string, stdout, stderr io.Writer) int {
	a := newApp(stdout, stderr)
	defer a.session.Close()
	root := newRoot(a, version)
	args = dhcpArgs(args)
	root.SetArgs(append([]string{}, args...))

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started && fault.Is(err, fault.KindOther) {
		err = fault.Usage("%s (see %s --help)", strings.TrimSpace(err.Error()), cmd.CommandPath())
		// The flags may not have been read to their end.
		a.json = a.json || slices.Contains(args, "--json")
	}
	if err != nil {
		a.fail(err)
	}
	return int(fault.KindOf(err))
}

func newRoot(a *app, version string) *cobra.Command {
	root := &cobra.Command{
		Use: "tenantctl", Short: "Names and certificates for a tenant", Long: about, Version: version,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("{{.Version}}\n")
	settings.AddFlags(root.PersistentFlags())
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	a.prepare(root)
	return root
}

// prepare makes all commands behave alike. A command that does work first loads the settings, once its command line has
// been accepted. A command that only groups others fails on a word that it does not know.
func (a *app) prepare(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		a.prepare(child)
	}
	run := cmd.RunE
	if run == nil {
		cmd.SuggestionsMinimumDistance = 2
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, runGroup
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.started = true
		loaded, err := settings.Load(cmd.Root().PersistentFlags())
		if err != nil {
			return err
		}
		a.session.Settings = loaded
		return run(cmd, args)
	}
}

func runGroup(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	if like := cmd.SuggestionsFor(args[0]); len(like) > 0 {
		return fault.Usage("unknown command %q: did you mean %s?", args[0], strings.Join(like, " or "))
	}
	return fault.Usage("unknown command %q (see %s --help)", args[0], cmd.CommandPath())
}
