package etcdstore

import (
	"fmt"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// To report such a commit as behind would have its updates decided, and committed, a second time.
func TestATryThatLandsWhileTheNextWaitsForTheTurnIsKnownAsOurs(t *testing.T) {
	etcd := startEtcd(t)
	s := open(t, etcd, "/p", vfs.NewMem()).current()
	_, err := etcd.Put(t.Context(), "/p/turn", fmt.Sprintf(`{"server": "another", "time": %d}`, maxTurnTime))
	require.NoError(t, err)
	base := s.applied
	e := entry{position: base, Parent: base.ID, Size: 1, body: []byte{0}}
	e.Seq, e.ID, e.Writer = base.Seq+1, "delayed", s.writer

	outcome := make(chan error)
	go func() { outcome <- s.append(base, &e) }()
	time.Sleep(100 * time.Millisecond) // nothing shows that it waits, and if it does not yet, the outcome is the same
	_, err = etcd.Txn(t.Context()).Then(
		clientv3.OpPut(s.logKey(e.Seq), e.value()), clientv3.OpPut("/p/head", e.String()), clientv3.OpPut(s.writerKey(e.Writer), e.String()),
	).Commit()
	require.NoError(t, err)
	require.NoError(t, <-outcome)
}
