package certificates

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

const (
	// barredMark starts the name of a record that bars a key, before the key's ID.
	barredMark = "barred."
	// maxBars is how many barred keys a tenant keeps. A compromise is never refused: an old bar makes room.
	maxBars = 10_000
	// unknownHolder stands for whoever had a certificate that is no longer on record.
	unknownHolder = "unknown"
	// unknownWorkload is the same where a workload made the report, so that its reports lift no bar of an administrator's.
	unknownWorkload = "unknown-workload"
)

// bar is the record of a barred key. Those that v0.1.0 stored are empty, and so count as the tenant's own and oldest.
type bar struct {
	At int64 `json:"at,omitempty"`
	// Holder is the workload whose certificate had the key, as in entry, or empty for the tenant itself.
	Holder string `json:"holder,omitempty"`
}

func (x *index) isBarred(key string) bool {
	_, barred := x.barred[key]
	return barred
}

// putBar bars a key, unless it is barred. The caller must hold f.changing exclusively.
func (f *folder) putBar(ctx context.Context, key, holder string) error {
	var barred bool
	var full map[string]*bar
	err := f.withIndex(ctx, func(x *index) error {
		barred = x.isBarred(key)
		if !barred && len(x.barred) >= maxBars {
			full = maps.Clone(x.barred)
		}
		return nil
	})
	if err != nil || barred {
		return err
	}
	if full != nil {
		if err := f.makeRoomForBar(ctx, full); err != nil {
			return err
		}
	}
	b := &bar{At: f.now().Unix(), Holder: holder}
	err = store.Put(ctx, f.storage, f.prefix+barredMark+key, b)
	return f.lockAndNoteWrite(err, func(x *index) { x.barred[key] = b })
}

// makeRoomForBar lifts the oldest bar of the holder that has the most. So a workload that reports key after key lifts its
// own bars, and nobody else's.
func (f *folder) makeRoomForBar(ctx context.Context, bars map[string]*bar) error {
	if err := f.readBars(ctx, bars); err != nil {
		return err
	}
	counts := map[string]int{}
	for _, b := range bars {
		counts[b.Holder]++
	}
	oldest := slices.MinFunc(slices.Collect(maps.Keys(bars)), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[bars[b].Holder], counts[bars[a].Holder]), cmp.Compare(bars[a].At, bars[b].At))
	})
	return f.deleteBar(ctx, oldest)
}

// readBars fills in the bars that only a listing has shown, both in bars and in the index.
func (f *folder) readBars(ctx context.Context, bars map[string]*bar) error {
	var unread []string
	for key, b := range bars {
		if b == nil {
			unread = append(unread, key)
		}
	}
	stored, err := store.GetAll[bar](ctx, f.storage, f.prefix+barredMark, unread)
	if err != nil {
		return err
	}
	return f.withIndex(ctx, func(x *index) error {
		for i, key := range unread {
			bars[key] = cmp.Or(stored[i], &bar{})
			if x.isBarred(key) {
				x.barred[key] = bars[key]
			}
		}
		return nil
	})
}

func (f *folder) deleteBar(ctx context.Context, key string) error {
	err := store.Delete(ctx, f.storage, f.prefix+barredMark+key)
	return f.lockAndNoteWrite(err, func(x *index) { delete(x.barred, key) })
}
