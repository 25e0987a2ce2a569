// Package lineage gives a store an identity and a position, and tells whether it has all that a pool was served from.
//
// A count of commits would not do for a position, since an older copy of a store can make as many commits of its own.
// So each run of a server takes a random name, a position is a run and the number of a commit, and the store remembers
// the last commit of every run. All of that is in the store's meta values, so it moves to etcd and back with the records.
package lineage

import (
	"crypto/rand"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
)

// The keys of the meta values.
const (
	identityKey    = "store"
	positionKey    = "position"  // RUN.NUMBER of the last commit
	runPrefix      = "run/"      // and a run's name: the number of its last commit
	takeoverPrefix = "takeover/" // and a pool's name: the time of the last mark that this store replaces
)

// Gap says how a store falls short of a mark. The texts go to the engine, and into a metric's label.
type Gap string

// The gaps.
const (
	None     Gap = ""
	NewStore Gap = "new_store"
	Behind   Gap = "behind"
)

// Cause says in words why a store with this gap may not serve a pool.
func (g Gap) Cause() string {
	if g == NewStore {
		return "the pool was served from another store than this server's"
	}
	return "this server's store is an older copy, and lacks changes that were served"
}

// Lineage mirrors a store's meta values. It is safe for concurrent use.
type Lineage struct {
	run string

	mu   sync.Mutex
	meta map[string]string
}

// New starts a run on a store that has these meta values, and keeps the map.
func New(meta map[string]string) *Lineage { return &Lineage{run: randomName(), meta: meta} }

func randomName() string { return strings.ToLower(rand.Text()[:16]) }

// Next returns the meta values that the next commit must store. The first gives the store its identity.
func (l *Lineage) Next() map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, last := splitPosition(l.meta[positionKey])
	number := strconv.FormatUint(last+1, 10)
	next := map[string]string{positionKey: l.run + "." + number, runPrefix + l.run: number}
	if l.meta[identityKey] == "" {
		next[identityKey] = randomName()
	}
	return next
}

// Takeover returns the meta value by which a store replaces a pool's marks up to a time of the engine's. It covers the
// earlier marks too, because a restored engine comes back with one of those.
func Takeover(pool string, until time.Time) map[string]string {
	return map[string]string{takeoverPrefix + pool: until.UTC().Format(time.RFC3339Nano)}
}

// Stored takes in the meta values of a commit, this server's or another's, once it is durable.
func (l *Lineage) Stored(meta map[string]string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.Copy(l.meta, meta)
}

// Mark is the store's identity and position. Both are empty before the first commit.
func (l *Lineage) Mark() feed.Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	return feed.Mark{Store: l.meta[identityKey], Position: l.meta[positionKey]}
}

// Compare returns None if the store has the commit that a pool's mark names, or has taken the pool over since.
func (l *Lineage) Compare(pool string, mark feed.Mark) Gap {
	l.mu.Lock()
	defer l.mu.Unlock()
	replacedUntil, err := time.Parse(time.RFC3339Nano, l.meta[takeoverPrefix+pool])
	replaced := err == nil && !mark.At.After(replacedUntil)
	if mark.Store == "" || replaced {
		return None
	}
	if mark.Store != l.meta[identityKey] {
		return NewStore
	}
	run, wanted := splitPosition(mark.Position)
	have, _ := strconv.ParseUint(l.meta[runPrefix+run], 10, 64) // 0 for a run that never wrote to this store
	if have < wanted {
		return Behind
	}
	return None
}

func splitPosition(position string) (run string, number uint64) {
	run, digits, _ := strings.Cut(position, ".")
	number, _ = strconv.ParseUint(digits, 10, 64) // 0 before the first commit
	return run, number
}
