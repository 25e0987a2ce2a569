package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/bench/neighbourbench"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// A run fails on any wrong rcode or missing record, so one that ends well has passed those checks on every server.
func TestAQuickRunMeasuresEveryPartAndLeavesOnlyItsProfiles(t *testing.T) {
	stacktest.HostBinary(t)
	stacktest.Built(t, stack.PluginBinary)
	stacktest.Built(t, stack.CoreDNSBinary)
	stacktest.Built(t, stack.CLIBinary)
	dir, err := os.MkdirTemp("", "bench-") //nolint:usetesting // Below t.TempDir, Knot's socket outgrows the 108 bytes of a path.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	profiles := filepath.Join(t.TempDir(), "profiles")
	var table, progress strings.Builder
	err = run(t.Context(), []string{"-quick", "-runs", "1", "-dir", dir, "-profile", profiles}, &table, &progress)
	if errors.Is(err, machine.ErrUnfit) {
		stacktest.Missing(t, err)
	}
	require.NoError(t, err, progress.String())

	rows := map[string]int{}
	for _, row := range strings.Split(strings.TrimSpace(table.String()), "\n")[2:] {
		part := strings.Fields(row)[1]
		rows[part]++
		require.NotRegexp(t, `not measured|NaN|Inf`, row)
		if part == "queries" || part == "updates" {
			require.Regexp(t, `ours: [\d.,]+; BIND: [\d.,]+; Knot: [\d.,]+; PowerDNS: [\d.,]+ \| [\d.]+ × `, row)
		}
	}
	for _, g := range groups {
		for _, part := range g.parts {
			require.Positive(t, rows[part], "no row of %s in\n%s", part, &table)
		}
	}
	want := map[string]int{"queries": 4, "updates": 4, "latency": 4, "streams": 4, "scale": 10, "dnssec": 8, "dnssec-enable": 4}
	require.Subset(t, rows, want, table.String())
	require.Equal(t, 5, rows["plugins"], table.String())
	require.Equal(t, 8, rows["memory"], table.String())
	require.Equal(t, 14, rows["tenants"], table.String())
	require.Equal(t, 8*len(neighbourbench.LoadNames()), rows[neighbourbench.Part], table.String())
	for _, name := range []string{"queries-ours", "updates-into-one-zone-ours", "latency-ours", "updates-10x-tenants", "heap-ours"} {
		require.FileExists(t, filepath.Join(profiles, name+".pprof"))
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestAMissingToolIsNamedWithItsPackage(t *testing.T) {
	t.Setenv("BAO", stacktest.HostBinary(t).Path)
	t.Setenv("PATH", t.TempDir())
	err := run(t.Context(), []string{"-only", "queries", "-dir", t.TempDir()}, io.Discard, io.Discard)
	require.ErrorContains(t, err, "dnsperf is not on PATH: install it (Debian: dnsperf)")
}

func TestABadFlagSaysWhatToGive(t *testing.T) {
	for args, want := range map[string]string{
		"-only query":       `there is no "query": choose from queries, updates, latency, streams`,
		"-servers ours,nsd": `there is no "nsd": choose from ours, bind, knot, powerdns`,
		"-loads loud":       `there is no "loud": choose from records, zone-churn`,
		"-load-time 0":      "at most 10m",
		"-tenants 1000":     "give more than 1000",
		"-runs 0":           "give 1 to 100",
		"queries":           "name parts with -only",
	} {
		require.ErrorContains(t, run(t.Context(), strings.Fields(args), io.Discard, io.Discard), want)
	}
}
