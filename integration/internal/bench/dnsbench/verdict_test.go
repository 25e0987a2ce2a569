package dnsbench

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
)

func TestEitherBoundMeetsTheLatencyTarget(t *testing.T) {
	knot := []report.Value{{Subject: "Knot", Number: 300}}
	for _, c := range []struct {
		quiet, flooded float64
		peer           []report.Value
		want           string
	}{
		{100, 250, knot, "≤ 1 × Knot | met"},
		{200, 400, knot, "≤ 1 × twice quiet | met"},
		{100, 301, knot, "≤ 1 × Knot | MISSED"},
		{100, 250, nil, "≤ 1 × twice quiet | MISSED"},
	} {
		r := report.New(io.Discard)
		r.Add(floodVerdict(c.quiet, c.flooded, c.peer))
		require.Contains(t, r.Markdown(), c.want)
	}
}

func TestOursIsNeverItsOwnBestPeer(t *testing.T) {
	values := []report.Value{{Subject: "ours", Number: 9}, {Subject: "BIND", Number: 2}, {Subject: "Knot", Number: 3}}
	require.Equal(t, "Knot", best(report.Highest, values))
	require.Equal(t, "BIND", best(report.Lowest, values))
	require.Equal(t, "the best peer", best(report.Highest, values[:1]))
}
