package servers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// world is a tracker with a clock, a log, and the pool default.
type world struct {
	*testing.T
	tracker  *Tracker
	storage  *storetest.Storage
	clock    time.Time
	writes   uint64 // Those of the other packages.
	life     uint64
	warnings []string
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, storage: &storetest.Storage{}, clock: time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC), life: 1}
	w.restart()
	return w
}

func (w *world) Warn(message string, _ ...any) { w.warnings = append(w.warnings, message) }

func (w *world) restart() {
	w.writes = 0
	w.tracker = New(w.storage, func() uint64 { return w.writes }, func() time.Time { return w.clock }, w)
}

func (w *world) restore(snapshot map[string][]byte) {
	w.storage = storetest.From(snapshot)
	w.restart()
}

func (w *world) poll(q query) feedlog.Page { return w.pollWithReset(q, "") }

// pollWithReset takes a second.
func (w *world) pollWithReset(q query, reset feed.Reset) feedlog.Page {
	w.Helper()
	w.clock = w.clock.Add(time.Second)
	page := feedlog.Page{
		Page:     feed.Page{Time: w.clock, Reset: reset, Domain: dnsname.MustParse("example.net"), Pool: &feed.Pool{Name: "default"}},
		PoolLife: w.life,
	}
	require.NoError(w, w.tracker.Poll(w.Context(), &page, q.report()))
	return page
}

// exchange sends a server's stamp, and returns the one that it gets.
func (w *world) exchange(server string, stamp time.Time) time.Time {
	return w.poll(query{"server": server, "stamp": stamp.Format(time.RFC3339Nano)}).Stamp
}

func (w *world) pool() Pool {
	pool, err := w.tracker.Pool(w.Context(), "default", w.life)
	require.NoError(w, err)
	return pool
}

func (w *world) notice() Restore {
	notice, err := w.tracker.LastRestore(w.Context())
	require.NoError(w, err)
	return notice
}
