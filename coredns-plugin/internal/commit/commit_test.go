package commit_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

// hookedStore lets a test decide the fate of each commit. As a shared store, it gets its news from the test.
type hookedStore struct {
	store.Store
	before func(store.Batch) error
}

func (s *hookedStore) Commit(b store.Batch) error {
	if s.before != nil {
		if err := s.before(b); err != nil {
			return err
		}
	}
	return s.Store.Commit(b)
}

type sharedStore struct {
	*hookedStore
	news []store.Batch
}

func (*sharedStore) News() <-chan struct{} { return nil }

func (s *sharedStore) CatchUp(take func(store.Batch)) error {
	for _, b := range s.news {
		take(b)
	}
	s.news = nil
	return nil
}

func adding(t *testing.T, z *zoneset.Zone, line string) *commit.Job {
	return &commit.Job{Tenant: z.Tenant.ID, Decide: func(b *commit.Batch, _ time.Time) ([]commit.Edit, *refusal.Refusal) {
		return []commit.Edit{coretest.Put(t, b, z, line)}, nil
	}}
}

func TestAChangeIsStoredThenVisibleThenPublishedThenAnswered(t *testing.T) {
	s := &hookedStore{Store: coretest.Store(t)}
	c := coretest.Committer(t, s)
	z := coretest.CreateZones(t, c, dnstest.Origin)
	var steps []string
	note := func(step string) { steps = append(steps, fmt.Sprint(step, " ", z.Records().Usage().Records)) }
	s.before = func(store.Batch) error {
		note("stored")
		return nil
	}
	c.Subscribe(func(e commit.Event) {
		assert.Equal(t, []*zoneset.Zone{z}, e.Changed)
		note("published")
	})
	require.Nil(t, c.Do(adding(t, z, "a TXT a")))
	note("answered")
	assert.Equal(t, []string{"stored 0", "published 1", "answered 1"}, steps)

	reopened := coretest.Committer(t, s.Store)
	assert.Equal(t, dnstest.Dump(z.Records()), dnstest.Dump(reopened.Zones.Pool(coretest.Pool).Index().Zone(z.Name).Records()))
	assert.Equal(t, c.Lineage.Mark(), reopened.Lineage.Mark())
}

func TestACommitThatFailsIsSeenByNobody(t *testing.T) {
	s := &hookedStore{Store: coretest.Store(t)}
	c := coretest.Committer(t, s)
	z := coretest.CreateZones(t, c, dnstest.Origin)
	mark := c.Lineage.Mark()
	c.Subscribe(func(commit.Event) { t.Error("a subscriber was called") })
	s.before = func(store.Batch) error { return errors.New("the disk is full") }

	assert.Equal(t, refusal.Store, c.Do(adding(t, z, "a TXT a")).Rule)
	assert.Empty(t, dnstest.Dump(z.Records()))
	assert.Equal(t, mark, c.Lineage.Mark())
}

func TestTenantsTakeTurnsAndAPanicCostsOnlyItsOwnJob(t *testing.T) {
	c := coretest.Committer(t, coretest.Store(t))
	done := make(chan string, 5)
	c.Between(func() {
		for _, name := range []string{"a1", "a2", "a3", "b1", "b2"} {
			decide := func(*commit.Batch, time.Time) ([]commit.Edit, *refusal.Refusal) {
				if name == "a2" {
					panic("a bug")
				}
				return nil, nil
			}
			report := func(refused *refusal.Refusal) { done <- fmt.Sprint(name, " ", refused == nil) }
			c.Submit(&commit.Job{Tenant: zoneset.TenantID{Name: dnstest.Name(name[:1])}, Decide: decide, Done: report})
		}
	})
	assert.Equal(t, []string{"a1 true", "b1 true", "a2 false", "b2 true", "a3 true"}, []string{<-done, <-done, <-done, <-done, <-done})
}

func TestAJobThatLosesARaceIsDecidedAgainOnTheWinnersChange(t *testing.T) {
	s := &sharedStore{hookedStore: &hookedStore{Store: coretest.Store(t)}}
	c := coretest.Committer(t, s)
	z := coretest.CreateZones(t, c, dnstest.Origin)
	var local []bool
	c.Subscribe(func(e commit.Event) { local = append(local, e.Local) })
	theirs := dnstest.Put(t, z.Records(), "theirs TXT a")
	s.before = func(store.Batch) error {
		s.before = nil
		s.news = []store.Batch{{Changes: []store.Change{{ID: z.ID, Zone: zone.New(z.Name, theirs.After.Head()), Writes: theirs.Writes}}}}
		return store.ErrBehind
	}

	require.Nil(t, c.Do(adding(t, z, "ours TXT a")))
	assert.ElementsMatch(t, []string{`ours 60 TXT "a"`, `theirs 60 TXT "a"`}, dnstest.Dump(z.Records()))
	assert.EqualValues(t, 3, z.Records().Head().Serial())
	assert.Equal(t, []bool{false, true}, local)
}
