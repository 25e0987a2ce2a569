package dnsmasq

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

func TestOfManyGuestsWithOneNameTheFirstKeepsIt(t *testing.T) {
	const guests = 50_000 // A search of the table for each lease would take a minute.
	var events []Event
	for i := range 2 * guests {
		addr := netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)})
		events = append(events, Event{Lease: Lease{Addr: addr, MAC: fmt.Sprint(i % guests), Name: "phone"}})
	}
	var table Table
	table.Replace(events, func(Lease) bool { return false })
	hosts, waiting := table.Hosts()
	assert.Equal(t, []syncer.Host{{Name: "phone", ID: "0", Addrs: []netip.Addr{events[0].Lease.Addr, events[guests].Lease.Addr}}}, hosts)
	assert.Equal(t, 2*guests-2, len(waiting))
}

func TestLeasesHaveALimit(t *testing.T) {
	_, err := ParseLeases(strings.Repeat("0 a ::1 * *\n", syncer.MaxHosts+1))
	assert.ErrorIs(t, err, errTooMany)
}
