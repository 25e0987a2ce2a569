// Package checkup checks each link between OpenBao and a resolver, and says how to mend those that are broken.
package checkup

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// State is how a check came out.
type State string

// The states. Only Failed needs a person now.
const (
	OK      State = "ok"
	Warning State = "warning"
	Failed  State = "failed"
	Skipped State = "skipped"
)

// Finding is the outcome of one check, for one server or pool where there are several.
type Finding struct {
	Check  string `json:"check"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
	Mend   string `json:"mend,omitempty"`
}

// checks is in the order of the path, so that the first failure is the one to mend first.
var checks = []string{
	"reachable", "unsealed", "clock", "login", "mount", "config", "pools", "tenant", "ca", "crl", "acme",
	"restored", "servers", "feed", "update", "dns-clock", "answers", "delegation",
}

// Options says whom to check for.
type Options struct {
	settings.Settings
	// Resolver is host[:port], or empty for the system's.
	Resolver string
	Progress func(format string, args ...any)
}

type checkup struct {
	Options
	client   *engine.Client
	findings []Finding
	// config is nil for a caller that is not the operator.
	config *config
	hasCA  bool
	// origins is the primary and contact in the SOA that the pools' own servers gave, by zone.
	origins map[string][]string
}

// Run returns at least one finding for each check. It fails only if ctx ends.
func Run(ctx context.Context, client *engine.Client, options Options) ([]Finding, error) {
	c := &checkup{Options: options, client: client, origins: map[string][]string{}}
	if c.checkHost(ctx) && c.checkLogin(ctx) && c.checkMount(ctx) && c.checkConfig(ctx) {
		pools := c.checkPools(ctx)
		c.checkCA(ctx)
		c.checkACME(ctx)
		for _, p := range pools {
			c.checkAnswers(ctx, p, c.checkPrimary(ctx, p))
		}
		c.checkDelegation(ctx)
		c.checkReports(ctx, pools) // Last, because the checks above have made the servers poll.
	}
	var ordered []Finding
	for _, check := range checks {
		found := slices.DeleteFunc(slices.Clone(c.findings), func(f Finding) bool { return f.Check != check })
		if len(found) == 0 {
			found = []Finding{{Check: check, State: Skipped, Detail: "it needs what a check above did not find"}}
		}
		ordered = append(ordered, found...)
	}
	return ordered, context.Cause(ctx)
}

func (c *checkup) note(check string, state State, mend, format string, args ...any) {
	c.findings = append(c.findings, Finding{check, state, fmt.Sprintf(format, args...), mend})
}

// pass returns true and fail false, for a check that others rest on.
func (c *checkup) pass(check, format string, args ...any) bool {
	c.note(check, OK, "", format, args...)
	return true
}

func (c *checkup) fail(check, mend, format string, args ...any) bool {
	c.note(check, Failed, mend, format, args...)
	return false
}

// patience is how long one answer may take.
func (c *checkup) patience() time.Duration { return min(max(c.Timeout, 2*time.Second), 10*time.Second) }

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_.,:/=@+-]+$`)

// word keeps text one word of a command that is offered as a mend.
func word(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func (c *checkup) path(below string) string { return word(c.client.Path(below)) }

// some names the first few.
func some(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// maxSkew is far less than TSIG's five minutes, since a new certificate is not yet valid for a client that lags.
const maxSkew = 30 * time.Second

// checkClock takes a time in whole seconds that a server read between asked and answered.
func (c *checkup) checkClock(check, server string, theirs, asked, answered time.Time) bool {
	const mend = "on the machine that is wrong, run `timedatectl set-ntp true`"
	if ahead := theirs.Sub(answered); ahead > maxSkew {
		return c.fail(check, mend, "the clock of %s is %s ahead of this machine's", server, ahead.Round(time.Second))
	}
	if behind := asked.Sub(theirs); behind > maxSkew {
		return c.fail(check, mend, "the clock of %s is %s behind this machine's", server, behind.Round(time.Second))
	}
	return c.pass(check, "the clock of %s is within %s of this machine's", server, maxSkew)
}
