// Package dnsmasq publishes the leases of a dnsmasq. Its Hook keeps a table of them from the events of dnsmasq's script,
// and the table decides which lease gets a name that several guests ask for.
package dnsmasq

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

var label = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)

// Other machines look these names up by themselves, and trust what answers.
var reserved = []string{"localhost", "wpad", "isatap"}

// Event is one call of the script about a lease.
type Event struct {
	Lease Lease
	Ended bool
	// Refusal says why the name that the guest gave is not used.
	Refusal string
}

// IsCall reports whether a program's arguments are those that dnsmasq gives its script.
func IsCall(args []string) bool {
	if len(args) == 0 {
		return false
	}
	switch args[0] {
	case "init":
		return len(args) == 1
	case "add", "old", "del", "tftp", "arp", "arp-add", "arp-del", "arp-old", "relay-snoop":
		return len(args) >= 3 && (args[0] == "relay-snoop" || isAddress(args[2]))
	}
	return false
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// IsAboutLease is false for the other actions, of which dnsmasq may add more.
func IsAboutLease(action string) bool { return action == "add" || action == "old" || action == "del" }

// ParseEvent reads ACTION MAC IP [HOSTNAME], where DHCPv6 has a DUID for the MAC.
func ParseEvent(args []string, getenv func(string) string) (event Event, err error) {
	if len(args) < 3 || len(args) > 4 {
		return Event{}, fmt.Errorf(`expected add|old|del MAC IP [HOSTNAME], not %.200q: a wrapper must pass on "$@"`, args)
	}
	addr, err := netip.ParseAddr(args[2])
	if err != nil {
		return Event{}, fmt.Errorf("%.80q is no IP address: the arguments are add|old|del MAC IP [HOSTNAME]", args[2])
	}
	event.Ended = args[0] == "del"
	if addr.Is4() {
		event.Lease = newLease(addr, args[1], duidOf(getenv("DNSMASQ_CLIENT_ID")))
	} else {
		event.Lease = newLease(addr, getenv("DNSMASQ_MAC"), args[1])
	}
	if len(args) == 4 && !isTemporary(getenv("DNSMASQ_IAID")) {
		event.Lease.Name, event.Refusal = guestName(args[3])
	}
	return event, nil
}

// A temporary IPv6 address exists so as not to be known by name.
func isTemporary(iaid string) bool { return strings.HasPrefix(iaid, "T") }

func guestName(text string) (name, refusal string) {
	if text == "" || text == "*" {
		return "", ""
	}
	if !label.MatchString(text) {
		return "", fmt.Sprintf("%+.80q is not one label of letters, digits and hyphens: rename the guest, or name it with dhcp-host", text)
	}
	name = strings.ToLower(text)
	if slices.Contains(reserved, name) {
		return "", fmt.Sprintf("no guest may be called %q: rename it", name)
	}
	return name, ""
}

// duidOf returns the DUID in a DHCPv4 client identifier (RFC 4361, section 6.1).
func duidOf(clientID string) string {
	const typeAndIAID = len("ff:00:00:00:00:")
	if len(clientID) > typeAndIAID && strings.HasPrefix(clientID, "ff:") {
		return clientID[typeAndIAID:]
	}
	return ""
}

// macOf returns the Ethernet address in a DUID-LLT or DUID-LL (RFC 8415, section 11).
func macOf(duid string) string {
	const mac = len("00:00:00:00:00:00")
	isLLT := strings.HasPrefix(duid, "00:01:00:01:") && len(duid) == 8*3+mac
	isLL := strings.HasPrefix(duid, "00:03:00:01:") && len(duid) == 4*3+mac
	if isLLT || isLL {
		return duid[len(duid)-mac:]
	}
	return ""
}
