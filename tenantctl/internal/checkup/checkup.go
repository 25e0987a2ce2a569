// Package checkup checks each link between OpenBao and a resolver, and says how to mend those that are broken.
package checkup

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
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
	"reachable", "unsealed", "clock", "login", "mount", "plugin", "config", "pools", "tenant", "ca", "crl", "acme",
	"restored", "servers", "feed", "update", "dns-clock", "answers", "records", "dnssec", "chain", "delegation",
}

// Report is the outcome of all checks.
type Report struct {
	// Failed is how many of the findings have that state.
	Failed int `json:"failed"`
	// Checks has at least one finding for each check.
	Checks []Finding `json:"checks"`
}

// Err returns nil unless a check has failed.
func (r Report) Err() error {
	if r.Failed == 0 {
		return nil
	}
	return fault.Attention("%d of %d checks failed: mend the first, and run doctor again", r.Failed, len(r.Checks))
}

// checkup is the state of one run.
type checkup struct {
	session  *session.Session
	settings settings.Settings
	client   *api.Client
	findings []Finding
	// config is nil for a caller that is not the operator.
	config *api.Site
	hasCA  bool
	// suspended is the tenants that are left out of the pools, since they have no working key.
	suspended []api.Tenant
	// soaSources is the primary and contact in each SOA that the pools' own servers gave, by zone.
	soaSources map[string][]string
	sockets    sockets
}

// Run makes every check that the session's token allows. A check that fails is a finding and not an error: Run fails only
// if the settings give no client of OpenBao, or if ctx ends.
func Run(ctx context.Context, s *session.Session) (Report, error) {
	client, err := s.Client()
	if err != nil {
		return Report{}, err
	}
	c := &checkup{session: s, settings: s.Settings, client: client, soaSources: map[string][]string{}, sockets: sockets{}}
	defer c.sockets.close()
	c.checkAll(ctx)
	return newReport(c.findings), context.Cause(ctx)
}

func (c *checkup) checkAll(ctx context.Context) {
	// Nothing else can be checked once one of these has failed.
	for _, check := range []func(context.Context) bool{c.checkOpenBao, c.checkLogin, c.checkMount, c.checkPlugin, c.checkConfig} {
		canGoOn := check(ctx)
		if !canGoOn {
			return
		}
	}
	pools := c.checkPools(ctx)
	c.checkCA(ctx)
	c.checkClientCA(ctx)
	c.checkACME(ctx)
	for _, p := range pools {
		probe, followsFeed := c.checkPrimary(ctx, p)
		answering := c.checkAnswers(ctx, p, followsFeed)
		if followsFeed {
			c.checkRecords(ctx, p, probe, slices.Clone(answering))
		}
		c.checkDNSSEC(ctx, p, answering)
	}
	c.checkDelegation(ctx)
	// The servers' reports come last, because the checks above have made the servers poll.
	c.checkReports(ctx, pools)
}

// newReport puts the findings in the order of the path, and adds one for each check that was not reached.
func newReport(findings []Finding) Report {
	var report Report
	for _, check := range checks {
		found := slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Check != check })
		if len(found) == 0 {
			found = []Finding{{Check: check, State: Skipped, Detail: "it needs what a check above did not find"}}
		}
		report.Checks = append(report.Checks, found...)
	}
	for _, finding := range report.Checks {
		if finding.State == Failed {
			report.Failed++
		}
	}
	return report
}

func (c *checkup) note(check string, state State, mend, format string, args ...any) {
	c.findings = append(c.findings, Finding{check, state, fmt.Sprintf(format, args...), mend})
}

// pass returns true and fail returns false, so that a check on which others depend can end with either.
func (c *checkup) pass(check, format string, args ...any) bool {
	c.note(check, OK, "", format, args...)
	return true
}

func (c *checkup) fail(check, mend, format string, args ...any) bool {
	c.note(check, Failed, mend, format, args...)
	return false
}

// answerTimeout is how long one answer may take.
func (c *checkup) answerTimeout() time.Duration {
	return min(max(c.settings.Timeout, 2*time.Second), 10*time.Second)
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_.,:/=@+-]+$`)

// shellQuote makes text one word of a command that the user is told to run.
func shellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// quotedPath returns a path of the mount as a word of such a command.
func (c *checkup) quotedPath(below string) string { return shellQuote(c.client.Path(below)) }

// firstFew lists the first three names, and counts the rest.
func firstFew(names []string) string {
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
