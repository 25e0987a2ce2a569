package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// checkEvery is how often the head is read, which finds a watch that has gone silent, and an etcd that was replaced.
	checkEvery = time.Second
	retryAfter = 200 * time.Millisecond

	maxFetch = 1000 // commits in one answer
	// maxWaiting bounds the bytes that wait for the local copy, but for one commit.
	maxWaiting = 64 << 20
)

const mend = "to keep this server's records, stop the other servers, delete the prefix in etcd, and start them with an " +
	"empty data_dir; to keep etcd's, start this server with an empty data_dir"

var (
	errForeign  = errors.New("the records in data_dir are not from the log in etcd: check etcd_prefix; or, " + mend)
	errDiverged = errors.New("data_dir has commits that etcd lacks, as after etcd was restored from a snapshot: " + mend)

	// errMissed means that what came does not follow what is here, or has no room.
	errMissed = errors.New("the local copy cannot keep up with the log")
)

// follow keeps the commits of other servers coming, and finds out when etcd is back.
func (s *Store) follow() {
	for s.ctx.Err() == nil {
		revision, err := s.fetch()
		if errors.Is(err, errMissed) || errors.Is(err, errDamaged) { // the log may have been trimmed under the read
			s.pause(retryAfter)
			revision, err = s.fetch()
		}
		if err == nil {
			err = s.checkWritable()
		}
		switch s.setDown(err); {
		case err == nil:
			s.watch(revision)
		case errors.Is(err, errAway), errors.Is(err, errMissed):
			s.pause(retryAfter)
		default: // it waits for the operator, and each login costs etcd a slow hash
			s.pause(checkEvery)
		}
	}
}

// checkWritable finds an etcd that can be read and not written, as it is full, or the user may only read. etcd judges
// a transaction by both of its branches, so this one need not write.
func (s *Store) checkWritable() error {
	_, err := s.cluster.do(s.ctx, clientv3.OpTxn(nil, nil, []clientv3.Op{clientv3.OpPut(s.prefix+"/turn", "")}))
	return err
}

func (s *Store) pause(length time.Duration) {
	select {
	case <-time.After(length):
	case <-s.ctx.Done():
	}
}

// fetch reads the log to its end, and returns etcd's revision there.
func (s *Store) fetch() (revision int64, err error) {
	for limit := int64(1); ; {
		s.mu.Lock()
		tip, settled := s.tip(), len(s.waiting) == 0
		s.mu.Unlock()
		reply, err := s.cluster.do(s.ctx, clientv3.OpTxn(nil, []clientv3.Op{
			clientv3.OpGet(s.prefix + "/head"), clientv3.OpGet(s.prefix + "/checkpoint"),
			clientv3.OpGet(s.logKey(tip.Seq+1), clientv3.WithRange(clientv3.GetPrefixRangeEnd(s.prefix+"/log/")), clientv3.WithLimit(limit)),
		}, nil))
		if err != nil {
			return 0, err
		}
		if found(reply, 0) == nil {
			if !settled {
				signal(s.news)
				return 0, errMissed
			}
			if err := s.seed(); err != nil {
				return 0, err
			}
			continue
		}
		head, err := parsePosition(found(reply, 0).Value)
		if err != nil {
			return 0, err
		}
		if err := s.takeIn(tip, head, found(reply, 1), reply.Txn().Responses[2].GetResponseRange().Kvs); err != nil {
			return 0, err
		}
		s.mu.Lock()
		tip = s.tip()
		s.mu.Unlock()
		if tip.Seq >= head.Seq {
			return reply.Txn().Header.Revision, nil
		}
		// An answer is to be about as large as a part, so that it comes within one try on a slow link too.
		average := (head.Bytes-tip.Bytes)/(head.Seq-tip.Seq) + 1
		limit = int64(min(partSize/average+1, maxFetch))
	}
}

