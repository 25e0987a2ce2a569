package etcdstore

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

const (
	// A turn lasts so long, and longer for each part that its server has to send. Then another may take it.
	turnTime, turnTimePerPart = 250 * time.Millisecond, 250 * time.Millisecond
	maxTurnTime               = 30 * time.Second
	// turnCheck is how often a waiting server looks at the turn, since one that ends with no change brings no news.
	turnCheck = 10 * time.Millisecond

	// watchGrace is how long a commit that lost waits for the watch, before it asks for what it missed.
	watchGrace = 20 * time.Millisecond
)

// turn is the value of that key.
type turn struct {
	Server string        `json:"server"`
	Time   time.Duration `json:"time"`
}

// standing is what a commit that did not go in was told.
type standing struct {
	head     position // zero if there is none
	landed   bool     // an earlier try did go in
	turn     turn
	revision int64 // of the turn
}

// Commit implements store.Shared. After an error the commit may still be in the log. It then comes as news, like any
// other server's, and before this server's next commit can go in: that is made on the same head.
func (s *Store) Commit(batch store.Batch) error {
	s.start.Do(func() { s.running.Go(s.follow) })
	s.mu.Lock()
	base, down := s.applied, s.down
	s.mu.Unlock()
	if down != nil {
		return store.ErrDown
	}
	body, err := appendBatch(nil, batch)
	if err != nil {
		return err
	}
	e := entry{position: base, Parent: base.ID, body: body}
	e.Seq, e.ID, e.Size, e.Bytes = base.Seq+1, rand.Text(), len(e.body), base.Bytes+uint64(len(e.body))
	e.Format, e.Writer = format, s.writer

	err = s.append(base, &e)
	switch {
	case errors.Is(err, store.ErrBehind):
		metrics.EtcdConflicts.WithLabelValues().Inc()
		s.dropParts(e)
		return err
	case err != nil:
		if s.writer = rand.Text(); !errors.Is(err, store.ErrDown) {
			s.setDown(err)
			signal(s.hurry)
		}
		return store.ErrDown
	case batch.Empty():
		return nil
	}
	if err := s.keep(batch, e.position); err != nil {
		return err
	}
	s.considerCheckpoint(base.Bytes, e.Bytes)
	return nil
}

// append puts e in the log, if base is the head. For an empty one it only checks that.
func (s *Store) append(base position, e *entry) error {
	if e.Size > partSize {
		if err := s.putParts("/part/", e); err != nil {
			return err
		}
	}
	for {
		lost, err := s.try(base, e)
		if s.turn = 0; err != nil || lost == nil {
			return err
		}
		ours := lost.turn.Server == s.name
		if ours {
			s.turn = lost.revision
		}
		switch {
		case lost.landed:
			return nil
		case lost.head != base || base == position{}:
			return s.awaitLog(base, lost.head)
		case ours:
			continue
		}
		if err := s.awaitTurn(lost); err != nil && (!errors.Is(err, store.ErrBehind) || s.isBehind(*e)) {
			return err
		}
	}
}

// awaitTurn returns store.ErrBehind once a commit has come, and nil if another server's turn ends with none.
func (s *Store) awaitTurn(lost *standing) error {
	for end := time.Now().Add(min(lost.turn.Time, maxTurnTime)); time.Now().Before(end); {
		ctx, cancel := context.WithTimeout(s.ctx, turnCheck)
		err := s.await(ctx, func() bool { return len(s.waiting) > 0 })
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		reply, err := s.cluster.do(s.ctx, clientv3.OpGet(s.prefix+"/turn"))
		if err != nil || len(reply.Get().Kvs) == 0 || reply.Get().Kvs[0].ModRevision != lost.revision {
			return err
		}
	}
	s.turn = lost.revision // its server has gone quiet
	return nil
}

// isBehind reports whether the commit that has come in e's place is another's. It may be e itself, from a try that was
// held up on its way, and a checkpoint does not say.
func (s *Store) isBehind(e entry) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.waiting[0]
	return next.Parent != "" && next.position != e.position
}

// try is one transaction, sent again until there is an answer. It returns nil if the commit went in.
func (s *Store) try(base position, e *entry) (*standing, error) {
	head, turnKey, writerKey := s.prefix+"/head", s.prefix+"/turn", s.writerKey(e.Writer)
	won := []clientv3.Op{clientv3.OpDelete(turnKey)}
	if e.Size > 0 {
		won = append(won, clientv3.OpPut(s.logKey(e.Seq), e.value()), clientv3.OpPut(head, e.String()), clientv3.OpPut(writerKey, e.String()))
	}
	claim, err := json.Marshal(turn{s.name, turnTime + time.Duration(e.Size/partSize)*turnTimePerPart})
	if err != nil {
		return nil, err
	}
	reply, err := s.cluster.do(s.ctx, clientv3.OpTxn(
		[]clientv3.Cmp{
			clientv3.Compare(clientv3.Value(head), "=", base.String()), clientv3.Compare(clientv3.ModRevision(turnKey), "=", s.turn),
		},
		won,
		[]clientv3.Op{
			clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.Version(turnKey), "=", 0)}, []clientv3.Op{clientv3.OpPut(turnKey, string(claim))}, nil),
			clientv3.OpGet(head), clientv3.OpGet(writerKey), clientv3.OpGet(turnKey),
		},
	))
	if err != nil || reply.Txn().Succeeded {
		return nil, err
	}

	var lost standing
	if kv := found(reply, 1); kv != nil {
		if lost.head, err = parsePosition(kv.Value); err != nil {
			return nil, err
		}
	}
	lost.landed = string(found(reply, 2).GetValue()) == e.String()
	if kv := found(reply, 3); kv != nil {
		lost.revision = kv.ModRevision
		_ = json.Unmarshal(kv.Value, &lost.turn) // one that cannot be read is over at once
	}
	return &lost, nil
}

// awaitLog returns store.ErrBehind once the commits up to head are here.
func (s *Store) awaitLog(base, head position) error {
	nudge := time.AfterFunc(watchGrace, func() { signal(s.hurry) })
	defer nudge.Stop()
	if head == (position{}) {
		s.mu.Lock()
		s.checkpoint = entry{}
		s.mu.Unlock()
	}
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	err := s.await(ctx, func() bool {
		if head == (position{}) { // etcd is empty, and is being filled
			return s.tip() != base || s.checkpoint.position == base && base != position{}
		}
		return s.tip() != base && s.tip().Seq >= head.Seq
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: this server is still reading the log", errAway)
	}
	return err
}

// await returns store.ErrBehind once arrived, which is called under s.mu, is true.
func (s *Store) await(ctx context.Context, arrived func() bool) error {
	for {
		s.mu.Lock()
		done, down, changed := arrived(), s.down, s.changed
		s.mu.Unlock()
		switch {
		case done:
			return store.ErrBehind
		case down != nil:
			return store.ErrDown
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Store) logKey(seq uint64) string { return s.prefix + numbered("/log/", seq) }

func (s *Store) writerKey(writer string) string { return s.prefix + "/writer/" + writer }

func numbered(dir string, seq uint64) string { return fmt.Sprintf("%s%020d", dir, seq) }
