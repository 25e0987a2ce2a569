package neighbourbench

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/miekg/dns"
)

const (
	// largeRecord is about the most that one name may hold.
	largeRecord = 63_500
	// manyRecords is just under the default max_records.
	manyRecords = 9980
	// fullZone is the most bytes that one zone may hold.
	fullZone = 32 << 20
)

func (l *loudTenant) childZone(n int) string { return fmt.Sprint("z", n, ".", l.Zone) }

func zonePath(zone string) string { return "self/zones/" + strings.TrimSuffix(zone, ".") }

// setRecord gives the nth name of a zone a new record of some size.
func (l *loudTenant) setRecord(ctx context.Context, zone string, n, size int) error {
	return update(ctx, "tcp", l.dns.Addr(), l.Key, zone, textRecord(fmt.Sprint("n", n, ".", zone), size))
}

// largeRecords spreads large records over child zones, so that no zone's own limit stops it.
func largeRecords(ctx context.Context, l *loudTenant) (step, error) {
	const zones = 20
	err := fill(ctx, zones, func(ctx context.Context, n int) error { return l.put(ctx, zonePath(l.childZone(n)), nil) })
	return func(ctx context.Context, n int) error {
		return l.setRecord(ctx, l.childZone(n%zones), n%manyRecords, largeRecord)
	}, err
}

// zoneChurn makes, fills and deletes child zones, each under a new name.
func zoneChurn(_ context.Context, l *loudTenant) (step, error) {
	const records = 200
	return func(ctx context.Context, n int) error {
		zone := l.childZone(n)
		if err := l.put(ctx, zonePath(zone), nil); err != nil {
			return err
		}
		outcome := errRefused // Unless a record gets in.
		for i := range l.size(records) {
			err := l.setRecord(ctx, zone, i, largeRecord)
			if err == nil {
				outcome = nil
			} else if !errors.Is(err, errRefused) {
				return err
			}
		}
		if err := l.remove(ctx, zonePath(zone)); err != nil {
			return err
		}
		return outcome
	}, nil
}

// largeUpdates replaces a few large records, so that only the journal grows.
func largeUpdates(_ context.Context, l *loudTenant) (step, error) {
	const names = 64
	return func(ctx context.Context, n int) error { return l.setRecord(ctx, l.Zone, n%names, largeRecord) }, nil
}

// transfers fills the tenant's zone, and transfers it again and again.
func transfers(ctx context.Context, l *loudTenant) (step, error) {
	const size = 32_000 // So the zone fills within one second's max_update_rate.
	err := fill(ctx, l.size(fullZone/size), func(ctx context.Context, n int) error { return l.setRecord(ctx, l.Zone, n, size) })
	return func(context.Context, int) error { return l.transfer() }, err
}

func (l *loudTenant) transfer() error {
	m := new(dns.Msg).SetAxfr(l.Zone)
	transfer := dns.Transfer{DialTimeout: patience, ReadTimeout: patience, TsigSecret: l.Key.Sign(m)}
	envelopes, err := transfer.In(m, l.dns.Addr().String())
	if err != nil {
		return err
	}
	for envelope := range envelopes {
		err = envelope.Error
	}
	// The library has only this text for an rcode.
	if err != nil && strings.HasSuffix(err.Error(), fmt.Sprint("bad xfr rcode: ", dns.RcodeRefused)) {
		return errRefused
	}
	return err
}
