package dnsmasq

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/file"
)

var errTooMany = fmt.Errorf("there are more than %d leases: spread them over several owners, each with a dnsmasq of its own",
	syncer.MaxHosts)

// ParseLeases reads a lease file, as one event for each lease.
func ParseLeases(text string) ([]Event, error) {
	var events []Event
	for number, line := range textfile.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0][0] == '#' || slices.Contains([]string{"duid", "vendorclass", "agent-info"}, fields[0]) {
			continue
		}
		// dnsmasq writes only ASCII. A character that cannot be seen would make one guest seem to be another.
		if err := textfile.CheckCharacters(strings.Join(fields, " "), number); err != nil {
			return nil, err
		}
		event, ok := parseLease(fields)
		if !ok {
			advice := cmp.Or(file.Advise(text, lookalikes), "give the file that dnsmasq's dhcp-leasefile names")
			return nil, fmt.Errorf("line %d is not EXPIRY MAC IP NAME CLIENT-ID: %s", number, advice)
		}
		events = append(events, event)
		if len(events) > syncer.MaxHosts {
			return nil, errTooMany
		}
	}
	return events, nil
}

var lookalikes = []file.Lookalike{
	{Pattern: `^\s*(lease6? .*\{|server-duid )`, Advice: "this is ISC DHCP's lease file; let that server send updates"},
	{Pattern: `^address,(hwaddr|duid),`, Advice: "this is Kea's lease file; let Kea's DDNS server send the updates"},
	{Pattern: `"ip-address"\s*:`, Advice: "this is libvirt's status file; use tenantctl sync libvirt"},
	{Pattern: `^\s*Expiry Time\s+MAC`, Advice: "this is the output of virsh; use tenantctl sync libvirt"},
	{Pattern: `^#?dhcp-[a-z]+=`, Advice: "this is dnsmasq's configuration; give the file that its dhcp-leasefile names"},
}

func parseLease(fields []string) (event Event, ok bool) {
	if len(fields) != 5 {
		return Event{}, false
	}
	expires, err := strconv.ParseUint(fields[0], 10, 63)
	if err != nil {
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
	event.Lease.Expires = int64(expires)
	if !isTemporary(macOrIAID) {
		event.Lease.Name, event.Refusal = guestName(fields[3])
	}
	return event, true
}
