package checkup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
)

// checkNotice runs after checkLeftovers, so that dismissing the notice is the last mend that the operator reads.
func (c *checkup) checkNotice(ctx context.Context) {
	notice, err := c.client.RestoreNotice(ctx)
	if api.CodeOf(err) == api.CodeNotFound {
		hasLeftovers := slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Check == "restored" })
		if !hasLeftovers {
			c.pass("restored", "there is no notice of a restore, and no DNS server reports anything left from one")
		}
		return
	}
	if err != nil {
		c.fail("restored", "give the token deploy/policies/operator.hcl, and try `bao read "+c.quotedPath("restored")+"`", "%v", err)
		return
	}

	dismiss := "`bao delete " + c.quotedPath("restored") + "`"
	if c.hasCA && !notice.CRLMerged {
		mend := fmt.Sprintf("run `bao write %s crl=@FILE` with the last CRL that each issuer published before the restore. "+
			"If nothing was revoked since the snapshot, dismiss the notice with %s", c.quotedPath("crl/merge"), dismiss)
		c.fail("restored", mend, "OpenBao was restored, and no CRL has been merged since: revoked certificates may be valid again")
	}
	// The times keep their fractions of a second, because the operator compares them with those of the audit log.
	noticedAt := notice.NoticedAt.Format(time.RFC3339Nano)
	span := "before " + noticedAt
	if !notice.RestoredTo.IsZero() {
		span = "between " + notice.RestoredTo.Format(time.RFC3339Nano) + " and " + noticedAt
	}
	mend := fmt.Sprintf("repeat the writes to %s that OpenBao's audit log shows in that time, and then run %s", c.settings.Mount, dismiss)
	c.note("restored", Warning, mend, "OpenBao was restored or rebuilt, as %s has shown, and lost what was written %s",
		notice.Server, span)
}

// leftovers is one kind of thing that a pool's servers report. Servers on one etcd report the same, so it has each once.
type leftovers struct {
	names []string
	// count is at least how many there are. A server names only the first few.
	count int
}

func (l *leftovers) add(names []string, count int) {
	for _, name := range names {
		l.names = append(l.names, strings.TrimSuffix(name, "."))
	}
	slices.Sort(l.names)
	l.names = slices.Compact(l.names)
	l.count = max(l.count, count, len(l.names))
}

// checkLeftovers names the keys and zones on which a pool's servers and a restored engine disagree.
func (c *checkup) checkLeftovers(p *pool, servers []api.Server) {
	var revived, contested, orphans leftovers
	keyPaths := map[string]string{}
	for _, s := range servers {
		revived.add(s.RevivedKeys, s.RevivedKeyCount)
		contested.add(s.ContestedZones, s.ContestedZoneCount)
		orphans.add(s.OrphanZones, s.OrphanZoneCount)
		maps.Copy(keyPaths, s.RevivedKeyPaths)
	}

	// Zones come first, because deleting an earlier holder also deletes its keys.
	for _, zone := range contested.names {
		c.fail("restored", c.contestedMend(p, zone),
			"pool %s: the engine lists an earlier holder of %s, and the DNS server keeps its records for the later one",
			p.Name, zone)
	}
	c.noteUnnamed(p, contested, "contested zones")
	for _, key := range revived.names {
		c.fail("restored", c.revivedMend(keyPaths[key+"."]),
			"pool %s: a restore brought back a revoked secret of the key %s, which the DNS server refuses", p.Name, key)
	}
	c.noteUnnamed(p, revived, "revived keys")
	if orphans.count > 0 {
		mend := fmt.Sprintf("to keep one and its records, write its tenant again with the same index, networks and zones. "+
			"To drop it, run `bao delete %s`. A site zone is kept by writing the pool's site_zones again", c.quotedPath("tenants/TENANT"))
		c.note("restored", Warning, mend, "pool %s: the DNS server keeps zones that the engine does not list (%d), such as %s",
			p.Name, orphans.count, strings.Join(orphans.names, ", "))
	}
}

func (c *checkup) noteUnnamed(p *pool, l leftovers, kind string) {
	if l.count > len(l.names) {
		c.fail("restored", "mend those above, and run doctor again to see the next",
			"pool %s: there are further %s (%d)", p.Name, kind, l.count-len(l.names))
	}
}

// revivedMend takes the engine's path of a key or a peer, which is empty if the engine has it no more.
func (c *checkup) revivedMend(path string) string {
	if path == "" {
		return "it has been deleted from the engine: run doctor again once the DNS server has polled"
	}
	parts := strings.Split(path, "/")
	mend := fmt.Sprintf("run `bao write %s overlap=0` or `bao delete %s`. To trust that secret again, import it anew "+
		"with `bao write %[2]s secret=SECRET`", c.quotedPath(path+"/rotate"), c.quotedPath(path))
	if len(parts) == 3 && parts[2] == "creds" {
		mend = "it is from creds, and ends by itself: wait for that, or run `bao lease revoke LEASE_ID`"
	}
	if len(parts) > 1 && parts[0] == "tenants" {
		mend += fmt.Sprintf(". If the tenant itself had been deleted, run `bao delete %s` again", c.quotedPath("tenants/"+parts[1]))
	}
	return mend
}

func (c *checkup) contestedMend(p *pool, zone string) string {
	name, parent, _ := strings.Cut(zone, ".")
	if parent == c.config.Domain {
		return fmt.Sprintf("run `bao delete %s`, which leaves the later holder's records alone. Then adopt them with "+
			"`bao write %[1]s entity_ids=IDS`, giving the later holder's entities, index and networks", c.quotedPath("tenants/"+name))
	}
	holder := "TENANT"
	for _, tenant := range p.tenants {
		if slices.Contains(tenant.ReverseZones, zone) || slices.Contains(tenant.FurtherZones, zone) {
			holder = tenant.Name
		}
	}
	return fmt.Sprintf("take the zone, or its index or network, from the earlier holder at %s, which leaves the records alone. "+
		"Then give it to the later holder", c.quotedPath("tenants/"+holder))
}
