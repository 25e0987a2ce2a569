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
package etcdstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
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
	local   store.Replica
	cluster *cluster
	prefix  string
	log     Logger
	name    string // of this process, for the turn

	ctx         context.Context // ends at Close
	cancel      context.CancelFunc
	start       sync.Once
	running     sync.WaitGroup
	news, hurry chan struct{}

	// turn is the revision of the turn that the next commit may end, or 0. Only Commit uses it.
	turn int64
	// writer goes into the next commit's position. Only Commit uses it.
	writer string

	mu            sync.Mutex
	applied       position // of the local copy
	waiting       []entry  // fetched, and not in the local copy yet
	serials       map[store.ID]uint32
	checkpoint    entry // the newest known, without its body
	checkpointing bool
	down          error         // why commits fail at once
	changed       chan struct{} // closed when waiting grows or down is set
}

// Open does not wait for etcd. The Store closes local.
func Open(config Config, local store.Replica, log Logger) (*Store, error) {
	c, err := newCluster(config)
	if err != nil {
		return nil, err
	}
	s := &Store{
		local: local, cluster: c, prefix: config.Prefix, log: log, name: rand.Text(), writer: rand.Text(),
		serials: map[store.ID]uint32{}, news: make(chan struct{}, 1), hurry: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	text, err := local.Position()
	if err == nil && text != "" {
		s.applied, err = parsePosition([]byte(text))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the local copy's place in the log: %w", err)
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

func newLog() position { return position{Format: format, Log: rand.Text(), ID: rand.Text()} }

// Load implements store.Store. Records that were made without etcd become the start of a log of their own, so that no
// other log is ever written over them.
func (s *Store) Load(fn func(store.Info, *zone.Zone)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.local.Load(func(info store.Info, z *zone.Zone) {
		s.serials[info.ID] = z.Head().Serial()
		fn(info, z)
	})
	if err == nil && s.applied == (position{}) && len(s.serials) > 0 {
		s.applied = newLog()
		err = s.local.CommitAt(store.Batch{}, s.applied.String())
	}
	if err == nil {
		s.start.Do(func() { s.running.Go(s.follow) })
	}
	return err
}

// Journal implements store.Store.
func (s *Store) Journal(id store.ID, apex dnsname.Name) iter.Seq2[journal.Entry, error] {
	return s.local.Journal(id, apex)
}

// Records implements store.Store.
func (s *Store) Records(info store.Info) (*zone.Zone, error) { return s.local.Records(info) }

// Receipt implements store.Store. The local copy may be behind, but then no commit goes in.
func (s *Store) Receipt(id store.MessageID) (store.Receipt, bool, error) { return s.local.Receipt(id) }

// Meta implements store.Store.
func (s *Store) Meta() (map[string]string, error) { return s.local.Meta() }

// News implements store.Shared.
func (s *Store) News() <-chan struct{} { return s.news }

// CatchUp implements store.Shared. Commits that came together share a sync, but a checkpoint stands alone.
func (s *Store) CatchUp(take func(store.Batch)) error {
	s.mu.Lock()
	entries := s.waiting
	s.mu.Unlock()
	for len(entries) > 0 {
		var commits []store.Batch
		all := store.Batch{Time: time.Now()}
		for _, e := range entries {
			if e.Parent == "" && len(commits) > 0 {
				break
			}
			batch, err := parseBody(e.body)
			if err != nil {
				return fmt.Errorf("commit %d: %w", e.Seq, err)
			}
			commits = append(commits, batch)
			all.Add(batch)
		}
		if err := s.keep(all, entries[len(commits)-1].position); err != nil {
			return err
		}
		for _, batch := range commits {
			take(batch)
		}
		entries = entries[len(commits):]
	}
	return nil
}

// keep puts commits that are in the log into the local copy.
func (s *Store) keep(batch store.Batch, at position) error {
	if err := s.local.CommitAt(batch, at.String()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range batch.Changes {
		if c.Zone != nil {
			s.serials[c.ID] = c.Zone.Head().Serial()
		}
	}
	for s.applied = at; len(s.waiting) > 0 && s.waiting[0].Seq <= at.Seq; {
		s.waiting[0], s.waiting = entry{}, s.waiting[1:]
	}
	return nil
}

// tip is the newest commit that is here. It needs s.mu.
func (s *Store) tip() position {
	if n := len(s.waiting); n > 0 {
		return s.waiting[n-1].position
	}
	return s.applied
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// wake needs s.mu.
func (s *Store) wake() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// setDown says why commits fail, or that they work. It logs the first of a run of like faults.
func (s *Store) setDown(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ctx.Err() != nil:
	case why != nil && (s.down == nil || !sameFault(why, s.down)):
		s.log.Errorf("updates get SERVFAIL, and queries go on from the local copy: %v", why)
	case why == nil && s.down != nil:
		s.log.Infof("etcd is in use again")
	}
	if s.down = why; why == nil {
		metrics.EtcdUp.WithLabelValues().Set(1)
	} else {
		metrics.EtcdUp.WithLabelValues().Set(0)
		s.wake()
	}
}

func sameFault(a, b error) bool {
	return errors.Is(a, errAway) && errors.Is(b, errAway) || a.Error() == b.Error()
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.mu.Lock()
	s.cancel() // under the lock, so that no checkpoint starts from here on
	s.mu.Unlock()
	s.running.Wait()
	s.cluster.close()
	return s.local.Close()
}
