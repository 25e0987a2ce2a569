package checkup

import (
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQueriesShareAConnectionUntilTheServerClosesIt(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var clients sync.Map
	started := make(chan struct{})
	server := &dns.Server{Listener: listener, MaxTCPQueries: 100, NotifyStartedFunc: func() { close(started) }}
	server.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		clients.Store(w.RemoteAddr().String(), true)
		_ = w.WriteMsg(new(dns.Msg).SetReply(query))
	})
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })

	open := sockets{}
	defer open.close()
	for i := range 300 {
		query := new(dns.Msg).SetQuestion(fmt.Sprintf("z%d.example.", i), dns.TypeSOA)
		reply, err := open.exchange(t.Context(), &dns.Client{Net: "tcp"}, listener.Addr().String(), query)
		require.NoError(t, err)
		require.Equal(t, query.Question, reply.Question)
	}
	connections := 0
	for range clients.Range {
		connections++
	}
	assert.Equal(t, 3, connections)
}
