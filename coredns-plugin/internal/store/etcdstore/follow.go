package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// checkEvery is how often the head is read, which finds a watch that has gone silent, and an etcd that was replaced.
	checkEvery = time.Second
	retryAfter = 200 * time.Millisecond

	maxFetch = 1000 // commits in one answer
)

const mend = "to keep this server's records, stop the other servers, delete the prefix in etcd, and start them with an " +
	"empty data_dir; to keep etcd's, start this server with an empty data_dir"

var (
	errForeign  = errors.New("the records in data_dir are not from the log in etcd: check etcd_prefix; or, " + mend)
	errDiverged = errors.New("data_dir has commits that etcd lacks, as after etcd was restored from a snapshot: " + mend)

	// errMissed means that what came does not follow what is here, or has no room.
	errMissed = errors.New("the local copy cannot keep up with the log")
)

// follower reads the commits of other servers into the replica, and finds out when etcd is back.
type follower struct {
	etcd         *keyspace
	replica      *replica
	checkpointer *checkpointer
	hurry        chan struct{}  // asks for a read of the log before the next check is due
	opening      sync.WaitGroup // the goroutines that open watches
}

// run returns when the Store is closed.
func (f *follower) run() {
	defer f.opening.Wait()
	for f.etcd.ctx.Err() == nil {
		revision, err := f.fetch()
		if errors.Is(err, errMissed) || errors.Is(err, errDamaged) { // The log may have been trimmed during the read.
			f.pause(retryAfter)
			revision, err = f.fetch()
		}
		if err == nil {
			err = f.checkWritable()
		}
		f.replica.setDown(err)
		switch {
		case err == nil:
			f.watch(revision)
		case errors.Is(err, errAway), errors.Is(err, errMissed):
			f.pause(retryAfter)
		default: // Only the operator can mend this, and each login costs etcd a slow hash.
			f.pause(checkEvery)
		}
	}
}

// checkWritable finds an etcd that can be read and not written, as it is full, or the user may only read. etcd judges
// a transaction by both of its branches, so this one need not write.
func (f *follower) checkWritable() error {
	_, err := f.etcd.do(clientv3.OpTxn(nil, nil, []clientv3.Op{clientv3.OpPut(f.etcd.prefix+"/turn", "")}))
	return err
}

func (f *follower) pause(length time.Duration) {
	select {
	case <-time.After(length):
	case <-f.etcd.ctx.Done():
	}
}

// fetch reads the log to its end, and returns etcd's revision there.
func (f *follower) fetch() (revision int64, err error) {
	for limit := int64(1); ; {
		now := f.replica.snapshot()
		tip := now.tip()
		endOfLog := clientv3.GetPrefixRangeEnd(f.etcd.prefix + "/log/")
		reply, err := f.etcd.do(clientv3.OpTxn(nil, []clientv3.Op{
			clientv3.OpGet(f.etcd.prefix + "/head"), clientv3.OpGet(f.etcd.prefix + "/checkpoint"),
			clientv3.OpGet(f.etcd.logKey(tip.Seq+1), clientv3.WithRange(endOfLog), clientv3.WithLimit(limit)),
		}, nil))
		if err != nil {
			return 0, err
		}
		if found(reply, 0) == nil {
			if len(now.waiting) > 0 { // These must be in the local copy before etcd is filled from it.
				signal(f.replica.arrived)
				return 0, errMissed
			}
			if err := f.checkpointer.seed(); err != nil {
				return 0, err
			}
			continue
		}
		head, err := parsePosition(found(reply, 0).Value)
		if err != nil {
			return 0, err
		}
		if err := f.takeIn(tip, head, found(reply, 1), reply.Txn().Responses[2].GetResponseRange().Kvs); err != nil {
			return 0, err
		}
		tip = f.tip()
		if tip.Seq >= head.Seq {
			return reply.Txn().Header.Revision, nil
		}
		// An answer is to be about as large as a part, so that it comes within one try on a slow link too.
		average := (head.Bytes-tip.Bytes)/(head.Seq-tip.Seq) + 1
		limit = int64(min(partSize/average+1, maxFetch))
	}
}

// takeIn takes the commits that follow tip, or the checkpoint where the log does not reach back to it.
func (f *follower) takeIn(tip, head position, stored *mvccpb.KeyValue, log []*mvccpb.KeyValue) error {
	checkpoint, err := parseEntry(stored.GetValue())
	if err != nil {
		return err
	}
	f.replica.setCheckpoint(checkpoint)

	joined := tip.inLog()
	switch {
	case tip == head:
		return nil
	case joined && tip.Log != head.Log:
		return errForeign
	case joined && tip.Seq >= head.Seq:
		return errDiverged
	case joined && len(log) > 0 && string(log[0].Key) == f.etcd.logKey(tip.Seq+1):
		return f.takeCommits(log)
	case joined && checkpoint.Seq <= tip.Seq:
		return fmt.Errorf("commit %d is missing: %w", tip.Seq+1, errDamaged)
	}
	if err := f.checkpointer.checkWasInLog(tip); err != nil {
		return err
	}
	if err := f.etcd.getParts(&checkpoint); err != nil {
		return err
	}
	covered, err := f.checkpointer.covers(checkpoint)
	if err != nil {
		return err
	}
	if !covered {
		return errDiverged
	}
	return f.replica.offer(checkpoint)
}

func (f *follower) takeCommits(log []*mvccpb.KeyValue) error {
	for _, kv := range log {
		e, err := parseEntry(kv.Value)
		if err != nil {
			return err
		}
		if e.isCheckpoint() || string(kv.Key) != f.etcd.logKey(e.Seq) {
			return errDamaged
		}
		if e.Seq <= f.tip().Seq { // This server has it already, as it mostly has its own.
			continue
		}
		if err := f.etcd.getParts(&e); err != nil {
			return err
		}
		if err := f.replica.offer(e); err != nil {
			return err
		}
	}
	return nil
}

// watch takes commits as they come, and returns when the log must be read anew.
func (f *follower) watch(revision int64) {
	ctx, cancel := context.WithCancel(f.etcd.ctx)
	defer cancel()
	// Opening a watch waits for etcd, and the checks must go on meanwhile.
	starting := make(chan clientv3.WatchChan, 1)
	f.opening.Go(func() { starting <- f.etcd.cluster.watch(ctx, f.etcd.prefix+"/log/", revision+1) })

	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	var events clientv3.WatchChan
	heard := false // from the watch, since the last check
	for {
		select {
		case events = <-starting:
			continue
		case response, open := <-events:
			if !open || response.Err() != nil {
				f.pause(retryAfter)
				return
			}
			log := make([]*mvccpb.KeyValue, len(response.Events))
			for i, event := range response.Events {
				log[i] = event.Kv
			}
			if err := f.takeCommits(log); err != nil {
				return
			}
			heard = true
			continue
		case <-ctx.Done():
			return
		case <-f.hurry:
		case <-ticker.C:
		}
		working := f.checkWatch(heard)
		if !working {
			return
		}
		heard = false
	}
}

// checkWatch reads the log, and reports whether the watch can stay. One that said nothing while the log grew cannot.
func (f *follower) checkWatch(heard bool) bool {
	before := f.replica.snapshot()
	if before.down != nil {
		return false
	}
	_, err := f.fetch()
	if errors.Is(err, errAway) {
		f.replica.setDown(err)
	}
	return err == nil && (heard || f.tip() == before.tip())
}

func (f *follower) tip() position { return f.replica.snapshot().tip() }
