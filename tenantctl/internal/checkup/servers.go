package checkup

import (
	"context"
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/api"
)

// maxSilence is far more than the 10 s between two polls, because a Corefile may set a longer refresh.
const maxSilence = 5 * time.Minute

func isSilent(s api.Server) bool { return time.Since(s.LastPoll) > maxSilence }

// checkReports judges what the DNS servers have told the engine.
func (c *checkup) checkReports(ctx context.Context, pools []*pool) {
	if c.config == nil {
		c.note("restored", Skipped, "", "only the operator can read it")
		c.note("servers", Skipped, "", "only the operator can read them")
		return
	}
	for _, p := range pools {
		polling := c.checkServers(ctx, p)
		c.checkLeftovers(p, polling)
	}
	c.checkNotice(ctx)
}

// checkServers returns the servers that still poll. What a silent one last said may no longer be so, and its entry
// lingers after its host has been replaced, so it never fails a check.
func (c *checkup) checkServers(ctx context.Context, p *pool) []api.Server {
	path := "pools/" + p.Name + "/servers"
	list, err := c.client.Pools().Servers(ctx, p.Name)
	switch {
	case api.CodeOf(err) == api.CodeNotFound:
		c.note("servers", Warning, "upgrade the engine", "pool %s: the engine is too old to list its servers", p.Name)
	case err != nil:
		c.fail("servers", "give the token deploy/policies/operator.hcl, and try `bao read "+c.quotedPath(path)+"`", "%v", err)
	case len(list.Servers) == 0:
		mend := "start or upgrade it. If it runs, " + c.feedMend(p)
		c.note("servers", Warning, mend, "pool %s: no DNS server has reported", p.Name)
	}

	var polling []api.Server
	for _, s := range list.Servers {
		if isSilent(s) {
			mend := "if it was retired, do nothing: it leaves the list after 30 days. If not, start it, or " + c.feedMend(p)
			c.note("servers", Warning, mend, "pool %s: %s has not polled since %s", p.Name, s.Name, utc(s.LastPoll))
			continue
		}
		polling = append(polling, s)
		if s.State == api.ServerHeldBack {
			c.fail("servers", heldBackMend(list), "pool %s: %s holds back and answers SERVFAIL, because %s",
				p.Name, s.Name, heldBackCause(s.Reason))
		} else {
			c.pass("servers", "pool %s: %s serves, and runs %s", p.Name, s.Name, shellQuote(s.Version))
		}
	}
	return polling
}

func heldBackCause(reason string) string {
	switch reason {
	case "new_store":
		return "its store is not the one that has the pool's records"
	case "behind":
		return "its store is an older copy, and lacks changes that were served"
	}
	return "of " + shellQuote(reason)
}

func heldBackMend(list api.Servers) string {
	const refill = "on that server, bring the records back from a backup with `coredns tenantzone restore DIRECTORY -all`, " +
		"or give up what is missing with `coredns tenantzone start-empty`"
	for _, s := range list.Servers {
		if s.Store == list.Mark.Store && s.State != api.ServerHeldBack && !isSilent(s) {
			return fmt.Sprintf("%s serves this pool, and two standalone servers cannot share one: stop one of them, "+
				"make it a secondary, or put both on etcd. A stopped server counts here for %.0f minutes more. "+
				"If %[1]s is gone for good, then %[3]s", s.Name, maxSilence.Minutes(), refill)
		}
	}
	return refill
}

func utc(t time.Time) string { return t.UTC().Format(time.RFC3339) }
