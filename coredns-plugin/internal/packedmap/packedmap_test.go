package packedmap

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// model is what a Map should hold.
type model map[string]string

func (m model) put(key, value string) {
	m[key] = value
	if value == "" {
		delete(m, key)
	}
}

func (m model) sorted() (entries []Entry) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		entries = append(entries, Entry{key, m[key]})
	}
	return entries
}

// check holds every way to read a map to the model, around each of the keys.
func check(t *testing.T, m Map, want model, keys []string) {
	t.Helper()
	entries := want.sorted()
	at := func(i int) Entry {
		if i < 0 || i >= len(entries) {
			return Entry{}
		}
		return entries[i]
	}
	require.True(t, slices.Equal(entries, slices.Collect(m.From(""))), "the entries differ")
	require.Equal(t, [2]Entry{at(0), at(len(entries) - 1)}, [2]Entry{m.First(), m.Last()})
	for _, key := range keys {
		i, found := slices.BinarySearchFunc(entries, key, func(e Entry, key string) int { return strings.Compare(e.Key, key) })
		after := i
		if found {
			after++
		}
		var walked Entry
		for walked = range m.From(key) {
			break
		}
		require.Equal(t, want[key], m.Get(key), "%q", key)
		require.Equal(t, [5]Entry{at(i - 1), at(after - 1), at(i), at(i), at(after)},
			[5]Entry{m.Before(key), m.AtOrBefore(key), m.AtOrAfter(key), walked, m.After(key)}, "%q", key)
	}
	if len(entries) > 0 {
		checkShape(t, m.root)
	}
}

func checkShape(t *testing.T, n node) (depth int) {
	if n.children == nil {
		require.True(t, n.page.len() == 1 || n.page.len() > 1 && len(n.page) <= leafSize, "a leaf of %d bytes", len(n.page))
		return 1
	}
	require.True(t, len(n.children) == n.page.len()+1 && len(n.children) <= maxChildren, "%d children", len(n.children))
	depth = checkShape(t, n.children[0])
	for _, child := range n.children[1:] {
		require.True(t, checkShape(t, child) == depth, "the leaves are not equally deep")
	}
	return depth + 1
}

func TestEveryVersionMatchesAModel(t *testing.T) {
	// The prefixes and the few letters make keys that share much, have equal hints, and are prefixes of each other.
	prefixes := []string{"", "", "host-", strings.Repeat("p", 300)}
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		randomKey := func() string {
			key := prefixes[random.IntN(len(prefixes))]
			for range random.IntN(7) {
				key += []string{"\x00", "a", "b", "\xff"}[random.IntN(4)]
			}
			return key
		}
		var editor Editor
		var versions []Map
		var models []model
		now := model{}
		for round := range 12 {
			for step := range []int{1, 30, 2 * maxPending}[round%3] {
				key, value := randomKey(), fmt.Sprint(round, step)
				switch draw := random.IntN(1000); {
				case draw < round*80:
					value = ""
				case draw == 999:
					value += strings.Repeat("v", 70_000)
				case draw > 950:
					value += strings.Repeat("v", random.IntN(leafSize))
				}
				if seed%2 == 1 && step%3 == 0 {
					require.Equal(t, now[key], editor.Get(key))
				}
				editor.Put(key, value)
				now.put(key, value)
			}
			versions, models = append(versions, editor.Map()), append(models, maps.Clone(now))
		}
		for _, e := range now.sorted() {
			editor.Put(e.Key, "")
		}
		require.Zero(t, editor.Map())

		for i, version := range versions {
			keys := make([]string, 200)
			for k := range keys {
				keys[k] = randomKey()
			}
			check(t, version, models[i], keys)
		}
	}
}

// FuzzEditsMatchAModel reads each line as a byte for the size of a value, and a key.
func FuzzEditsMatchAModel(f *testing.F) {
	f.Add("\x01a\n\x20ab\n\xffb\n\x00a\n\x11\n\x10a\x00")
	f.Fuzz(func(t *testing.T, script string) {
		var editor Editor
		var keys []string
		want := model{}
		for line := range strings.SplitSeq(script, "\n") {
			if line == "" || len(line) > 1024 {
				editor.Map()
				continue
			}
			key, value := line[1:], strings.Repeat(line[:1], int(line[0])*int(line[0])/4)
			editor.Put(key, value)
			want.put(key, value)
			keys = append(keys, key, key[:len(key)/2])
		}
		check(t, editor.Map(), want, keys)
	})
}

func TestALargeValueIsNotCopiedWhenItsNeighboursChange(t *testing.T) {
	var editor Editor
	editor.Put("m", strings.Repeat("v", 64<<10))
	place := unsafe.StringData(editor.Get("m"))
	for _, change := range []Entry{{"n", "1"}, {"l", "1"}, {"ma", "1"}, {"n", ""}, {"l", ""}, {"ma", "2"}} {
		editor.Put(change.Key, change.Value)
		assert.Same(t, place, unsafe.StringData(editor.Get("m")), change)
	}
}

func TestAnEditCopiesOnlyItsPath(t *testing.T) {
	var editor Editor
	for i := range 50_000 {
		editor.Put(fmt.Sprintf("host-%05d", i), "an address")
	}
	m := editor.Map()
	depth := checkShape(t, m.root)
	assert.Equal(t, 4, depth)
	change := []Entry{{"host-25000", "an alias"}}
	assert.EqualValues(t, depth, testing.AllocsPerRun(10, func() { m.with(change) }))
	assert.Zero(t, testing.AllocsPerRun(10, func() { m.AtOrAfter("host-25000") }))
}
