package authority

import (
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// commandPollWait is how long an operator's command waits for news from OpenBao.
const commandPollWait = 10 * time.Second

// Takeover is what became of a pool that was held back.
type Takeover struct {
	Pool string
	// StillHeld says why the pool is not served, and what to do.
	StillHeld string
}

// StartEmpty serves the pools that are held back from what the store has, be that nothing or an older copy.
func (a *Authority) StartEmpty(serialGap uint32) []Takeover {
	a.pollAll(commandPollWait)
	return a.takeOver(serialGap, func(*pool) (map[dnsname.Name]bool, string) { return nil, "" })
}

// RestoreAll is Restore for a whole backup. It then serves the pools that were held back, unless that would show
// zones as empty which the backup has records for.
func (a *Authority) RestoreAll(copies []Copy, o RestoreOptions) ([]Outcome, []Takeover) {
	outcomes := a.Restore(copies, o)
	if o.DryRun {
		return outcomes, nil
	}
	return outcomes, a.takeOver(o.SerialGap, func(p *pool) (map[dnsname.Name]bool, string) {
		return p.restoredZones(copies, outcomes)
	})
}

// restoredZones returns the pool's zones that have got their copies, or else why the restore is unfinished. It needs a.mu.
func (p *pool) restoredZones(copies []Copy, outcomes []Outcome) (restored map[dnsname.Name]bool, unfinished string) {
	restored, owners := map[dnsname.Name]bool{}, map[dnsname.Name]dnsname.Name{}
	for _, c := range copies {
		if c.Info.Pool == p.name {
			restored[c.Info.Name], owners[c.Info.Name] = true, c.Info.Tenant
		}
	}
	for _, o := range outcomes {
		if o.Pool != p.name || o.Refused == "" {
			continue
		}
		delete(restored, o.Zone)
		// A zone that has been deleted since the backup, or has another tenant, is no reason to wait.
		if h, ok := p.zones.Get(o.Zone); ok && h.info.Tenant == owners[o.Zone] {
			return nil, fmt.Sprintf("%s was not restored: mend that and restore again, or run start-empty to go on without its records", o.Zone)
		}
	}
	switch {
	case p.state.Listing || len(p.missingZones(false)) > 0:
		return nil, "the server has not read the whole feed: see in its log whether it follows it, and restore again"
	case len(restored) == 0 && (p.zones.Len() > 0 || len(owners) > 0):
		return nil, "none of its zones came from this backup: restore another, or run start-empty"
	}
	return restored, ""
}

// takeOver ends the holding back of each pool for which check, which is called under a.mu, gives no reason against it.
func (a *Authority) takeOver(serialGap uint32, check func(*pool) (restored map[dnsname.Name]bool, against string)) []Takeover {
	a.mu.Lock()
	pools := a.heldPools()
	takeovers := make([]Takeover, len(pools))
	for i, p := range pools {
		restored, against := check(p)
		if against == "" {
			if err := a.exclusively(func() error { return a.commitTakeover(p, restored, serialGap) }); err != nil {
				against = err.Error()
			}
		}
		takeovers[i] = Takeover{p.name, against}
	}
	a.publish()
	a.mu.Unlock()

	// The engine must hear of it before the command ends, and only it knows whether the other store has gone on.
	a.pollAll(commandPollWait)
	for i, p := range pools {
		if takeovers[i].StillHeld == "" && p.gap() != lineage.None {
			takeovers[i].StillHeld = "another server still takes changes for it: stop that one, and run this again"
		}
	}
	return takeovers
}

// commitTakeover also steps over the serials that secondaries may have from the other store, which a restore has done
// for the zones that it filled. It needs both locks.
func (a *Authority) commitTakeover(p *pool, restored map[dnsname.Name]bool, serialGap uint32) error {
	until := p.state.Heard
	if p.state.Mark.At.After(until) {
		until = p.state.Mark.At
	}
	b := batch{meta: lineage.Takeover(p.name, until)}
	origin := journal.Origin{Time: a.Now(), Cause: journal.Restore}
	raise := func(name dnsname.Name, h *held) bool {
		if z := h.data.Load(); !restored[name] {
			b.add(step{h, z.Edit().Finish().Past(z.Head().Serial() + serialGap)}, origin)
		}
		return true
	}
	p.zones.Scan(raise)
	if p.catalog != nil {
		raise(p.catalog.name, p.catalog)
	}
	if err := a.storeBatch(b.toStore()); err != nil {
		return err
	}
	a.show(&b)
	return nil
}
