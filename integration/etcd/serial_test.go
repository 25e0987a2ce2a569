package etcd_test

import (
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARaisedSerialReachesEveryServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := w.servers(2)
	servers[0].awaitUpdates(w.demo)
	records, err := servers[0].transferRecords(w.demo.Key, new(dns.Msg).SetAxfr(w.demo.Zone))
	require.NoError(t, err)
	soa, ok := records[0].(*dns.SOA)
	require.True(t, ok)
	soa.Serial += 1 << 30
	update := new(dns.Msg).SetUpdate(w.demo.Zone)
	update.Insert([]dns.RR{soa})
	servers[0].apply(w.demo, update)
	assert.Equal(t, soa.String(), w.agree(w.demo, servers...)[0])

	servers[1].restart()
	assert.Equal(t, soa.String(), w.agree(w.demo, servers...)[0])
}