// takeIn takes the commits that follow tip, or the checkpoint where the log does not reach back to it.
func (s *Store) takeIn(tip, head position, stored *mvccpb.KeyValue, log []*mvccpb.KeyValue) error {
	checkpoint, err := parseEntry(stored.GetValue())
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.checkpoint = checkpoint
	s.wake()
	s.mu.Unlock()

	joined := tip != position{}
	switch {
	case tip == head:
		return nil
	case joined && tip.Log != head.Log:
		return errForeign
	case joined && tip.Seq >= head.Seq:
		return errDiverged
	case joined && len(log) > 0 && string(log[0].Key) == s.logKey(tip.Seq+1):
		return s.takeCommits(log)
	case joined && checkpoint.Seq <= tip.Seq:
		return fmt.Errorf("commit %d is missing: %w", tip.Seq+1, errDamaged)
	}
	if err := s.checkWasInLog(tip); err != nil {
		return err
	}
	if err := s.getParts(&checkpoint); err != nil {
		return err
	}
	if ok, err := s.covers(checkpoint); err != nil {
		return err
	} else if !ok {
		return errDiverged
	}
	return s.offer(checkpoint)
}

func (s *Store) takeCommits(log []*mvccpb.KeyValue) error {
	for _, kv := range log {
		e, err := parseEntry(kv.Value)
		if err == nil && (e.Parent == "" || string(kv.Key) != s.logKey(e.Seq)) {
			err = errDamaged
		}
		s.mu.Lock()
		known := e.Seq <= s.tip().Seq // as this server's own mostly are
		s.mu.Unlock()
		if err == nil && !known {
			if err = s.getParts(&e); err == nil {
				err = s.offer(e)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// offer queues a commit, or a checkpoint, for CatchUp.
func (s *Store) offer(e entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer signal(s.news)
	switch tip := s.tip(); {
	case tip != position{} && e.Seq <= tip.Seq:
		return nil
	case len(s.waiting) > 0 && tip.Bytes-s.waiting[0].Bytes+uint64(s.waiting[0].Size) > maxWaiting, e.Parent != "" && e.Seq != tip.Seq+1:
		return errMissed
	case e.Parent != "" && e.Parent != tip.ID:
		return errDiverged
	}
	s.waiting = append(s.waiting, e)
	s.wake()
	return nil
}

// watch takes commits as they come, and returns when the log must be read anew.
func (s *Store) watch(revision int64) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	// Opening a watch waits for etcd, and the checks must go on meanwhile.
	starting := make(chan clientv3.WatchChan, 1)
	s.running.Go(func() { starting <- s.cluster.watch(ctx, s.prefix+"/log/", revision+1) })

	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	var events clientv3.WatchChan
	for heard := false; ; {
		select {
		case events = <-starting:
			continue
		case news, open := <-events:
			if !open || news.Err() != nil {
				s.pause(retryAfter)
				return
			}
			log := make([]*mvccpb.KeyValue, len(news.Events))
			for i, event := range news.Events {
				log[i] = event.Kv
			}
			if heard = true; s.takeCommits(log) != nil {
				return
			}
			continue
		case <-ctx.Done():
			return
		case <-s.hurry:
		case <-ticker.C:
		}
		s.mu.Lock()
		before, down := s.tip(), s.down
		s.mu.Unlock()
		if down != nil {
			return
		}
		_, err := s.fetch()
		if errors.Is(err, errAway) {
			s.setDown(err)
		}
		s.mu.Lock()
		silent := !heard && s.tip() != before
		s.mu.Unlock()
		if heard = false; err != nil || silent {
			return
		}
	}
}

// found is the key that a transaction's nth operation read, or nil.
func found(reply clientv3.OpResponse, n int) *mvccpb.KeyValue {
	if kvs := reply.Txn().Responses[n].GetResponseRange().GetKvs(); len(kvs) > 0 {
		return kvs[0]
	}
	return nil
}
