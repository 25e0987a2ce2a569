package syncer

import (
	"fmt"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/records"
)

// heldByForeignSet says why a name must stay just as it is, if it must. A host of ours that someone has proxied keeps its marker
// and its PTRs, so that it is ours again once its records are plain.
func (e *entry) heldByForeignSet(d *records.Draft, host Host) (reason string, err error) {
	if e.ours == nil && len(host.Addrs) == 0 {
		return "", nil
	}
	foreign, err := d.Foreign(e.name)
	for _, set := range foreign {
		if e.ours == nil || slices.Contains([]uint16{dns.TypeA, dns.TypeAAAA, dns.TypeCNAME}, set.Type) {
			return fmt.Sprintf("%s, so the name is left alone: change that with the provider's own tools", set), nil
		}
	}
	return "", err
}

// keepOthersTTL is for a service with one TTL for each name. There ours would also become that of someone else's records.
func (e *entry) keepOthersTTL(d *records.Draft) error {
	if e.ours == nil {
		return nil // The name is either empty, or left alone.
	}
	foreign, err := d.Foreign(e.name)
	if err != nil || len(foreign) > 0 {
		e.TTL = records.KeepTTL
		return err
	}
	all, err := d.All(e.name)
	for _, rr := range all {
		m, _ := markerIn(rr)
		addr, _ := records.AddressOf(rr)
		if m.owner != e.Owner && !slices.Contains(e.ours.addrs, addr) {
			e.TTL = records.KeepTTL
		}
	}
	return err
}
