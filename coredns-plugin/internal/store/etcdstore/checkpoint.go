package etcdstore

import (
	"errors"
	"fmt"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

const (
	// A checkpoint follows this many bytes of the log, or as many as the last one had. So writing them at most doubles
	// what commits cost, and etcd holds a small multiple of the records.
	checkpointEvery = 4 << 20
	// checkpointHistory is shared between the zones' histories in a checkpoint. etcd holds several times this.
	checkpointHistory = 128 << 20
)

// checkpointer writes every zone whole to etcd, so that the log before that can be deleted. It also judges whether a
// checkpoint may replace the local copy.
type checkpointer struct {
	etcd    *keyspace
	replica *replica
	log     Logger

	// writing is held while a checkpoint is written in the background.
	writing sync.Mutex
}

// startIfDue starts a checkpoint if this server's commit, which took the log from one size to another, made it due. If
// this server fails, the next stretch of the log picks another.
func (c *checkpointer) startIfDue(before, after uint64) {
	last := c.replica.snapshot().checkpoint
	since := min(last.Bytes, before)
	if (before-since)/interval(last) == (after-since)/interval(last) {
		return
	}
	idle := c.writing.TryLock()
	if !idle {
		return
	}
	go func() {
		defer c.writing.Unlock()
		if err := c.replaceCheckpoint(); err != nil && c.etcd.ctx.Err() == nil {
			c.log.Errorf("etcd's log grows until a checkpoint is written, and this one was not: %v", err)
		}
	}()
}

// wait returns when no checkpoint is being written. One that starts after the Store is closed ends at its first request.
func (c *checkpointer) wait() {
	c.writing.Lock()
	defer c.writing.Unlock()
}

func interval(last entry) uint64 { return uint64(max(checkpointEvery, last.Size)) }

// replaceCheckpoint keeps the log since the old checkpoint, so that a server which lags a little need not load the new.
func (c *checkpointer) replaceCheckpoint() error {
	key := c.etcd.prefix + "/checkpoint"
	reply, err := c.etcd.do(clientv3.OpGet(key))
	if err != nil || len(reply.Get().Kvs) == 0 {
		return err
	}
	kv := reply.Get().Kvs[0]
	old, err := parseEntry(kv.Value)
	if err != nil {
		return err
	}
	applied := c.replica.snapshot().applied
	if applied.Log != old.Log || applied.Bytes < old.Bytes+interval(old)/2 { // Another server has just written one.
		return nil
	}
	e, err := c.stageCheckpoint()
	if err != nil {
		return err
	}
	before := func(dir string, seq uint64) clientv3.Op {
		return clientv3.OpDelete(c.etcd.prefix+dir, clientv3.WithRange(c.etcd.prefix+numbered(dir, seq)))
	}
	return c.putCheckpoint(e, clientv3.Compare(clientv3.ModRevision(key), "=", kv.ModRevision),
		before("/log/", old.Seq+1), before("/part/", old.Seq+1), before("/whole/", e.Seq))
}

// seed fills an empty prefix from the local copy.
func (c *checkpointer) seed() error {
	e, err := c.stageCheckpoint()
	if err != nil {
		return err
	}
	head := c.etcd.prefix + "/head"
	drop := func(dir string) clientv3.Op { return clientv3.OpDelete(c.etcd.prefix+dir, clientv3.WithPrefix()) }
	return c.putCheckpoint(e, clientv3.Compare(clientv3.Version(head), "=", 0), clientv3.OpPut(head, e.String()),
		clientv3.OpPut(c.etcd.prefix+"/seed", e.String()), drop("/log/"), drop("/part/"), drop("/writer/"))
}

// stageCheckpoint puts the local copy into etcd as parts, which nothing refers to yet.
func (c *checkpointer) stageCheckpoint() (e entry, err error) {
	at, err := c.replica.local.Export(checkpointHistory, func(batch store.Batch) (err error) {
		e.body, err = appendBatch(e.body, batch)
		return errors.Join(err, c.etcd.ctx.Err())
	})
	e.position = newLog()
	e.Size = len(e.body)
	if err == nil && at != "" {
		e.position, err = parsePosition([]byte(at))
	}
	if err != nil {
		return e, fmt.Errorf("reading the local copy: %w", err)
	}
	err = c.etcd.putParts("/whole/", &e)
	return e, err
}

// putCheckpoint stores e if the condition holds. If not, another server was first, or else an earlier try of this one.
func (c *checkpointer) putCheckpoint(e entry, condition clientv3.Cmp, also ...clientv3.Op) error {
	key := c.etcd.prefix + "/checkpoint"
	reply, err := c.etcd.do(clientv3.OpTxn(
		[]clientv3.Cmp{condition}, append(also, clientv3.OpPut(key, e.value())), []clientv3.Op{clientv3.OpGet(key)},
	))
	if err != nil {
		return err
	}
	if !reply.Txn().Succeeded {
		if kv := found(reply, 0); kv == nil || string(kv.Value) != e.value() {
			c.etcd.dropParts(e)
			return nil
		}
	} else if e.Size > 0 {
		c.log.Infof("wrote a checkpoint of %d bytes to etcd", e.Size)
	}
	return nil
}

// checkWasInLog finds out whether a commit that etcd no longer holds was trimmed, or was lost when etcd went back to a
// snapshot. A writer's commits follow one another, so a later one of the same writer vouches for it. Of those before
// the seed there is no record, and only covers can tell.
func (c *checkpointer) checkWasInLog(commit position) error {
	reply, err := c.etcd.do(clientv3.OpTxn(nil, []clientv3.Op{
		clientv3.OpGet(c.etcd.writerKey(commit.Writer)), clientv3.OpGet(c.etcd.prefix + "/seed"),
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
func (c *checkpointer) covers(e entry) (bool, error) {
	batch, err := parseBody(e.body)
	if err != nil {
		return false, err
	}
	meta, err := c.replica.local.Meta()
	if err != nil {
		return false, err
	}
	zones := c.replica.localZones()
	if local := lineage.New(meta).Mark(); local.Store != "" && len(zones) > 0 {
		return lineage.New(batch.Meta).Compare("", local) == lineage.None, nil
	}
	// A copy that format 1 wrote has no position. Serials can tell, unless a tenant has since wrapped one around.
	covered := 0
	for _, change := range batch.Changes {
		if z, ok := zones[change.ID]; ok && change.Zone != nil && !zone.SerialAfter(z.serial, change.Zone.Head().Serial()) {
			covered++
		}
	}
	return covered == len(zones), nil
}
