package servers

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/signing"
)

const (
	// maxTags is how many key tags of each list are kept. A pool has two keys during a rollover.
	maxTags = 32
	// lately is how long a server's word on DNSSEC counts after its last poll.
	lately = 5 * time.Minute
)

func parseSigning(ready, inUse string, health *feed.Health) signing.Tags {
	return signing.Tags{Ready: parseTags(ready), InUse: parseTags(inUse), Surveyed: health != nil && health.Signing.Zones > 0}
}

func parseTags(list string) (tags []uint16) {
	for item := range strings.SplitSeq(list, ",") {
		tag, err := strconv.ParseUint(item, 10, 16)
		if err == nil && len(tags) < maxTags {
			tags = append(tags, uint16(tag))
		}
	}
	return tags
}

// noteOldServer looks for a server of the first release, which sends no report. It follows the oldest layout from version to
// version, which someone who only looks at the feed does not.
func (t *Tracker) noteOldServer(ctx context.Context, pool *poolState, page feedlog.Page, report Report) {
	if report.Server != "" || page.Format != feed.WholeTenants || page.Reset != "" || pool.Life != page.PoolLife {
		return
	}
	isNews := pool.OldServerPoll.IsZero()
	pool.OldServerPoll = t.now().UTC()
	if isNews {
		_ = t.savePool(ctx, page.Pool.Name, pool, pool.Mark) // The page must go out. Tidy tries again.
	}
}

// isLately reports whether a poll still counts. No server could poll before this run began, so silence counts from then.
func (s *state) isLately(poll, now time.Time) bool {
	return !poll.IsZero() && (now.Sub(poll) < lately || now.Sub(s.loadedAt) < lately)
}

// SigningReports returns what the servers of one life of a pool say of its DNSSEC keys. Silent servers are left out only if
// another one serves, since a pool's zones are not signed by its servers being stopped or cut off.
func (t *Tracker) SigningReports(ctx context.Context, name string, life uint64) (signing.Reports, error) {
	var reports signing.Reports
	err := t.locked(ctx, func(s *state) error {
		pool, now := s.pool(name, life), t.now()
		reports.OldServer = s.isLately(pool.OldServerPoll, now)
		reports.EverPolled = len(pool.Servers) > 0 || !pool.Mark.At.IsZero()
		served := slices.ContainsFunc(pool.Servers, func(server Server) bool {
			return server.HeldBack == "" && s.isLately(server.LastPoll, now)
		})
		for _, server := range pool.Servers {
			if served && !s.isLately(server.LastPoll, now) {
				continue
			}
			report := signing.Server{Name: server.Name, LastPoll: server.LastPoll, HeldBack: server.HeldBack != "", Tags: server.Signing}
			if server.Health != nil {
				report.Progress = server.Health.Signing
			}
			reports.Servers = append(reports.Servers, report)
		}
		return nil
	})
	return reports, err
}
