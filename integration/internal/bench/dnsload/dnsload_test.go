package dnsload

import (
	"net"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

// faulty is a server that has no records. It answers with the rcode that answer gives, or not at all for -1.
func faulty(t *testing.T, answer func() int) netip.AddrPort {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		for buffer := make([]byte, 512); ; {
			n, from, err := conn.ReadFromUDP(buffer)
			var request dns.Msg
			if err != nil || request.Unpack(buffer[:n]) != nil {
				return
			}
			if rcode := answer(); rcode >= 0 {
				reply, _ := new(dns.Msg).SetRcode(&request, rcode).Pack()
				_, _ = conn.WriteToUDP(reply, from)
			}
		}
	}()
	return netip.MustParseAddrPort(conn.LocalAddr().String())
}

// but answers NOERROR, except to request n, counted from 1.
func but(n int64, rcode int) func() int {
	var seen atomic.Int64
	return func() int {
		if seen.Add(1) == n {
			return rcode
		}
		return dns.RcodeSuccess
	}
}

func TestEachUpdateGivesAnExistingNameOfItsLaneANewAddress(t *testing.T) {
	for _, size := range [][2]int{{1, 64}, {1, 100}, {5, 100}, {6, 1000}} {
		tenants := NewTenants(size[0], size[1])
		hosts, lanes, addresses := map[string]bool{}, map[string]int{}, map[string]bool{}
		for _, tenant := range tenants {
			for i := range tenant.Records {
				hosts[tenant.Host(i)] = true
			}
		}
		for range 2 {
			updates, err := SignUpdates(tenants, 10)
			require.NoError(t, err)
			for i, message := range updates.messages {
				var m dns.Msg
				require.NoError(t, m.Unpack(message))
				require.NoError(t, dns.TsigVerify(message, tenants[i%len(tenants)].Secret, "", false))
				added := m.Ns[1].(*dns.A)
				require.True(t, hosts[added.Hdr.Name], added)
				require.False(t, addresses[added.A.String()], added)
				if lane, used := lanes[added.Hdr.Name]; used {
					require.Equal(t, lane, i%InFlight, added)
				}
				lanes[added.Hdr.Name], addresses[added.A.String()] = i%InFlight, true
			}
		}
	}
}

func TestOneRefusedUpdateFailsTheRun(t *testing.T) {
	updates, err := SignUpdates(NewTenants(2, 100), 5)
	require.NoError(t, err)
	_, err = updates.Send(t.Context(), faulty(t, but(100, dns.RcodeRefused)), nil)
	require.ErrorContains(t, err, "got REFUSED")
}

func TestALostUpdateIsSentAgainAndAServerThatKeepsNothingIsCaught(t *testing.T) {
	updates, err := SignUpdates(NewTenants(2, 100), 1)
	require.NoError(t, err)
	server := faulty(t, but(3, -1))
	flood, err := updates.Send(t.Context(), server, nil)
	require.NoError(t, err)
	require.Equal(t, InFlight, flood.Accepted)
	require.Positive(t, flood.Resent)
	require.True(t, flood.RanOut)
	require.ErrorContains(t, flood.Check(t.Context(), server), "should have got host-0000.t00000.")
}

func TestProbeCountsALostQueryAndFailsOnAWrongRcode(t *testing.T) {
	names := Questions(NewTenants(2, 100), MissOneIn)
	latencies, err := Probe(t.Context(), faulty(t, but(3, -1)), names[:MissOneIn-1], 1000)
	require.NoError(t, err)
	require.Len(t, latencies, MissOneIn-1)
	require.Equal(t, Lost, latencies[2])
	require.Positive(t, latencies[0])

	_, err = Probe(t.Context(), faulty(t, but(0, 0)), names, 1000)
	require.ErrorContains(t, err, "got NOERROR, and should have got NXDOMAIN")
}
