package reverse

import (
	"net/netip"
	"strconv"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// notation is how the addresses of one family are written as names: one label for each digit of width bits.
type notation struct {
	tree                dnsname.Name
	octets, width, base int
}

var (
	notation4 = notation{tree: tree4, octets: 4, width: 8, base: 10}
	notation6 = notation{tree: tree6, octets: 16, width: 4, base: 16}
)

func notationOf(addr netip.Addr) notation {
	if addr.Is4() {
		return notation4
	}
	return notation6
}

// shift is how far from the right of its octet the digit that starts at a bit lies.
func (n notation) shift(bit int) int { return 8 - n.width - bit%8 }

// digit returns the digit of an address that starts at a bit.
func (n notation) digit(addr netip.Addr, bit int) int64 {
	octets := addr.As16() // IPv4 is in the last four.
	octet := octets[len(octets)-n.octets+bit/8]
	return int64(octet>>n.shift(bit)) & (1<<n.width - 1)
}

// name returns the name of an address's first bits, which are whole digits.
func (n notation) name(addr netip.Addr, bits int) dnsname.Name {
	name := append(make([]byte, 0, dnsname.MaxWire), n.tree...)
	for bit := 0; bit < bits; bit += n.width {
		label := strconv.FormatInt(n.digit(addr, bit), n.base)
		name = append(name, byte(len(label)))
		name = append(name, label...)
	}
	return dnsname.Name(name)
}

// address reads an ordinary reverse name.
func (n notation) address(name dnsname.Name) (netip.Addr, bool) {
	if !name.Within(n.tree) {
		return netip.Addr{}, false
	}
	octets, bit := make([]byte, n.octets), 0
	for label := range name[len(n.tree):].Labels() {
		digit, err := strconv.ParseUint(label, n.base, n.width)
		if err != nil || bit/8 == n.octets {
			return netip.Addr{}, false
		}
		octets[bit/8] |= byte(digit) << n.shift(bit)
		bit += n.width
	}
	addr, _ := netip.AddrFromSlice(octets)
	// Writing it again finds a name that is too short, or that has a leading zero.
	return addr, n.name(addr, addr.BitLen()) == name
}

func child(parent dnsname.Name, label string) dnsname.Name {
	return parent + dnsname.Name([]byte{byte(len(label))}) + dnsname.Name(label)
}
