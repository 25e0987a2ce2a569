package restore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Takeover is what became of a pool that was held back.
type Takeover struct {
	Pool string
	// StillHeld says why the pool is not served, and what to do.
	StillHeld string
}

// takeoverCheck returns the zones of a pool that have been restored, or else why the pool must stay held back.
type takeoverCheck func(*zoneset.Pool) (restored map[dnsname.Name]bool, err error)

// StartEmpty serves the pools that are held back from what the store has, be that nothing or an older copy.
func (r *Restorer) StartEmpty(serialGap uint32) []Takeover {
	r.Polls.PollToEnd(commandPollWait)
	return r.takeOver(serialGap, func(*zoneset.Pool) (map[dnsname.Name]bool, error) { return nil, nil })
}

// RestoreAll is Restore for a whole backup. It then serves the pools that were held back, unless that would show zones as
// empty which the backup has records for.
func (r *Restorer) RestoreAll(copies []Copy, o Options) ([]Outcome, []Takeover) {
	outcomes := r.Restore(copies, o)
	if o.DryRun {
		return outcomes, nil
	}
	return outcomes, r.takeOver(o.SerialGap, func(p *zoneset.Pool) (map[dnsname.Name]bool, error) {
		return r.restoredZones(p, copies, outcomes)
	})
}

func (r *Restorer) restoredZones(p *zoneset.Pool, copies []Copy, outcomes []Outcome) (map[dnsname.Name]bool, error) {
	restored, owners := map[dnsname.Name]bool{}, map[dnsname.Name]dnsname.Name{}
	for _, c := range copies {
		if c.Info.Pool == p.Name {
			restored[c.Info.Name] = true
			owners[c.Info.Name] = c.Info.Tenant
		}
	}
	for _, o := range outcomes {
		if o.Pool != p.Name || o.Refused == "" {
			continue
		}
		delete(restored, o.Zone)
		// A zone that has been deleted since the backup, or has another tenant, is no reason to wait.
		if z := p.Index().Zone(o.Zone); z != nil && z.Tenant.ID.Name == owners[o.Zone] {
			return nil, fmt.Errorf("%s was not restored: mend that and restore again, or run start-empty to go on without its records",
				o.Zone)
		}
	}
	if complete, _ := r.Provisioner.Progress(p.Name); !complete {
		return nil, errors.New("the server has not read the whole feed: see in its log whether it follows it, and restore again")
	}
	if len(restored) == 0 && (p.Index().Len() > 0 || len(owners) > 0) {
		return nil, errors.New("none of its zones came from this backup: restore another, or run start-empty")
	}
	return restored, nil
}

// takeOver ends the holding back of each pool that passes the check.
func (r *Restorer) takeOver(serialGap uint32, check takeoverCheck) (takeovers []Takeover) {
	for _, v := range r.Views.All() {
		if v.Gap == lineage.None {
			continue
		}
		err := r.Committer.Exclusively(func(commitBatch func(*commit.Batch) error) error {
			restored, err := check(v.Pool)
			if err != nil {
				return err
			}
			return commitBatch(r.takeoverBatch(v.Pool, restored, serialGap))
		})
		takeover := Takeover{Pool: v.Pool.Name}
		if err != nil {
			takeover.StillHeld = err.Error()
		}
		takeovers = append(takeovers, takeover)
	}

	// The engine must hear of it before the command ends, and only the engine knows whether the other store has gone on.
	r.Polls.Poll(commandPollWait)
	for i, t := range takeovers {
		if t.StillHeld == "" && r.Views.CheckPool(t.Pool) != nil {
			takeovers[i].StillHeld = "another server still takes changes for it: stop that one, and run this again"
		}
	}
	slices.SortFunc(takeovers, func(x, y Takeover) int { return cmp.Compare(x.Pool, y.Pool) })
	return takeovers
}

// takeoverBatch notes in the store that it replaces the other. It also steps over the serials that secondaries may have
// from the other store, which a restore has already done for the zones that it filled.
func (r *Restorer) takeoverBatch(p *zoneset.Pool, restored map[dnsname.Name]bool, serialGap uint32) *commit.Batch {
	var b commit.Batch
	_, asOf := r.Provisioner.Progress(p.Name)
	b.SetMeta(lineage.Takeover(p.Name, asOf))

	index := p.Index()
	zones := slices.Collect(index.Zones())
	if index.Catalog != nil {
		zones = append(zones, index.Catalog)
	}
	origin := journal.Origin{Time: r.Now(), Cause: journal.Restore}
	for _, z := range zones {
		if records := z.Records(); !restored[z.Name] {
			b.Add(commit.Edit{Zone: z, Result: records.Edit().Finish().Past(records.Head().Serial() + serialGap)}, origin)
		}
	}
	return &b
}
