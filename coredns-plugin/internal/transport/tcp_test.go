package transport

import (
	"net"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coredns/coredns/core/dnsserver"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/connlimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/fastpath"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// oneZone is a backend for plain queries alone.
type oneZone struct {
	dnsrequest.Backend
	zone *zone.Zone
}

func (b oneZone) Find(dnsname.Name, uint16, netip.Addr) *zone.Zone { return b.zone }

func TestAPipelineGivesUpItsTurnAndItsBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		route := &Route{
			Server:  &dnsserver.Server{ReadTimeout: time.Second, IdleTimeout: time.Second, WriteTimeout: time.Second, MaxTCPQueries: -1},
			Backend: oneZone{zone: dnstest.Zone(t, "www A 192.0.2.1")},
			Blocks:  []fastpath.Block{{Zone: dnstest.Name("@"), Fast: true}},
		}
		s := &tcpSocket{open: connlimit.Table{Limit: 1}}
		s.route.Store(route.paths(true))
		client, socket := net.Pipe() // A read of it takes from one write only.
		defer client.Close()
		c := newConnection(socket, route)
		c.place, _ = s.open.Add(socket, c.source())
		require.True(t, s.turns.join(quiet, nil), "another client has the turn")
		go s.serveConnection(c)

		query := dnstest.Pack(t, new(dns.Msg).SetQuestion(dnstest.Name("www").String(), dns.TypeA))
		const extra, recordSize = 3, 16
		replySize := 2 + len(query) + recordSize
		_, err := client.Write(slices.Repeat(appendFramed(nil, query), queriesPerTurn+extra))
		require.NoError(t, err)
		requireOneWriteOf := func(replies int) {
			n, err := client.Read(make([]byte, dns.MaxMsgSize))
			require.NoError(t, err)
			require.Equal(t, replies*replySize, n)
			synctest.Wait()
			require.Nil(t, c.batch)
		}
		requireOneWriteOf(queriesPerTurn)
		require.Equal(t, []netip.Addr{c.source()}, s.turns.order)
		s.turns.handOn()
		requireOneWriteOf(extra)
	})
}
