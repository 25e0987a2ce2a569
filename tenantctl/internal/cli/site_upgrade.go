package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/upgrade"
)

func init() { registerSite(newSiteUpgradeCommand) }

func newSiteUpgradeCommand(a *app) *cobra.Command {
	var options upgrade.Options
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Move the engine to a new binary, and bring the policies up to date",
		Long: `Puts the binary in OpenBao's plugin directory under a new name, has OpenBao
start it on an empty mount, and then moves the engine's mount to it. If the new
engine does not answer, it goes back to the old one. It overwrites no file.

A policy that you have edited stays as it is. If it lacks a change of this
release, the command prints that change and exits with 5.

It needs an administrator's token. See docs/guides/upgrade.md.`,
		Example: `  tenantctl site upgrade --dry-run
  tenantctl site upgrade
  tenantctl site upgrade --copied --addr https://bao1.mobile.example.net:8200`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := upgrade.Run(cmd.Context(), a.session, options)
			if err != nil {
				return err
			}
			return cmp.Or(a.report(upgradeResult{a.outcome(result.Changed()), result}), result.Err())
		},
	}
	a.writes(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Plugin, "plugin", "", "the engine's new binary, a `file` (default the one beside tenantctl)")
	flags.StringVar(&options.PluginDir, "plugin-dir", "", "OpenBao's plugin `directory` on this machine (default: ask OpenBao)")
	flags.BoolVar(&options.Copied, "copied", false, "you have put the binary on every node, under the name that --dry-run gives")
	flags.BoolVar(&options.Downgrade, "downgrade", false, "allow a lower version than the one that runs")
	flags.StringSliceVar(&options.ReplacePolicies, "replace-policy", nil,
		"write this `policy` although you have edited it, and print what it was")
	cmd.MarkFlagsMutuallyExclusive("copied", "plugin-dir")
	_ = cmd.MarkFlagDirname("plugin-dir")
	return cmd
}

type upgradeResult struct {
	outcome
	upgrade.Result
}

var policyRemarks = map[upgrade.PolicyState]string{
	upgrade.PolicyEdited: ", and kept",
	upgrade.PolicyBehind: ": it has your edits, and is kept. It lacks:",
	upgrade.PolicyAbsent: ": if you have it under another name, compare that with deploy/policies",
}

func (r upgradeResult) Text() string {
	var text strings.Builder
	if r.Engine.Changed {
		fmt.Fprintf(&text, "engine %s -> %s, in the file %s\n", r.Engine.From, r.Engine.To, r.Engine.To.Command)
	} else {
		fmt.Fprintf(&text, "engine %s is current\n", r.Engine.To)
	}
	for _, note := range r.Engine.Notes {
		fmt.Fprintf(&text, "    %s\n", note)
	}
	for _, policy := range r.Policies {
		verb := "is"
		if r.DryRun && policy.IsToWrite() {
			verb = "would be"
		}
		fmt.Fprintf(&text, "policy %s %s %s%s\n", policy.Name, verb, policy.State, policyRemarks[policy.State])
		if policy.Lacks != "" {
			fmt.Fprintf(&text, "\n%s\n\n", policy.Lacks)
		}
	}
	return text.String() + r.summary()
}
