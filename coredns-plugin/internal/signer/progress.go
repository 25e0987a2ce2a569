package signer

import (
	"iter"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnskey"
)

// Progress is how far the zones of a pool have come.
type Progress struct {
	// Ready is the keys that a parent may name for any of the zones. InUse is those that any zone publishes.
	Ready, InUse feed.KeyTags
	feed.SigningProgress
}

// Survey looks at every zone of a pool. keys may be nil.
func Survey(zones iter.Seq[*zone.Zone], keys *Keys) (p Progress) {
	readyIn := map[uint16]int{}
	var earliestEnd, waitsUntil int64
	for z := range zones {
		if !dnskey.Signable(z.Apex()) {
			continue
		}
		p.Zones++
		s := z.Signing()
		if keys != nil && unsettled(z, keys) {
			p.Unsettled++
			if s != nil {
				waitsUntil = max(waitsUntil, s.WaitUntil)
			}
		}
		if s == nil {
			continue
		}
		for _, k := range s.Keys {
			readyIn[k.Tag] += 0
			// A zone that has moved in counts, or else a tenant could hold up a rollover with one after another.
			if (s.Secure || s.MovedIn) && k.ID <= s.Signer {
				readyIn[k.Tag]++
			}
		}
		if s.Visible && (earliestEnd == 0 || s.End < earliestEnd) {
			earliestEnd = s.End
		}
	}

	var ready, inUse []uint16
	for tag, count := range readyIn {
		inUse = append(inUse, tag)
		if count == p.Zones {
			ready = append(ready, tag)
		}
	}
	p.Ready, p.InUse = feed.NewKeyTags(ready), feed.NewKeyTags(inUse)
	p.EarliestEnd, p.WaitsUntil = timeOrZero(earliestEnd), timeOrZero(waitsUntil)
	return p
}

// unsettled leaves out a mere renewal.
func unsettled(z *zone.Zone, keys *Keys) bool {
	if s := z.Signing(); s != nil && (!s.Visible || s.Sweep != nil && s.Sweep.OldTTL != 0) {
		return true
	}
	return pendingAtOnce(z, keys) != None || pendingAfterWait(z, keys) != None
}

func timeOrZero(unix int64) time.Time {
	if unix == 0 {
		return time.Time{}
	}
	return time.Unix(unix, 0).UTC()
}
