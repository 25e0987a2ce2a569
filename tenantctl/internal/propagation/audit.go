package propagation

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sethvargo/go-retry"
	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// zonesAtOnce bounds an audit's connections and its memory. It also leaves a tenant some of its places for transfers.
const zonesAtOnce = 4

// Audit compares the serials and then the records of many zones, at each address, with the primary's.
type Audit struct {
	Addresses []string
	// Patience is how long an address has to catch up, from when every zone has been looked at once.
	Patience time.Duration
	// OnWait, if set, is called every few seconds with one server that is still not current.
	OnWait func(zone string, s Server)
	// OnProgress, if set, is called after the first look at each zone. Several goroutines may call it at once.
	OnProgress func(done int)
}

// Finding is what an audit found of one zone.
type Finding struct {
	Zone
	// Err is the primary's. With it, Zone has only the name.
	Err error
	// Doubts say what kept records from being compared at an address that is current by its serial.
	Doubts []string
}

// Run returns a finding for each subject, in order.
func (a Audit) Run(ctx context.Context, subjects []Subject) ([]Finding, error) {
	addresses := make([]*address, len(a.Addresses))
	for i, text := range a.Addresses {
		addresses[i] = &address{hostPort: rfc2136.HostPort(text)}
	}
	zones := make([]*zoneAudit, len(subjects))
	for i, subject := range subjects {
		zones[i] = &zoneAudit{Subject: subject}
	}
	var done atomic.Int64
	forEach(ctx, zones, func(z *zoneAudit) {
		z.begin(ctx, addresses)
		z.advance(ctx)
		if a.OnProgress != nil {
			a.OnProgress(int(done.Add(1)))
		}
	})
	a.awaitAll(ctx, slices.Clone(zones), addresses)

	findings := make([]Finding, len(zones))
	for i, z := range zones {
		findings[i] = z.finding()
	}
	return findings, ctx.Err()
}

// awaitAll looks at the zones again until they are settled, or its patience ends. Each keeps the serial that it was first
// held to, so that a zone which changes all the time is not always behind.
func (a Audit) awaitAll(ctx context.Context, zones []*zoneAudit, addresses []*address) {
	nextReport := time.Now().Add(time.Second)
	first := true
	_ = retry.Do(ctx, pauses(a.Patience), func(ctx context.Context) error { // The outcome is in the zones.
		if !first {
			for _, address := range addresses {
				address.silence.Store(nil)
			}
			forEach(ctx, zones, func(z *zoneAudit) { z.advance(ctx) })
		}
		first = false
		zones = slices.DeleteFunc(zones, (*zoneAudit).settled)
		if len(zones) == 0 {
			return nil
		}
		if lagging := zones[0].finding().Lagging(); len(lagging) > 0 && a.OnWait != nil && time.Now().After(nextReport) {
			a.OnWait(zones[0].Zone, lagging[0])
			nextReport = time.Now().Add(10 * time.Second)
		}
		return errNotCurrent
	})
}

func forEach(ctx context.Context, zones []*zoneAudit, do func(*zoneAudit)) {
	var group errgroup.Group
	group.SetLimit(zonesAtOnce)
	for _, z := range zones {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			do(z)
			return nil
		})
	}
	_ = group.Wait() // Each zone keeps its own errors.
}

// zoneAudit is the audit of one zone.
type zoneAudit struct {
	Subject
	serial uint32
	err    error
	copies []*zoneCopy
}

func (z *zoneAudit) begin(ctx context.Context, addresses []*address) {
	wanted, err := z.Primary.SOA(ctx, z.Zone)
	if err != nil {
		z.err = err
		return
	}
	z.serial = wanted.Serial
	for _, at := range addresses {
		p := &probe{primary: z.Primary, zone: z.Zone, address: at.hostPort, wanted: wanted, networks: []string{"tcp", "udp"}}
		z.copies = append(z.copies, &zoneCopy{probe: p, at: at})
	}
}

// advance looks once more at each address that is not settled.
func (z *zoneAudit) advance(ctx context.Context) {
	original := sync.OnceValues(func() (contents, error) { return z.read(ctx) })
	var all sync.WaitGroup
	for _, c := range z.copies {
		if !c.settled {
			all.Go(func() { c.advance(ctx, original) })
		}
	}
	all.Wait()
}

func (z *zoneAudit) settled() bool {
	return !slices.ContainsFunc(z.copies, func(c *zoneCopy) bool { return !c.settled })
}

func (z *zoneAudit) finding() Finding {
	f := Finding{Zone: Zone{Zone: z.Zone, Serial: z.serial, Servers: []Server{}}, Err: z.err}
	for _, c := range z.copies {
		f.Servers = append(f.Servers, c.last)
		switch {
		case c.last.State != Current || c.doubt == nil:
		case errors.Is(c.doubt, errOnlySample):
			f.Doubts = append(f.Doubts, c.doubt.Error())
		default:
			f.Doubts = append(f.Doubts, "the records of "+z.Zone+" at "+c.address+" could not be compared: "+c.doubt.Error())
		}
	}
	return f
}
