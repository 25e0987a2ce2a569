package etcdstore

import (
	"context"
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

// turnReads tells of each read of the turn's key.
type turnReads struct {
	clientv3.KV
	seen chan struct{}
}

func (r *turnReads) Do(ctx context.Context, op clientv3.Op) (clientv3.OpResponse, error) {
	if op.IsGet() && string(op.KeyBytes()) == "/p/turn" {
		signal(r.seen)
	}
	return r.KV.Do(ctx, op)
}

// To report such a commit as behind would have its updates decided, and committed, a second time.
func TestATryThatLandsWhileTheNextWaitsForTheTurnIsKnownAsOurs(t *testing.T) {
	etcd := startEtcd(t)
	s := open(t, etcd, "/p", vfs.NewMem()).current()
	_, err := etcd.Put(t.Context(), "/p/turn", fmt.Sprintf(`{"server": "another", "time": %d}`, maxTurnTime))
	require.NoError(t, err)
	base := s.replica.snapshot().applied
	e := entry{position: base, Parent: base.ID, Size: 1, body: []byte{0}}
	e.Seq, e.ID, e.Writer = base.Seq+1, "delayed", s.committer.writer

	// The committer reads the turn's key alone only while it waits for that turn to end.
	waits := &turnReads{KV: etcd.KV, seen: make(chan struct{}, 1)}
	client, err := clientv3.New(clientv3.Config{Endpoints: etcd.Endpoints(), Logger: zap.NewNop()})
	require.NoError(t, err)
	client.KV = waits
	members := &cluster{endpoints: etcd.Endpoints(), current: client}
	defer members.close()
	s.committer.etcd = &keyspace{ctx: t.Context(), cluster: members, prefix: "/p", server: s.etcd.server}

	outcome := make(chan error)
	go func() { outcome <- s.committer.append(base, &e) }()
	<-waits.seen
	_, err = etcd.Txn(t.Context()).Then(
		clientv3.OpPut(s.etcd.logKey(e.Seq), e.value()), clientv3.OpPut("/p/head", e.String()),
		clientv3.OpPut(s.etcd.writerKey(e.Writer), e.String()),
	).Commit()
	require.NoError(t, err)
	require.NoError(t, <-outcome)
}

// fullEtcd refuses every request, and counts them.
type fullEtcd struct {
	clientv3.KV
	requests int
}

func (f *fullEtcd) Do(context.Context, clientv3.Op) (clientv3.OpResponse, error) {
	f.requests++
	return clientv3.OpResponse{}, rpctypes.ErrNoSpace
}

// If each commit asked an etcd that is away, each update would wait seconds for its SERVFAIL.
func TestAfterAFailureCommitsFailWithoutAskingEtcd(t *testing.T) {
	etcd, members := new(fullEtcd), new(cluster)
	c := &committer{
		etcd:     &keyspace{ctx: t.Context(), cluster: members},
		replica:  &replica{ctx: t.Context(), log: testLog{t}, changed: make(chan struct{})},
		follower: new(follower),
	}
	for range 100 {
		members.current = clientv3.NewCtxClient(t.Context())
		members.current.KV = etcd
		require.ErrorIs(t, c.commit(store.Batch{}), store.ErrDown)
	}
	require.Equal(t, 1, etcd.requests)
}
