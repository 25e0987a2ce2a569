package provision

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/openbao"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	tidyEvery = time.Hour
	// maxOldPages is how many pages in a row may be older than another server's, before that counts as a fault.
	maxOldPages = 5
	// maxOwnersLogged bounds the tenants that a warning names.
	maxOwnersLogged = 10
)

// sink implements poller.Sink for one pool. Only the pool's follower calls it.
type sink struct {
	pool *pool

	asked    feed.Query // the last one
	repeated bool       // whether this poll has already asked again for the position's sake
	oldPages int
	tidiedAt time.Time
	health   *feed.Health
	healthAt time.Time
	sizes    sizeReport

	// These are what has been logged, so that a lasting fault is logged once.
	failures []openbao.Cause // since the last good poll
	noPool   bool
	warned   troubles
}

func (s *sink) Query() feed.Query {
	_ = s.pool.Committer.Identify() // The store has logged its fault, and the next poll tries again.
	s.asked = s.pool.query()
	s.asked.Health = s.recentHealth()
	s.asked.Sizes = s.sizes.next(s.asked.HeldBack != "")
	return s.asked
}

func (s *sink) Apply(page *feed.Page) (more bool, err error) {
	p := s.pool
	if err := s.checkDomain(page); err != nil {
		return false, err
	}
	s.logNotices(page)
	s.sizes.answered(page.SizesMemory)
	p.mu.Lock()
	p.known.State.Stamp = page.Stamp
	p.mu.Unlock()
	// The store is judged before anything of the page is served, or else a new store would answer from empty zones.
	p.judge(page.Mark)
	// A start renews ended signatures once the first poll is over, and so needs the keys by then. If they cannot be taken, the
	// page goes on all the same, since it may revoke a TSIG key.
	keysErr := p.takeSigningKeys(page)
	p.endFirstPoll()

	err = cmp.Or(p.apply(page), keysErr)
	if errors.Is(err, errOldPage) {
		s.oldPages++
		if s.oldPages <= maxOldPages {
			return true, nil // The page was overtaken on its way.
		}
	} else {
		s.oldPages = 0
	}
	next := p.query()
	if page.More && !page.Backlog || next.Version == "" || next.Status != s.asked.Status {
		return true, err
	}
	return s.repeatPosition(next) || err == nil && s.sizes.askAgain(), err
}

// checkDomain refuses the feed of another site, which would take over the zones' name servers and the reverse zones.
func (s *sink) checkDomain(page *feed.Page) error {
	domains := s.pool.Committer.Zones.Domains()
	if page.Domain == dnsname.Root || len(domains) == 0 || slices.Contains(domains, page.Domain) {
		return nil
	}
	// The engine that listed these zones may delete them all and then change its domain, between two polls.
	if page.Reset == "" && len(s.pool.troubles().orphanZones) < s.pool.zones.Index().Len() {
		return nil
	}
	return fmt.Errorf("it is the feed of the domain %s, and this server holds the zones of %s: correct openbao and mount in the "+
		"Corefile, or domain in the engine's config; to serve the other site, start with an empty data_dir", page.Domain,
		join(domains, ","))
}

func (s *sink) logNotices(page *feed.Page) {
	log, name := s.pool.Log, s.pool.name
	if page.Pool == nil && !s.noPool {
		log.Warningf("pool %[1]s: OpenBao has no such pool: write pools/%[1]s, or correct pools in the Corefile", name)
	}
	s.noPool = page.Pool == nil
	if page.Reset == feed.UnknownHistory {
		log.Warningf("pool %s: OpenBao does not know the feed version that this server holds, so it was rebuilt or "+
			"restored, or is another one; reading the whole feed again, and deleting nothing that it leaves out", name)
	}
	for _, fault := range page.Faults {
		log.Errorf("pool %s: %v: upgrade the DNS server, or write it anew in OpenBao", name, fault)
	}
}

// repeatPosition says whether to ask again only to give the engine the store's position, which it does at most once in a
// poll. The engine takes a position only from a server that has seen its mark. This one has not at the start, or after
// another on etcd has moved the mark. While commits go on, the next poll comes soon enough.
func (s *sink) repeatPosition(next feed.Query) bool {
	untold := next.Follows != "" && next.Follows != next.Position && next.Follows != s.asked.Follows
	commitsGoOn := s.asked.Follows != "" && next.Position != s.asked.Position
	if s.repeated || !untold || commitsGoOn {
		return false
	}
	s.repeated = true
	return true
}

func (s *sink) Polled(err error) {
	p := s.pool
	p.saveProgress()
	if now := p.Now(); now.Sub(s.tidiedAt) >= tidyEvery {
		p.tidy()
		s.tidiedAt = now
	}
	p.endFirstPoll()
	s.repeated, s.sizes.reads = false, 0

	if err != nil {
		if cause := openbao.CauseOf(err); !slices.Contains(s.failures, cause) {
			s.failures = append(s.failures, cause)
			p.Log.Warningf("pool %s: cannot follow the feed, so tenants and keys stay as they are: %v", p.name, err)
		}
		metrics.FeedPolls.WithLabelValues(p.name, "error").Inc()
		return
	}
	if s.failures != nil {
		s.failures = nil
		p.Log.Infof("pool %s: following the feed again", p.name)
	}
	p.mu.Lock()
	p.polledAt = p.Now()
	p.mu.Unlock()
	// Zones that a listing has not reached, or that another server has just made, would look like orphans.
	if !p.known.State.Listing && !p.behindFence() {
		s.warnOfTroubles()
	}
	metrics.FeedPolls.WithLabelValues(p.name, "ok").Inc()
}

// warnOfTroubles logs each kind that has grown.
func (s *sink) warnOfTroubles() {
	log, name := s.pool.Log, s.pool.name
	before, now := s.warned, s.pool.troubles()
	s.warned = now
	if len(now.orphanZones) > len(before.orphanZones) {
		owners := sortedTexts(now.orphanOwners)
		if len(owners) > maxOwnersLogged {
			owners = append(owners[:maxOwnersLogged], "and others")
		}
		log.Warningf("pool %s: %d orphan zones, which the feed does not list, are still served for %s: "+
			"declare each tenant again to adopt them, or delete it to drop them", name, len(now.orphanZones), strings.Join(owners, ", "))
	}
	if len(now.revivedKeys) > len(before.revivedKeys) {
		sample := feed.NewSample(now.revivedKeys)
		log.Warningf("pool %s: OpenBao lists %d keys with secrets that were revoked before it was restored, and those stay "+
			"refused (%s): rotate or delete each key, or import its secret anew", name, sample.Count, sample.Names)
	}
	if len(now.contestedZones) > len(before.contestedZones) {
		sample := feed.NewSample(now.contestedZones)
		log.Warningf("pool %s: OpenBao lists %d zones for an earlier holder, and they stay with the later one (%s): "+
			"tenantctl doctor has the mend", name, sample.Count, sample.Names)
	}
	if len(now.orphanPeers) > len(before.orphanPeers) {
		log.Warningf("pool %s: orphan peers, which the feed does not list, may still transfer it: %s: "+
			"declare each again, or delete it", name, join(now.orphanPeers, ", "))
	}
}

func (s *sink) Slow() {
	s.pool.Log.Warningf("pool %s: OpenBao takes over %s to answer, so new and revoked keys arrive late: "+
		"check its load, and the network", s.pool.name, poller.SlowAfter)
}
