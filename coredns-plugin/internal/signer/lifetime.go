package signer

import (
	"hash/crc32"
	"math"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

const (
	hour = 60 * 60
	day  = 24 * hour
	// maxCacheTime bounds a wait for caches. BIND keeps no record for longer by default, and Unbound none for over a day.
	maxCacheTime = 7 * day
	// maxExpire bounds the expire time that signatures outlast. One that ended 68 years from now would be read as having ended
	// already (RFC 4034 §3.1.5).
	maxExpire = 5 * 365 * day
)

// reserve is the seconds that a signature has left when it is renewed. A secondary may serve a copy for the SOA's expire time,
// and the day on top is for the renewal itself and for clocks that are wrong.
func reserve(z *zone.Zone) int64 { return expire(z) + day }

func expire(z *zone.Zone) int64 { return min(int64(z.Head().Timers().Expire), maxExpire) }

// signatureEnd is when a signature that is made now ends. It is due for renewal after between a half and the whole of the
// expire time. That depends on the zone's name, so that zones which were signed together are not all transferred together again.
func signatureEnd(z *zone.Zone, now time.Time) int64 {
	period := max(expire(z), day)
	spread := int64(crc32.ChecksumIEEE([]byte(z.Apex()))) * (period / 2) / math.MaxUint32
	return now.Unix() + reserve(z) + period/2 + spread
}

func renewalDue(z *zone.Zone, now time.Time) bool {
	s := z.Signing()
	return s.End-now.Unix() < reserve(z) || s.NegativeTTL != z.Head().Timers().NegativeTTL || clockWasAhead(s, now)
}

// clockWasAhead reports whether some signatures may not have begun yet. Servers that share a store may differ a little.
func clockWasAhead(s *zone.Signing, now time.Time) bool { return s.SignedAt > now.Unix()+hour/2 }

// Stale reports whether a zone must be renewed before it answers, since its signatures have ended or are about to.
func Stale(z *zone.Zone, now time.Time) bool { return z.Signed() && z.Signing().End-now.Unix() < day }

// waitFor holds a zone's next step back until caches have dropped what they got with a TTL. The SOA's retry time is added for
// a secondary that has missed the change.
func waitFor(s *zone.Signing, z *zone.Zone, ttl uint32, now time.Time) {
	s.WaitUntil = max(s.WaitUntil, now.Unix()+1+int64(min(ttl, maxCacheTime))+int64(z.Head().Timers().Retry))
}
