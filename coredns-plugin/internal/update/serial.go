package update

import (
	"encoding/binary"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// newSerial returns the serial that c asks for, if c adds the zone's SOA with another serial and nothing else changed.
func (c change) newSerial(z *zone.Zone) (serial uint32, ok bool) {
	if c.form != add || c.Type != dns.TypeSOA || c.Owner != z.Apex() {
		return 0, false
	}
	const serialFromEnd = 20 // the data ends in five numbers, of which the serial is the first
	serial = binary.BigEndian.Uint32([]byte(c.Data[len(c.Data)-serialFromEnd:]))
	ours := z.SOA(serial)
	sameOtherwise := c.TTL == ours.TTL && rdata.Compare(dns.TypeSOA, c.Data, ours.Data) == 0
	return serial, sameOtherwise && serial != z.Head().Serial()
}

// checkRaise lets only a key with no scope raise the serial. Serials wrap around, so two large steps can put the zone's
// behind that of its secondaries. That would stop the transfers of the whole zone, and not just of the key's own names.
func checkRaise(z *zone.Zone, serial uint32, s scope.Scope) *refusal.Refusal {
	present := z.Head().Serial()
	switch {
	case len(s.Names) > 0 || len(s.Types) > 0:
		return refusal.Scope.Because("%s SOA: the serial is the whole zone's: use a key that has no names and no types", z.Apex())
	case serial == 0: // RFC 2136 §7.11
		return refusal.Apex.Because("%s SOA: some secondaries read the serial 0 as none: use 1", z.Apex())
	case !zone.SerialAfter(serial, present):
		return refusal.Apex.Because(
			"%s SOA: the serial is %d, and %d is not after it: a serial rises by 1 to 2147483647 (RFC 1982)",
			z.Apex(), present, serial)
	}
	return nil
}
