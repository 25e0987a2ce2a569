package transport

import (
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/fastpath"
)

// fullBatch is the size at which replies are written, although more requests have come.
const fullBatch = 8 << 10

// batch gathers the fast path's replies to one connection, for one write. A connection has one only from a request until
// that write, so an idle one has none.
type batch struct {
	pool    *batchPool
	queries fastpath.Queries
	request datagram.Request
	room    [fastpath.MaxStreamReply]byte
	replies []byte // each with its length in front
}

// batchPool belongs to one socket, since a batch keeps the series of the last route that it served. The zero value is ready.
type batchPool struct{ free sync.Pool }

// take returns an empty batch for the requests that have just come from a connection.
func (p *batchPool) take(c *connection) *batch {
	b, ok := p.free.Get().(*batch)
	if !ok {
		b = &batch{pool: p}
	}
	b.request = datagram.Request{From: datagram.Peer{Addr: c.from}, At: time.Now()}
	return b
}

func (b *batch) release() {
	b.replies = b.replies[:0]
	b.pool.free.Put(b)
}

// answer reports whether the fast path has dealt with the request.
func (b *batch) answer(r *fastpath.Route, raw []byte) bool {
	b.request.Data = raw
	reply, done := b.queries.Answer(r, &b.request, b.room[:0])
	if reply != nil {
		b.replies = appendFramed(b.replies, reply)
	}
	return done
}

func (b *batch) full() bool { return len(b.replies) >= fullBatch }
