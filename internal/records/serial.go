package records

import (
	"context"
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// serialLead is how far a Pull takes the serial past the source's. The source goes on counting until the cut-over. If it came
// to a serial that the zone has had here, its secondaries would be sent the differences from a version that they never had.
const serialLead = 1_000_000

// raiseSerial takes a zone's serial past that of the SOA which it had on its old server. The old secondaries hold that
// one, and fetch the zone only for a later one. With an error comes the change that was made before it.
func (p *Publisher) raiseSerial(ctx context.Context, zone string, old *dns.SOA, pulled, dryRun bool) ([]Change, error) {
	soa, err := p.Client.SOA(ctx, zone)
	if err != nil || isPast(soa, old) {
		return nil, err
	}
	whose, toPass := "the file's", old.Serial
	if pulled {
		whose, toPass = "the source's", old.Serial+serialLead
	}
	var changes []Change
	for _, serial := range stepsPast(soa.Serial, toPass) {
		soa.Serial = serial
		if !dryRun {
			if err := p.sendSerial(ctx, zone, soa); err != nil {
				return changes, fmt.Errorf("the serial of %s must pass %s %d, or the old secondaries stay as they are: %w",
					zone, whose, old.Serial, err)
			}
		}
		changes = append(changes, Change{Raised, zone, RecordOf(soa)})
	}
	return changes, nil
}

// isPast also counts an SOA of the same serial and the same primary, which is the zone's own export.
func isPast(ours, old *dns.SOA) bool {
	if ours.Serial == old.Serial {
		return strings.EqualFold(ours.Ns, old.Ns) && strings.EqualFold(ours.Mbox, old.Mbox)
	}
	return rfc2136.SerialAfter(ours.Serial, old.Serial)
}

// stepsPast returns the serials that lead from ours to the one after old. A step is less than 2^31, so the farthest
// serials take two. None is 0 (RFC 2136 §7.11).
func stepsPast(ours, old uint32) []uint32 {
	goal := max(old+1, 1)
	if rfc2136.SerialAfter(goal, ours) {
		return []uint32{goal}
	}
	return []uint32{max(ours+1<<30, 1), goal}
}

// sendSerial judges by the serial that the zone then has. A server may skip the SOA in silence, and Tenantzone refuses
// it if other writers have taken the serial further meanwhile.
func (p *Publisher) sendSerial(ctx context.Context, zone string, soa *dns.SOA) error {
	update := new(dns.Msg).SetUpdate(zone)
	update.Insert([]dns.RR{dns.Copy(soa)})
	refused := p.Client.Update(ctx, update)
	if refused != nil && !fault.Is(refused, fault.KindRefused) {
		return refused
	}
	now, err := p.Client.SOA(ctx, zone)
	switch {
	case err != nil:
		return err
	case !rfc2136.SerialAfter(soa.Serial, now.Serial):
		return nil
	case refused != nil:
		return refused
	}
	return fault.Refused("the server skipped the new SOA, and keeps the serial %d: raise it there", now.Serial)
}
