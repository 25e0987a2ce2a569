package libvirt

import (
	"bytes"
	"net/netip"
	"strconv"
	"strings"
)

type mac [6]byte

// octets reads hexadecimal pairs between colons. libvirt keeps them as they were typed, with or without leading zeros.
func octets(text string) []byte {
	var result []byte
	for part := range strings.SplitSeq(text, ":") {
		octet, err := strconv.ParseUint(part, 16, 8)
		if err != nil {
			return nil
		}
		result = append(result, byte(octet))
	}
	return result
}

func parseMAC(text string) (mac, bool) { return macAfter(octets(text), 0) }

// macOfDUID finds the Ethernet address in a DUID-LLT or a DUID-LL (RFC 8415, sections 11.2 and 11.4).
func macOfDUID(text string) (mac, bool) {
	switch duid := octets(text); {
	case bytes.HasPrefix(duid, []byte{0, 1, 0, 1}):
		return macAfter(duid, 8)
	case bytes.HasPrefix(duid, []byte{0, 3, 0, 1}):
		return macAfter(duid, 4)
	}
	return mac{}, false
}

func macAfter(data []byte, header int) (mac, bool) {
	if len(data) != header+len(mac{}) {
		return mac{}, false
	}
	return mac(data[header:]), true
}

// eui64 is the address that m makes in the /64 of subnet (RFC 4291, appendix A).
func (m mac) eui64(subnet netip.Addr) netip.Addr {
	addr := subnet.As16()
	copy(addr[8:], []byte{m[0] ^ 2, m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5]})
	return netip.AddrFrom16(addr)
}
