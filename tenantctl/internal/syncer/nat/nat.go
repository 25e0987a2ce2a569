// Package nat decides which addresses behind NAT are published.
package nat

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
)

// Families is a set of address families. A pointer to one is a flag's value.
type Families uint8

// The sets.
const (
	None Families = 0
	IPv4 Families = 1
	IPv6 Families = 2
	All           = IPv4 | IPv6
)

var names = [...]string{None: "none", IPv4: "ipv4", IPv6: "ipv6", All: "all"}

func (f Families) String() string { return names[f] }

// Type names the value in help.
func (*Families) Type() string { return "FAMILY" }

// Set reads a set's name.
func (f *Families) Set(text string) error {
	for families, name := range names {
		if strings.EqualFold(text, name) {
			*f = Families(families)
			return nil
		}
	}
	return errors.New("use none, ipv4, ipv6 or all")
}

// Filter leaves out the addresses behind NAT that were not asked for.
type Filter struct {
	Wanted Families
	// Notice, if set, is called once for each network and family that is left out.
	Notice func(text string)

	reported sync.Map
}

// Wants reports whether addr is published even if it is behind NAT.
func (f *Filter) Wants(addr netip.Addr) bool { return f.Wanted&familyOf(addr) != None }

func familyOf(addr netip.Addr) Families {
	if addr.Is4() {
		return IPv4
	}
	return IPv6
}

// Passes reports whether to publish addr, on a network that translates the families in behindNAT.
func (f *Filter) Passes(addr netip.Addr, network string, behindNAT Families) bool {
	family := familyOf(addr)
	if behindNAT&family == None || f.Wants(addr) {
		return true
	}
	text := fmt.Sprintf("leaving out the %s addresses of network %q, which other networks cannot reach; --nat %s publishes them",
		family, network, f.Wanted|family)
	_, repeated := f.reported.LoadOrStore(text, true)
	if !repeated && f.Notice != nil {
		f.Notice(text)
	}
	return false
}
