package dnsmasq

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// ParseLeases reads a lease file, as one event for each lease.
func ParseLeases(text string) ([]Event, error) {
	var events []Event
	for i, line := range strings.Split(text, "\n") {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0][0] == '#' || fields[0] == "duid" || fields[0] == "vendorclass" || fields[0] == "agent-info" {
			continue
		}
		event, ok := parseLease(fields)
		if !ok {
			return nil, fmt.Errorf("line %d is not EXPIRY MAC IP NAME CLIENT-ID: give the file that dnsmasq's dhcp-leasefile names", i+1)
		}
		events = append(events, event)
	}
	return events, nil
}

func parseLease(fields []string) (event Event, ok bool) {
	if len(fields) != 5 {
		return Event{}, false
	}
	if _, err := strconv.ParseUint(fields[0], 10, 64); err != nil {
		return Event{}, false
	}
	addr, err := netip.ParseAddr(fields[2])
	if err != nil {
		return Event{}, false
	}
	macOrIAID, clientID := fields[1], strings.TrimPrefix(fields[4], "*")
	if addr.Is4() {
		event.Lease = newLease(addr, macOrIAID, duidOf(clientID))
	} else {
		event.Lease = newLease(addr, "", clientID)
	}
	if !isTemporary(macOrIAID) {
		event.Lease.Name, event.Refusal = guestName(fields[3])
	}
	return event, true
}
