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
	// A turn lasts turnTime, and longer for each part that its server has to send. Then another may take it.
	turnTime, turnTimePerPart = 250 * time.Millisecond, 250 * time.Millisecond
	maxTurnTime               = 30 * time.Second
	// turnCheck is how often a waiting server looks at the turn, since one that ends with no change sends no event.
	turnCheck = 10 * time.Millisecond

	// watchGrace is how long a commit that lost waits for the watch, before it asks for what it missed.
	watchGrace = 20 * time.Millisecond
)

// turn is the value of the key /turn.
type turn struct {
	Server string        `json:"server"`
	Time   time.Duration `json:"time"`
}

// committer appends this server's commits to the log. It makes one at a time, and so needs no lock.
type committer struct {
	etcd         *keyspace
	replica      *replica
	follower     *follower
	checkpointer *checkpointer

	turnRevision int64  // of the turn that the next commit may end, or 0
	writer       string // goes into the next commit's position
}

// conflict is what etcd held when a transaction did not go in.
type conflict struct {
	head     position // zero if there is none
	landed   bool     // an earlier try did go in
	turn     turn
	revision int64 // of the turn
}

func (c *committer) commit(batch store.Batch) error {
	now := c.replica.snapshot()
	if now.down != nil {
		return store.ErrDown
	}
	body, err := appendBatch(nil, batch)
	if err != nil {
		return err
	}
	base := now.applied
	next := position{
		Format: format, Log: base.Log, Seq: base.Seq + 1, ID: rand.Text(), Bytes: base.Bytes + uint64(len(body)), Writer: c.writer,
	}
	e := entry{position: next, Parent: base.ID, Size: len(body), body: body}

	err = c.append(base, &e)
	switch {
	case errors.Is(err, store.ErrBehind):
		metrics.EtcdConflicts.WithLabelValues().Inc()
		c.etcd.dropParts(e)
		return err
	case err != nil:
		c.writer = rand.Text() // The outcome is unknown, so this writer's later commits must not vouch for it.
		if !errors.Is(err, store.ErrDown) {
			c.replica.setDown(err)
			signal(c.follower.hurry)
		}
		return store.ErrDown
	case batch.Empty():
		return nil
	}
	if err := c.replica.apply(batch, e.position); err != nil {
		return err
	}
	c.checkpointer.startIfDue(base.Bytes, e.Bytes)
	return nil
}

// append puts e in the log, if base is the head. For an empty one it only checks that.
func (c *committer) append(base position, e *entry) error {
	if e.Size > partSize {
		if err := c.etcd.putParts("/part/", e); err != nil {
			return err
		}
	}
	for {
		lost, err := c.try(base, e)
		c.turnRevision = 0
		if err != nil || lost == nil {
			return err
		}
		ours := lost.turn.Server == c.etcd.server
		if ours {
			c.turnRevision = lost.revision
		}
		switch {
		case lost.landed:
			return nil
		case lost.head != base || !base.inLog():
			return c.awaitLog(base, lost.head)
		case ours:
			continue
		}
		err = c.awaitTurn(lost)
		if errors.Is(err, store.ErrBehind) && !c.isBehind(*e) {
			continue // The next try finds out whether the commit that came is this one.
		}
		if err != nil {
			return err
		}
	}
}

// awaitTurn returns store.ErrBehind once a commit has come, and nil if another server's turn ends with none.
func (c *committer) awaitTurn(lost *conflict) error {
	for end := time.Now().Add(min(lost.turn.Time, maxTurnTime)); time.Now().Before(end); {
		ctx, cancel := context.WithTimeout(c.etcd.ctx, turnCheck)
		err := c.replica.await(ctx, func(now progress) bool { return len(now.waiting) > 0 })
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		reply, err := c.etcd.do(clientv3.OpGet(c.etcd.prefix + "/turn"))
		if err != nil || len(reply.Get().Kvs) == 0 || reply.Get().Kvs[0].ModRevision != lost.revision {
			return err
		}
	}
	c.turnRevision = lost.revision // The server that holds the turn has gone quiet, so this one may end it.
	return nil
}

// isBehind reports whether the commit that has come in e's place is another's. It may be e itself, from a try that was
// held up on its way, and a checkpoint does not say.
func (c *committer) isBehind(e entry) bool {
	next := c.replica.snapshot().waiting[0]
	return !next.isCheckpoint() && next.position != e.position
}

// try is one transaction, sent again until there is an answer. It returns nil if the commit went in.
func (c *committer) try(base position, e *entry) (*conflict, error) {
	head, turnKey, writerKey := c.etcd.prefix+"/head", c.etcd.prefix+"/turn", c.etcd.writerKey(e.Writer)
	won := []clientv3.Op{clientv3.OpDelete(turnKey)}
	if e.Size > 0 {
		won = append(won,
			clientv3.OpPut(c.etcd.logKey(e.Seq), e.value()),
			clientv3.OpPut(head, e.String()),
			clientv3.OpPut(writerKey, e.String()),
		)
	}
	claim, err := json.Marshal(turn{c.etcd.server, turnTime + time.Duration(e.Size/partSize)*turnTimePerPart})
	if err != nil {
		return nil, err
	}
	conditions := []clientv3.Cmp{
		clientv3.Compare(clientv3.Value(head), "=", base.String()),
		clientv3.Compare(clientv3.ModRevision(turnKey), "=", c.turnRevision),
	}
	// A server that loses claims the next turn if that is free, and reads why it lost.
	turnIsFree := clientv3.Compare(clientv3.Version(turnKey), "=", 0)
	claimTurn := clientv3.OpTxn([]clientv3.Cmp{turnIsFree}, []clientv3.Op{clientv3.OpPut(turnKey, string(claim))}, nil)
	otherwise := []clientv3.Op{claimTurn, clientv3.OpGet(head), clientv3.OpGet(writerKey), clientv3.OpGet(turnKey)}
	reply, err := c.etcd.do(clientv3.OpTxn(conditions, won, otherwise))
	if err != nil || reply.Txn().Succeeded {
		return nil, err
	}

	var lost conflict
	if kv := found(reply, 1); kv != nil {
		lost.head, err = parsePosition(kv.Value)
		if err != nil {
			return nil, err
		}
	}
	lost.landed = string(found(reply, 2).GetValue()) == e.String()
	if kv := found(reply, 3); kv != nil {
		lost.revision = kv.ModRevision
		_ = json.Unmarshal(kv.Value, &lost.turn) // A turn that cannot be read is over at once.
	}
	return &lost, nil
}

// awaitLog returns store.ErrBehind once the commits up to head are here.
func (c *committer) awaitLog(base, head position) error {
	nudge := time.AfterFunc(watchGrace, func() { signal(c.follower.hurry) })
	defer nudge.Stop()
	if !head.inLog() {
		c.replica.setCheckpoint(entry{})
	}
	ctx, cancel := context.WithTimeout(c.etcd.ctx, requestTimeout)
	defer cancel()
	err := c.replica.await(ctx, func(now progress) bool {
		if !head.inLog() { // etcd is empty, and is being filled.
			return now.tip() != base || now.checkpoint.position == base && base.inLog()
		}
		return now.tip() != base && now.tip().Seq >= head.Seq
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: this server is still reading the log", errAway)
	}
	return err
}
