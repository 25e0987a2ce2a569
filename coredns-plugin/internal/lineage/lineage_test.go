package lineage

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/api/feed"
)

func commit(l *Lineage, times int) feed.Mark {
	for range times {
		l.Stored(l.Next())
	}
	return l.Mark()
}

// restart is a new run on a copy of the store.
func restart(l *Lineage) *Lineage { return New(maps.Clone(l.meta)) }

func TestAStoreCoversItsOwnPastAcrossRestarts(t *testing.T) {
	l := New(map[string]string{})
	assert.Equal(t, None, l.Compare("p", feed.Mark{}), "a site's first server")
	first := commit(l, 2)
	l = restart(l)
	second := commit(l, 1)
	assert.Equal(t, first.Store, second.Store)
	assert.Equal(t, None, restart(l).Compare("p", first))
	assert.Equal(t, None, restart(l).Compare("p", second))
}

func TestAnOlderCopyStaysBehindHoweverManyCommitsItMakes(t *testing.T) {
	l := New(map[string]string{})
	commit(l, 1)
	older := restart(l)
	mark := commit(l, 1)
	assert.Equal(t, Behind, older.Compare("p", mark))
	commit(older, 10)
	assert.Equal(t, Behind, older.Compare("p", mark))
}

func TestATakeoverCoversOnlyItsPoolsMarksUpToItsTime(t *testing.T) {
	lost, l := commit(New(map[string]string{}), 1), New(map[string]string{})
	assert.Equal(t, NewStore, l.Compare("p", lost))

	lost.At = time.Unix(100, 5)
	l.Stored(Takeover("p", lost.At))
	assert.Equal(t, None, l.Compare("p", lost))
	assert.Equal(t, NewStore, l.Compare("other", lost))
	lost.At = lost.At.Add(-time.Hour)
	assert.Equal(t, None, l.Compare("p", lost), "as a restored engine has it")
	lost.At = time.Unix(100, 6)
	assert.Equal(t, NewStore, l.Compare("p", lost), "the other store has gone on")
}
