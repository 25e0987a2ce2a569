package authority

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/openbao"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
)

const (
	purgeEvery = time.Hour
	// maxOldPages is how many pages in a row may be older than another server's, before that counts as a fault.
	maxOldPages = 5
)

// sink takes one pool's feed. It remembers what it has logged, so that a lasting fault is told once.
type sink struct {
	*Authority
	pool *pool
	// checked is closed, unless it is nil, once the first poll has compared the store with the engine's mark or has failed.
	checked  chan struct{}
	asked    feed.Query // the last
	repeated bool       // whether this poll has asked again for the position's sake

	failures             []openbao.Cause // since the last good poll
	oldPages             int
	noPool               bool
	orphans, orphanPeers int
	revived, contested   feed.Sample
	purgedAt             time.Time
}

func (s *sink) Query() feed.Query {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.identify()
	s.asked = s.query(s.pool)
	return s.asked
}

func (s *sink) Apply(page *feed.Page) (more bool, err error) {
	if err := s.accept(page); err != nil {
		return false, err
	}
	err = s.apply(s.pool, page)
	if !errors.Is(err, errOldPage) {
		s.oldPages = 0
	} else if s.oldPages++; s.oldPages <= maxOldPages { // it was overtaken on its way
		return true, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.query(s.pool)
	return page.More || next.Version == "" || next.Status != s.asked.Status || s.mustRepeatPosition(next), err
}

// mustRepeatPosition is true at most once in a poll. The engine takes a position only from a server that has seen its
// mark, which this one has not at the start, or after another on etcd has moved it. While commits go on, the next poll
// comes soon enough.
func (s *sink) mustRepeatPosition(next feed.Query) bool {
	untold := next.Follows != "" && next.Follows != next.Position && next.Follows != s.asked.Follows
	if s.repeated || !untold || s.asked.Follows != "" && next.Position != s.asked.Position {
		return false
	}
	s.repeated = true
	return true
}

// accept acts on what a page says of the engine and the store, before anything of it is served.
func (s *sink) accept(page *feed.Page) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.pool
	if err := s.checkDomain(p, page); err != nil {
		return err
	}
	if page.Pool == nil && !s.noPool {
		s.Log.Warningf("pool %[1]s: OpenBao has no such pool: write pools/%[1]s, or correct pools in the Corefile", p.name)
	}
	s.noPool = page.Pool == nil
	if page.Reset == feed.UnknownHistory {
		s.Log.Warningf("pool %s: OpenBao does not know the feed version that this server holds, so it was rebuilt or "+
			"restored, or is another one; reading the whole feed again, and deleting nothing that it leaves out", p.name)
	}
	for _, fault := range page.Faults {
		s.Log.Errorf("pool %s: %v: upgrade the DNS server, or write it anew in OpenBao", p.name, fault)
	}
	p.state.Stamp = page.Stamp
	s.judge(p, page.Mark)
	s.noteChecked()
	return nil
}

// noteChecked needs a.mu.
func (s *sink) noteChecked() {
	s.pool.checked = true
	if s.checked != nil {
		close(s.checked)
		s.checked = nil
	}
}

func (s *sink) Polled(err error) {
	s.saveProgress(s.pool)
	if now := s.Now(); now.Sub(s.purgedAt) >= purgeEvery {
		s.tidy()
		s.purgedAt = now
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteChecked()
	s.repeated = false
	result := "ok"
	switch cause := openbao.CauseOf(err); {
	case err != nil:
		if result = "error"; !slices.Contains(s.failures, cause) {
			s.failures = append(s.failures, cause)
			s.Log.Warningf("pool %s: cannot follow the feed, so tenants and keys stay as they are: %v", s.pool.name, err)
		}
	case s.failures != nil:
		s.failures = nil
		s.Log.Infof("pool %s: following the feed again", s.pool.name)
	}
	if err == nil {
		s.pool.polledAt = s.Now()
		if !s.pool.lags() {
			s.warnOfOrphans()
			s.warnOfRestore()
		}
		s.warnOfOrphanPeers()
	}
	metrics.FeedPolls.WithLabelValues(s.pool.name, result).Inc()
}

// tidy drops the records of old deleted zones, and the revoked secrets of leases that have run out.
func (s *sink) tidy() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.purge(s.pool)
	if expired := s.pool.revoked.Expired(s.Now()); len(expired) > 0 {
		s.pool.revoked.Apply(expired)
		s.pool.unsaved.Add(feedcache.Pool{Revoked: expired})
	}
}

func (s *sink) warnOfRestore() {
	revived, contested := s.asked.RevivedKeys, s.asked.ContestedZones
	if revived.Count > s.revived.Count {
		s.Log.Warningf("pool %s: OpenBao lists %d keys with secrets that were revoked before it was restored, and those stay "+
			"refused (%s): rotate or delete each key, or import its secret anew", s.pool.name, revived.Count, revived.Names)
	}
	if contested.Count > s.contested.Count {
		s.Log.Warningf("pool %s: OpenBao lists %d zones for an earlier holder, and they stay with the later one (%s): "+
			"tenantctl doctor has the mend", s.pool.name, contested.Count, contested.Names)
	}
	s.revived, s.contested = revived, contested
}

func (s *sink) Slow() {
	s.Log.Warningf("pool %s: OpenBao takes over %s to answer, so new and revoked keys arrive late: "+
		"check its load, and the network", s.pool.name, poller.SlowAfter)
}

func (s *sink) warnOfOrphans() {
	grown := s.pool.orphans > s.orphans
	if s.orphans = s.pool.orphans; !grown {
		return
	}
	var owners []string
	for _, t := range s.pool.tenants {
		if t.orphans > 0 {
			owners = append(owners, t.id.String())
		}
	}
	slices.Sort(owners)
	if len(owners) > 10 {
		owners = append(owners[:10], "and others")
	}
	s.Log.Warningf("pool %s: %d orphan zones, which the feed does not list, are still served for %s: "+
		"declare each tenant again to adopt them, or delete it to drop them", s.pool.name, s.orphans, strings.Join(owners, ", "))
}

func (s *sink) warnOfOrphanPeers() {
	names := s.pool.orphanPeers()
	if len(names) > s.orphanPeers {
		s.Log.Warningf("pool %s: orphan peers, which the feed does not list, may still transfer it: %s: "+
			"declare each again, or delete it", s.pool.name, strings.Join(names, ", "))
	}
	s.orphanPeers = len(names)
}
