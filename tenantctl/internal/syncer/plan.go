package syncer

import (
	"fmt"
	"net/netip"
	"slices"
)

// desired is what a source wants of one name.
type desired struct {
	addrs []netip.Addr
	// keeps says which of the addresses that we gave the name earlier stay as well.
	keeps func(netip.Addr) bool
}

// actual is what DNS has at one name.
type actual struct {
	inUse      bool
	ours       *marker
	otherOwner string
	addrs      []netip.Addr
	ptrs       map[netip.Addr]ptrState
}

// ptrState is what an address's reverse name has. The zero value stands for one outside the key's zones.
type ptrState struct {
	name     string // This is where the PTR belongs, after any CNAME.
	managed  bool   // We are the ones to add it.
	toName   bool   // A PTR leads to the host's name.
	toOthers bool   // A PTR that we did not make leads elsewhere.
}

// plan leads from the actual state of a name to the desired one.
type plan struct {
	// conflict, if set, says why the name is left alone.
	conflict            string
	removePTRs, addPTRs []netip.Addr
	removeAddrs         []netip.Addr
	// marker lists all that is ours afterwards. If that is nothing, the name gets no marker.
	marker marker
}

func makePlan(owner string, want desired, have actual) plan {
	p := plan{marker: marker{owner: owner}}
	var old marker
	switch {
	case have.ours != nil:
		old = *have.ours
	case len(want.addrs) == 0:
		return p
	case have.otherOwner != "":
		p.conflict = fmt.Sprintf("the reconciler %s has this name: drop it from one source, or take over all its names with that owner",
			have.otherOwner)
		return p
	case have.inUse:
		p.conflict = "the name has records that no reconciler made: remove them with tenantctl dns remove, or rename the host"
		return p
	}
	for _, addr := range sorted(slices.Concat(want.addrs, old.addrs, old.ptrs)) {
		ours := slices.Contains(old.addrs, addr)
		present := slices.Contains(have.addrs, addr)
		wanted := slices.Contains(want.addrs, addr) || (ours && want.keeps(addr))
		if wanted && (ours || !present) {
			p.marker.addrs = append(p.marker.addrs, addr)
		} else if ours && present {
			p.removeAddrs = append(p.removeAddrs, addr)
		}

		// A PTR is in another zone, and so in another update. The marker lists it before it is made and until it is gone.
		switch ptr := have.ptrs[addr]; {
		case ptr.toName && slices.Contains(old.ptrs, addr):
			p.marker.ptrs = append(p.marker.ptrs, addr)
			if !wanted && !want.keeps(addr) {
				p.removePTRs = append(p.removePTRs, addr)
			}
		case wanted && ptr.managed && !ptr.toName && !ptr.toOthers:
			p.marker.ptrs = append(p.marker.ptrs, addr)
			p.addPTRs = append(p.addPTRs, addr)
		}
	}
	return p
}
