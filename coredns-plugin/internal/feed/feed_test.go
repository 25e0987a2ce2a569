package feed

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
)

// documented is the example page of the contract.
func documented(t testing.TB) []byte {
	doc, err := os.ReadFile("../../../docs/feed.md")
	if os.IsNotExist(err) {
		t.Skip("the docs are not beside this module")
	}
	require.NoError(t, err)
	return regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(doc)[1]
}

func TestANewerFormatIsRefused(t *testing.T) {
	assert.ErrorContains(t, (&Page{Format: format + 1, Version: "v"}).Check(), "upgrade the DNS server")
	assert.ErrorContains(t, (&Page{}).Check(), "check mount")
}

func TestTheDocumentedPageIsAccepted(t *testing.T) {
	var page Page
	require.NoError(t, json.Unmarshal(documented(t), &page))
	require.NoError(t, page.Check())
	assert.Len(t, page.Tenants[0].Zones, 2)
}

func FuzzACheckedPageCanBeSaved(f *testing.F) {
	f.Add(documented(f))
	f.Fuzz(func(t *testing.T, raw []byte) {
		var page, again Page
		if json.Unmarshal(raw, &page) != nil || page.Check() != nil {
			return
		}
		if saved, err := json.Marshal(page); err == nil {
			require.NoError(t, json.Unmarshal(saved, &again))
			require.NoError(t, again.Check())
		}
	})
}

func TestAnEntryThatCannotBeReadCostsNoOther(t *testing.T) {
	var page Page
	require.NoError(t, json.Unmarshal([]byte(`{"format": 1, "version": "v", "time": "2030-01-01T00:00:00Z",
		"peers": [{"name": "p", "address": "somewhere", "key": {"name": "p.pool."}}],
		"tenants": [
			{"name": "a", "zone": "a.test.", "peers": [{"name": "mute", "key": {"secret": "AA=="}}], "keys": [
				{"name": "pattern.", "secret": "AA==", "names": ["{x}.a.test."]}, {"name": "type.", "secret": "AA==", "types": [70000]},
				{"name": "bare."}, {"name": "good.", "secret": "AA=="}]},
			{"name": "b", "zone": "b.test.", "allow_update_from": ["anywhere"]},
			{"name": "c", "zone": "c.test."}]}`), &page))
	require.NoError(t, page.Check())
	assert.Len(t, page.Faults, 6)
	require.Len(t, page.Tenants, 2)
	assert.Equal(t, "[good.] [b.test.]", fmt.Sprint([]dnsname.Name{page.Tenants[0].AllKeys()[0].Name}, page.Unreadable))
	assert.Len(t, page.Tenants[0].AllKeys(), 1)
	assert.Equal(t, []Peer{{Name: "p", Key: Key{Name: dnsname.MustParse("p.pool.")}, DeletedAt: page.Time}}, page.Peers)
}

type idleSink struct{}

func (idleSink) Query() Query              { return Query{Version: "v"} }
func (idleSink) Apply(*Page) (bool, error) { return false, nil }
func (idleSink) Polled(error)              {}
func (idleSink) Slow()                     {}

type slowSink struct {
	idleSink
	told atomic.Int32
}

func (s *slowSink) Slow() { s.told.Add(1) }

func TestASlowSourceIsToldOfOnceAndNobodyWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var delay atomic.Int64
		sink := new(slowSink)
		f := NewFollower(func(ctx context.Context, _ Query) (*Page, error) {
			select {
			case <-time.After(time.Duration(delay.Load())):
			case <-ctx.Done():
			}
			return &Page{Format: format, Version: "v"}, nil
		}, sink, time.Second)
		go f.Run(t.Context())

		for _, step := range []struct {
			delay time.Duration
			told  int32
			waits bool
		}{{time.Second, 0, true}, {20 * time.Second, 1, false}, {time.Second, 1, true}, {4 * time.Second, 2, false}} {
			delay.Store(int64(step.delay))
			time.Sleep(5 * time.Minute)
			assert.Equal(t, step.told, sink.told.Load())
			start := time.Now()
			<-f.Hurry()
			assert.Equal(t, step.waits, time.Since(start) > 0)
		}
	})
}

func TestPollsAreSeldomUntilKeysAreInUseAndNoKeyIsTrustedOnOldNews(t *testing.T) {
	for _, latency := range []time.Duration{time.Millisecond, 700 * time.Millisecond, 1400 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			var polls atomic.Int64
			var asOf atomic.Pointer[time.Time]
			f := NewFollower(func(ctx context.Context, _ Query) (*Page, error) {
				began := time.Now()
				select {
				case <-time.After(latency):
				case <-ctx.Done():
				}
				polls.Add(1)
				asOf.Store(&began)
				return &Page{Format: format, Version: "v"}, nil
			}, idleSink{}, 10*time.Second)
			go f.Run(t.Context())
			time.Sleep(95 * time.Second)
			assert.LessOrEqual(t, polls.Swap(0), int64(10))

			start := time.Now()
			for _, pause := range slices.Repeat([]time.Duration{10 * time.Millisecond, 300 * time.Millisecond, 0, 3 * time.Second}, 20) {
				time.Sleep(pause)
				arrived := time.Now()
				f.Busy()
				if f.Stale() {
					f.Refresh()
				}
				require.Less(t, arrived.Sub(*asOf.Load()), 2*time.Second, latency)
			}
			assert.LessOrEqual(t, polls.Load(), int64(time.Since(start)/time.Second)+1)
		})
	}
}

func TestAllWhoHurryShareOnePollThatBeginsAfterThem(t *testing.T) {
	began, finish := make(chan struct{}), make(chan struct{})
	f := NewFollower(func(context.Context, Query) (*Page, error) {
		began <- struct{}{}
		<-finish
		return &Page{Format: format, Version: "v"}, nil
	}, idleSink{}, time.Hour)
	go f.Run(t.Context())

	<-began
	first, second := f.Hurry(), f.Hurry()
	assert.Equal(t, first, second)
	finish <- struct{}{}
	<-began
	select {
	case <-first:
		t.Fatal("the poll that was already under way may have missed the news")
	default:
	}
	finish <- struct{}{}
	<-first
}
