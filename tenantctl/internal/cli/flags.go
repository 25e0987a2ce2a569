package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// writes gives a command --dry-run.
func (a *app) writes(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&a.session.DryRun, "dry-run", "n", false, "say what would change, and change nothing")
}

// needsRFC2136 makes a command that has its RunE refuse a service, since it asks for what only a DNS server has.
func (a *app) needsRFC2136(cmd *cobra.Command) *cobra.Command {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.session.Settings.RequireRFC2136(cmd.CommandPath()); err != nil {
			return err
		}
		return run(cmd, args)
	}
	return cmd
}

// waits gives a command --wait, and the flags that go with it.
func (a *app) waits(cmd *cobra.Command) {
	options := a.waitFlags(cmd)
	cmd.Flags().BoolVar(&options.Enabled, "wait", false, "return only when each of the zone's name servers has the change")
}

// waitFlags gives a command the flags that say which name servers to wait for, and how long.
func (a *app) waitFlags(cmd *cobra.Command) *session.WaitOptions {
	options := addWaitFlags(cmd, time.Minute)
	cmd.PersistentPreRun = func(*cobra.Command, []string) { a.session.Wait = *options }
	return options
}

func addWaitFlags(cmd *cobra.Command, timeout time.Duration) *session.WaitOptions {
	var options session.WaitOptions
	cmd.Flags().DurationVar(&options.Timeout, "wait-timeout", timeout, "how long a name server may take to catch up")
	cmd.Flags().StringSliceVar(&options.Addresses, "addresses", nil,
		"name servers to ask, as `ip[:port]`, in place of the pool's or the provider's")
	return &options
}

// recordTTL is the value of --ttl.
type recordTTL uint32

func addTTLFlag(cmd *cobra.Command) *recordTTL {
	ttl := recordTTL(records.KeepTTL)
	usage := fmt.Sprintf("TTL of the whole set, in seconds or like 5m (default: the one it has, or %d)", records.DefaultTTL)
	cmd.Flags().Var(&ttl, "ttl", usage)
	return &ttl
}

func (*recordTTL) Type() string { return "ttl" }

func (t *recordTTL) String() string {
	if *t == records.KeepTTL {
		return ""
	}
	return strconv.FormatUint(uint64(*t), 10)
}

func (t *recordTTL) Set(text string) error {
	if strings.Trim(text, "0123456789") == "" {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d%time.Second != 0 || d > math.MaxInt32*time.Second {
		return fmt.Errorf("a TTL is 0 to %d whole seconds, written like 300, 5m or 24h", math.MaxInt32)
	}
	*t = recordTTL(d / time.Second)
	return nil
}
