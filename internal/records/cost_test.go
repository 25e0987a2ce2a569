package records

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// fileOf reads a file in which each line has two numbers: the high and the low byte of its own.
func fileOf(t *testing.T, count int, line string) *zonefile.File {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, line+"\n", i>>8, i&255)
	}
	file, err := zonefile.Read(text.String(), zone, zonefile.DotlessIsRelative)
	require.NoError(t, err)
	return file
}

func never(dns.RR) bool { return false }

func TestALargeSetIsSearchedByItsIndex(t *testing.T) {
	for _, line := range []string{"x A 10.0.%d.%d", "x AAAA fd00::%d:%d", "x TXT %d %d", "x MX %d Mail%d"} {
		rrs := fileOf(t, 1000, line).Records
		found := lookupOf(rrs[:500])
		for i, rr := range rrs {
			assert.Equal(t, i < 500, found.has(rr), rr)
		}
		assert.Len(t, found.positions, 500, "each search compares one record")
	}
	found := lookupOf(fileOf(t, 100, "x MX %d Mail%d").Records)
	assert.True(t, found.has(fileOf(t, 1, "x MX %d mAIL%d").Records[0]), "names are equal in any case")
}

func TestAnImportAllocatesInProportionToItsRecords(t *testing.T) {
	const count, mostForEach = 4000, 4000
	for name, c := range map[string]struct{ there, wanted string }{
		"new names":            {"", "h%d-%d A 10.0.0.1"},
		"one name, pruned":     {"x A 10.0.%d.%d", "h%d-%d A 10.0.0.1"},
		"one name, again":      {"x A 10.0.%d.%d", "x A 10.0.%d.%d"},
		"one name that is new": {"", "x A 10.0.%d.%d"},
		"glue":                 {"", "d%[1]d-%[2]d NS ns.d%[1]d-%[2]d\nns.d%[1]d-%[2]d A 10.0.0.1"},
	} {
		file := fileOf(t, count, c.wanted)
		d := (&Publisher{Zones: []string{zone}}).draft(t.Context())
		d.takeIn(zone, fileOf(t, min(len(c.there), 1)*count, c.there).Records)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		found, err := d.importRecords(zone, file, importRules{prune: true})
		if err == nil {
			_, err = d.compile(never)
		}
		runtime.ReadMemStats(&after)
		if err != nil {
			assert.ErrorContains(t, err, "spread the records over more names", name)
		}
		assert.Zero(t, found.conflicts.count, name)
		assert.Less(t, int(after.TotalAlloc-before.TotalAlloc)/len(file.Records), mostForEach, name)
	}
}

func TestPlanningAndCompilingEndWithTheirContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	d := (&Publisher{Zones: []string{zone}}).draft(ctx)
	d.takeIn(zone, nil)
	file := fileOf(t, 2, "h%d-%d A 10.0.0.1")
	_, err := d.importRecords(zone, file, importRules{})
	require.NoError(t, err)

	cancel()
	_, err = d.importRecords(zone, file, importRules{})
	assert.ErrorIs(t, err, context.Canceled)
	_, err = d.compile(never)
	assert.ErrorIs(t, err, context.Canceled)
}
