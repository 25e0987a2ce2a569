package etcdstore

import (
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

const (
	// A checkpoint follows so many bytes of the log, or as many as the last one had. So writing them at most doubles
	// what commits cost, and etcd holds a small multiple of the records.
	checkpointEvery = 4 << 20
	// checkpointJournals is shared between the zones' journals in a checkpoint.
	checkpointJournals = 16 << 20
)

// considerCheckpoint starts one if this server's commit, which took the log from one size to another, made it due. If
// that server fails, the next stretch of the log picks another.
func (s *Store) considerCheckpoint(before, after uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	since, every := min(s.checkpoint.Bytes, before), interval(s.checkpoint)
	if (before-since)/every == (after-since)/every || s.checkpointing || s.ctx.Err() != nil {
		return
	}
	s.checkpointing = true
	s.running.Go(func() {
		if err := s.replaceCheckpoint(); err != nil && s.ctx.Err() == nil {
			s.log.Errorf("etcd's log grows until a checkpoint is written, and this one was not: %v", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.checkpointing = false
	})
}

func interval(last entry) uint64 { return uint64(max(checkpointEvery, last.Size)) }

// replaceCheckpoint keeps the log since the old checkpoint, so that a server which lags a little need not load the new.
func (s *Store) replaceCheckpoint() error {
	key := s.prefix + "/checkpoint"
	reply, err := s.cluster.do(s.ctx, clientv3.OpGet(key))
	if err != nil || len(reply.Get().Kvs) == 0 {
		return err
	}
	kv := reply.Get().Kvs[0]
	old, err := parseEntry(kv.Value)
	if err != nil {
		return err
	}
	s.mu.Lock()
	due := s.applied.Log == old.Log && s.applied.Bytes >= old.Bytes+interval(old)/2 // or another server has just done it
	s.mu.Unlock()
	if !due {
		return nil
	}
	e, err := s.stageCheckpoint()
	if err != nil {
		return err
	}
	before := func(dir string, seq uint64) clientv3.Op {
		return clientv3.OpDelete(s.prefix+dir, clientv3.WithRange(s.prefix+numbered(dir, seq)))
	}
	return s.putCheckpoint(e, clientv3.Compare(clientv3.ModRevision(key), "=", kv.ModRevision),
		before("/log/", old.Seq+1), before("/part/", old.Seq+1), before("/whole/", e.Seq))
}

// seed fills an empty prefix from the local copy.
func (s *Store) seed() error {
	e, err := s.stageCheckpoint()
	if err != nil {
		return err
	}
	head := s.prefix + "/head"
	drop := func(dir string) clientv3.Op { return clientv3.OpDelete(s.prefix+dir, clientv3.WithPrefix()) }
	return s.putCheckpoint(e, clientv3.Compare(clientv3.Version(head), "=", 0), clientv3.OpPut(head, e.String()),
		clientv3.OpPut(s.prefix+"/seed", e.String()), drop("/log/"), drop("/part/"), drop("/writer/"))
}

func (s *Store) stageCheckpoint() (e entry, err error) {
	s.mu.Lock()
	journalBytes := min(store.JournalBytes, checkpointJournals/max(len(s.serials), 1))
	s.mu.Unlock()
	at, err := s.local.Export(journalBytes, func(batch store.Batch) (err error) {
		e.body, err = appendBatch(e.body, batch)
		return errors.Join(err, s.ctx.Err())
	})
	if e.position, e.Size = newLog(), len(e.body); err == nil && at != "" {
		e.position, err = parsePosition([]byte(at))
	}
	if err != nil {
		return e, fmt.Errorf("reading the local copy: %w", err)
	}
	err = s.putParts("/whole/", &e)
	return e, err
}

// putCheckpoint stores e if the condition holds. If not, another server was first, or else an earlier try of this one.
func (s *Store) putCheckpoint(e entry, condition clientv3.Cmp, also ...clientv3.Op) error {
	key := s.prefix + "/checkpoint"
	reply, err := s.cluster.do(s.ctx, clientv3.OpTxn(
		[]clientv3.Cmp{condition}, append(also, clientv3.OpPut(key, e.value())), []clientv3.Op{clientv3.OpGet(key)},
	))
	if err != nil {
		return err
	}
	if !reply.Txn().Succeeded {
		if kv := found(reply, 0); kv == nil || string(kv.Value) != e.value() {
			s.dropParts(e)
			return nil
		}
	} else if e.Size > 0 {
		s.log.Infof("wrote a checkpoint of %d bytes to etcd", e.Size)
	}
	return nil
}

// checkWasInLog finds out whether a commit that etcd no longer holds was trimmed, or was lost when etcd went back to a
// snapshot. A writer's commits follow one another, so a later one of the same writer vouches for it. Of those before
// the seed there is no record, and only covers can tell.
func (s *Store) checkWasInLog(commit position) error {
	reply, err := s.cluster.do(s.ctx, clientv3.OpTxn(nil, []clientv3.Op{
		clientv3.OpGet(s.writerKey(commit.Writer)), clientv3.OpGet(s.prefix + "/seed"),
	}, nil))
	if err != nil || commit.Writer == "" {
		return err
	}
	for _, kv := range []*mvccpb.KeyValue{found(reply, 0), found(reply, 1)} {
		if kv == nil {
			continue
		}
		if p, err := parsePosition(kv.Value); err != nil || p == commit || p.Seq > commit.Seq {
			return err
		}
	}
	return errDiverged
}

// covers reports whether a checkpoint has all that the local copy has. One that follows from the local copy does.
func (s *Store) covers(e entry) (bool, error) {
	batch, err := parseBody(e.body)
	if err != nil {
		return false, err
	}
	meta, err := s.local.Meta()
	if err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if local := lineage.New(meta).Mark(); local.Store != "" && len(s.serials) > 0 {
		return lineage.New(batch.Meta).Compare("", local) == lineage.None, nil
	}
	// A copy that format 1 wrote has no position. Serials can tell, unless a tenant has since wrapped one around.
	covered := 0
	for _, c := range batch.Changes {
		if serial, ok := s.serials[c.ID]; ok && c.Zone != nil && !zone.SerialAfter(serial, c.Zone.Head().Serial()) {
			covered++
		}
	}
	return covered == len(s.serials), nil
}
