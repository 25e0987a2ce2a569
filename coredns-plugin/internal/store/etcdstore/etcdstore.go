// Package etcdstore lets several servers share their zones, as one ordered log of commits in etcd. Each server keeps a
// whole copy in a local store, which is what it reads, so it starts and answers with etcd away. Under the prefix:
//
//	/head               the position of the newest commit; a commit goes in only if it was made on that one
//	/log/SEQ            a commit
//	/part/SEQ/ID/N      the body of a commit that is too large for one request
//	/checkpoint         every zone whole, as of some commit; the log before the previous checkpoint is deleted
//	/whole/SEQ/ID/N     the body of that
//	/writer/WRITER      the position of that writer's newest commit, which tells of commits that were trimmed
//	/seed               the position at which the prefix was filled
//	/turn               a server that lost a race, and is to commit next; it is for fairness, and safety does not rest on it
//
// format.go has the values. A transaction has at most 7 operations, and a request little more than partSize.
//
// A Store has four parts. The replica is the local copy, with the commits that wait to go into it. The follower reads the
// log into the replica, the committer appends to the log, and the checkpointer keeps the log short.
package etcdstore

import (
	"context"
	"crypto/rand"
	"iter"
	"sync"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Logger is the part of CoreDNS's logger that this package uses.
type Logger interface {
	Infof(format string, args ...any)
	Errorf(format string, args ...any)
}

// Store implements store.Shared.
type Store struct {
	local        store.Replica
	etcd         *keyspace
	replica      *replica
	follower     *follower
	committer    *committer
	checkpointer *checkpointer

	cancel  context.CancelFunc
	start   sync.Once
	running sync.WaitGroup
}

// Open does not wait for etcd. The Store closes local.
func Open(config Config, local store.Replica, log Logger) (*Store, error) {
	members, err := newCluster(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r, err := newReplica(ctx, local, log)
	if err != nil {
		cancel()
		return nil, err
	}
	etcd := &keyspace{ctx: ctx, cluster: members, prefix: config.Prefix, server: rand.Text()}
	s := &Store{local: local, etcd: etcd, replica: r, cancel: cancel}
	s.checkpointer = &checkpointer{etcd: etcd, replica: r, log: log}
	s.follower = &follower{etcd: etcd, replica: r, checkpointer: s.checkpointer, hurry: make(chan struct{}, 1)}
	s.committer = &committer{etcd: etcd, replica: r, follower: s.follower, checkpointer: s.checkpointer, writer: rand.Text()}
	return s, nil
}

func (s *Store) startFollowing() { s.start.Do(func() { s.running.Go(s.follower.run) }) }

// Load implements store.Store.
func (s *Store) Load(fn func(store.Info, *zone.Zone)) error {
	if err := s.replica.load(fn); err != nil {
		return err
	}
	s.startFollowing()
	return nil
}

// Commit implements store.Shared. After an error the commit may still be in the log. It then arrives by CatchUp, like any
// other server's, and before this server's next commit can go in, since that one is made on the same head.
func (s *Store) Commit(batch store.Batch) error {
	s.startFollowing()
	return s.committer.commit(batch)
}

// News implements store.Shared.
func (s *Store) News() <-chan struct{} { return s.replica.arrived }

// CatchUp implements store.Shared.
func (s *Store) CatchUp(take func(store.Batch)) error { return s.replica.catchUp(take) }

// Journal implements store.Store.
func (s *Store) Journal(id store.ID, apex dnsname.Name) iter.Seq2[journal.Entry, error] {
	return s.local.Journal(id, apex)
}

// History implements store.Store.
func (s *Store) History(id store.ID, apex dnsname.Name) iter.Seq2[journal.Entry, error] {
	return s.local.History(id, apex)
}

// Records implements store.Store.
func (s *Store) Records(info store.Info) (*zone.Zone, error) { return s.local.Records(info) }

// Receipt implements store.Store. The local copy may be behind, but then no commit goes in.
func (s *Store) Receipt(id store.MessageID) (store.Receipt, bool, error) { return s.local.Receipt(id) }

// Meta implements store.Store.
func (s *Store) Meta() (map[string]string, error) { return s.local.Meta() }

// Reclaim implements store.Store, for the local copy. etcd drops the records with its next checkpoints.
func (s *Store) Reclaim(ctx context.Context) error { return s.local.Reclaim(ctx) }

// Close implements store.Store.
func (s *Store) Close() error {
	s.cancel()
	s.checkpointer.wait()
	s.running.Wait()
	s.etcd.cluster.close()
	return s.local.Close()
}
