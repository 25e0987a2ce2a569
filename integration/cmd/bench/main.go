// Bench is the program behind `make bench`. It measures Tenantzone beside its peers, on loopback, and prints one table.
// A missed target is reported, and a wrong answer fails the run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/neighbourbench"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/bench/tenantbench"
	"github.com/tenantzone/tenantzone/integration/internal/host"
)

// settings is what every part is given.
type settings struct {
	report *report.Report
	// host is the path of OpenBao or Vault.
	host string
	// dir is an empty folder for the group's files, which is removed afterwards.
	dir string
	// profile is where to save CPU profiles, or empty.
	profile string
	runs    int
	quick   bool
	servers []string
	// loads and loadTime are for the part neighbours.
	loads    []string
	loadTime time.Duration
	// tenants is for the part of that name.
	tenants int
}

// group is parts that share their setting up. run is given those that were asked for, at least one.
type group struct {
	parts []string
	run   func(ctx context.Context, s settings, parts []string) error
}

var groups = []group{
	{[]string{"queries", "updates", "latency", "streams", "plugins"}, compareDNS},
	{[]string{"scale"}, scaleDNS},
	{[]string{"memory"}, weighDNS},
	{[]string{"dnssec"}, compareSignedDNS},
	{[]string{"dnssec-enable"}, enableDNSSEC},
	engineGroup,
	etcdGroup,
	neighboursGroup,
	consoleGroup,
	tenantsGroup, // It is last, since a failure ends the run, and this part has the most that can fail.
}

func main() {
	// The signals stay caught while the servers stop, so that a second Ctrl-C does not cut that short.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	interrupted := ctx.Err() != nil
	stop()

	switch {
	case err == nil, errors.Is(err, flag.ErrHelp):
	case interrupted:
		fmt.Fprintln(os.Stderr, "Interrupted.")
		os.Exit(130)
	default:
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	var parts []string
	for _, g := range groups {
		parts = append(parts, g.parts...)
	}
	s := settings{report: report.New(stderr), servers: []string{"ours", "bind", "knot", "powerdns"}, loads: neighbourbench.LoadNames()}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	choose(flags, "only", "the parts to run", &parts)
	choose(flags, "servers", "the DNS servers to measure", &s.servers)
	choose(flags, "loads", "the loud tenant's loads in the part neighbours", &s.loads)
	flags.DurationVar(&s.loadTime, "load-time", 8*time.Second, "how long the quiet tenant is timed under each of those loads")
	flags.IntVar(&s.tenants, "tenants", 100_000, "how many tenants the large site has in the part tenants")
	flags.IntVar(&s.runs, "runs", 5, "how many runs a median is taken of")
	flags.BoolVar(&s.quick, "quick", false, "use tiny sizes, to see that it works; the figures mean nothing")
	flags.StringVar(&s.profile, "profile", "", "a `folder` for CPU profiles of our DNS server, which slow it a little")
	parent := flags.String("dir", "/var/tmp", "a `folder` on the disk to measure")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: name parts with -only", flags.Arg(0))
	}
	if s.runs < 1 || s.runs > 100 {
		return fmt.Errorf("-runs is %d: give 1 to 100", s.runs)
	}
	if s.loadTime <= 0 || s.loadTime > 10*time.Minute {
		return fmt.Errorf("-load-time is %s: give more than 0, and at most 10m", s.loadTime)
	}
	if s.tenants <= tenantbench.Small || s.tenants > 1_000_000 {
		return fmt.Errorf("-tenants is %d: give more than %d, and at most 1000000", s.tenants, tenantbench.Small)
	}
	found, err := host.Find(ctx, stderr)
	if err != nil {
		return err
	}
	s.host = found.Path
	s.report.Progress("the host is %s", found)

	// What was measured before a failure is still worth having.
	defer func() { fmt.Fprint(stdout, s.report.Markdown()) }()
	for _, g := range groups {
		asked := slices.DeleteFunc(slices.Clone(g.parts), func(part string) bool { return !slices.Contains(parts, part) })
		if len(asked) > 0 {
			if err := g.runUnder(ctx, *parent, s, asked); err != nil {
				return err
			}
		}
	}
	s.report.Progress("done")
	return nil
}

func (g group) runUnder(ctx context.Context, parent string, s settings, parts []string) error {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp(parent, "bench-"); err != nil {
		return fmt.Errorf("%w: give -dir a folder that you can write to", err)
	}
	defer os.RemoveAll(s.dir)
	return g.run(ctx, s, parts)
}

// choose defines a flag that narrows a list to some of its members, which keep their order.
func choose(flags *flag.FlagSet, name, usage string, list *[]string) {
	all := *list
	flags.Func(name, usage+", a `list` with commas (default "+strings.Join(all, ",")+")", func(text string) error {
		asked := strings.Split(strings.ToLower(strings.ReplaceAll(text, " ", "")), ",")
		for _, one := range asked {
			if !slices.Contains(all, one) {
				return fmt.Errorf("there is no %q: choose from %s", one, strings.Join(all, ", "))
			}
		}
		*list = slices.DeleteFunc(slices.Clone(all), func(one string) bool { return !slices.Contains(asked, one) })
		return nil
	})
}
