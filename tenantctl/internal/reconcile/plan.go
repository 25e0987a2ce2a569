package reconcile

import (
	"fmt"
	"net/netip"
	"slices"
)

// wish is what a source wants of one name.
type wish struct {
	addrs []netip.Addr
	// keeps says which of the addresses that the name has from us stay as well.
	keeps func(netip.Addr) bool
}

// found is what DNS has at one name.
type found struct {
	inUse    bool
	ours     *marker
	other    string // the owner of another marker
	addrs    []netip.Addr
	pointers map[netip.Addr]pointer
}

// pointer is what an address's reverse name has. The zero value stands for one outside the key's zones.
type pointer struct {
	wanted   bool // it is for us to write
	toName   bool
	toOthers bool // a PTR that we did not make leads elsewhere
}

// plan is the way from found to a wish.
type plan struct {
	conflict       string
	unpoint, point []netip.Addr
	remove         []netip.Addr
	// marker lists all that is ours afterwards. If that is nothing, there is no marker.
	marker marker
}

func (m marker) empty() bool { return len(m.addrs)+len(m.pointers) == 0 }

func makePlan(owner string, w wish, f found) plan {
	p, had := plan{marker: marker{owner: owner}}, marker{}
	switch {
	case f.ours != nil:
		had = *f.ours
	case len(w.addrs) == 0:
		return p
	case f.other != "":
		p.conflict = fmt.Sprintf("the reconciler %s has this name: drop it from one source, or take over all its names with that owner", f.other)
		return p
	case f.inUse:
		p.conflict = "the name has records that no reconciler made: remove them with tenantctl dns remove, or rename the host"
		return p
	}
	wanted := slices.Clone(w.addrs)
	for _, addr := range had.addrs {
		if w.keeps(addr) {
			wanted = append(wanted, addr)
		}
	}
	for _, addr := range sorted(slices.Concat(wanted, had.addrs, had.pointers)) {
		want, present, ours := slices.Contains(wanted, addr), slices.Contains(f.addrs, addr), slices.Contains(had.addrs, addr)
		if want && (ours || !present) {
			p.marker.addrs = append(p.marker.addrs, addr)
		} else if ours && present {
			p.remove = append(p.remove, addr)
		}

		// A PTR is in another zone, so the marker lists it before it is made and until it is gone.
		switch ptr := f.pointers[addr]; {
		case ptr.toName && slices.Contains(had.pointers, addr):
			p.marker.pointers = append(p.marker.pointers, addr)
			if !want && !w.keeps(addr) {
				p.unpoint = append(p.unpoint, addr)
			}
		case want && ptr.wanted && !ptr.toName && !ptr.toOthers:
			p.marker.pointers = append(p.marker.pointers, addr)
			p.point = append(p.point, addr)
		}
	}
	return p
}
