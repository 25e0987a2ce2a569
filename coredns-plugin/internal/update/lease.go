package update

import (
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// expireBatch bounds the names in one change, so that a mass expiry is a run of ordinary changes.
const expireBatch = 1000

// Lease is how long the records that an update adds stay unless they are added again, in seconds (RFC 9664). Keys is
// for KEY records. 0 is for ever.
type Lease struct{ Records, Keys uint32 }

// Asked reads the Update Lease option. The short form has one time for both, and the shortest lease is a second.
func Asked(option *dns.EDNS0_UL) Lease {
	l := Lease{max(option.Lease, 1), option.KeyLease}
	if l.Keys == 0 {
		l.Keys = l.Records
	}
	return l
}

// AtMost shortens the lease to limit, unless that is 0.
func (l Lease) AtMost(limit uint32) Lease {
	shorten := func(seconds uint32) uint32 {
		if limit != 0 && (seconds == 0 || seconds > limit) {
			return limit
		}
		return seconds
	}
	return Lease{shorten(l.Records), shorten(l.Keys)}
}

// end is the Unix second at which a record that is added now expires, or 0. It rounds up, so none goes early.
func (l Lease) end(rrtype uint16, now time.Time) int64 {
	seconds := l.Records
	if rrtype == dns.TypeKEY {
		seconds = l.Keys
	}
	if seconds == 0 {
		return 0
	}
	return now.Add(time.Second-1).Unix() + int64(seconds)
}

// Expire removes records whose lease has ended. It may leave some for another call.
func Expire(z *zone.Zone, now time.Time) zone.Result {
	edit, names := z.Edit(), 0
	for name := range z.Expired(now.Unix()) {
		d := edit.At(name)
		d.DeleteFunc(func(r zone.Record) bool { return r.Expires != 0 && r.Expires <= now.Unix() })
		dropLoneDS(d)
		names++
		if names == expireBatch {
			break
		}
	}
	return edit.Finish()
}
