package report

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARowIsJudgedByItsTarget(t *testing.T) {
	values := []Value{{Subject: "ours", Number: 1500}, {Subject: "Knot", Number: 300}}
	for _, c := range []struct {
		row  Row
		want string
	}{
		{Row{Values: values}, "ours: 1,500; Knot: 300 |  |  | "},
		{Row{Values: values, Against: "Knot"}, "ours: 1,500; Knot: 300 | 5.00 × Knot |  | "},
		{Row{Values: values, Against: "Knot", Target: AtLeast(5)}, "ours: 1,500; Knot: 300 | 5.00 × Knot | ≥ 5 × Knot | met"},
		{Row{Values: values, Against: "Knot", Target: AtLeast(5.001)}, "ours: 1,500; Knot: 300 | 5.00 × Knot | ≥ 5.001 × Knot | MISSED"},
		{Row{Values: values, Against: "Knot", Target: AtMost(1)}, "ours: 1,500; Knot: 300 | 5.00 × Knot | ≤ 1 × Knot | MISSED"},
		{Row{Values: values, Against: "BIND", Target: AtMost(1)}, "ours: 1,500; Knot: 300 |  | ≤ 1 × BIND | not measured"},
		{Row{Values: values[1:], Against: "Knot", Target: AtMost(1)}, "Knot: 300 |  | ≤ 1 × Knot | not measured"},
		{Row{Values: []Value{{Number: 500}}, Target: AtMost(500)}, "500 |  | ≤ 500 ms | met"},
		{Row{Values: []Value{{Number: 501}}, Target: AtMost(500)}, "501 |  | ≤ 500 ms | MISSED"},
		{Row{Values: []Value{MedianOf("", []float64{600, 400, 450})}, Target: AtMost(500)}, "450 (400 to 600) |  | ≤ 500 ms | met"},
	} {
		r := New(io.Discard)
		c.row.Section, c.row.Measure, c.row.Unit = "part", "Measure", "ms"
		r.Add(c.row, Row{Measure: "One with no figure"})
		require.Equal(t, []string{"| part | Measure | ms | " + c.want + " |", ""}, strings.Split(r.Markdown(), "\n")[2:])
	}
}

func TestNumbersHaveThreeDigitsOrTheirWholePart(t *testing.T) {
	for number, want := range map[float64]string{
		0: "0", 0.05141: "0.0514", 8.904: "8.90", 13.66: "13.7", 100: "100", 999.6: "1,000", 73000.4: "73,000", 1e6: "1,000,000",
	} {
		require.Equal(t, want, Number(number))
	}
}

func TestMedianAndPercentileLeaveTheirSamplesAlone(t *testing.T) {
	samples := []float64{9, 1, 4, 2}
	require.Equal(t, 3.0, Median(samples))
	require.Equal(t, 4.0, Median(samples[:3]))
	for p, want := range map[float64]float64{0: 1, 50: 2, 75: 4, 76: 9, 100: 9} {
		require.Equal(t, want, Percentile(samples, p), p)
	}
	require.Equal(t, []float64{9, 1, 4, 2}, samples)
}

func TestInterleavedRunsGiveEachSubjectItsMedian(t *testing.T) {
	var s Samples
	require.Empty(t, s.Medians())
	for _, run := range []float64{1, 50, 2} {
		s.Add("ours", run)
		s.Add("Knot", 10*run)
		s.Add("BIND", run/2)
	}
	require.Equal(t, []Value{{"ours", 2, 1, 50}, {"Knot", 20, 10, 500}, {"BIND", 1, 0.5, 25}}, s.Medians())
	require.Equal(t, []Value{{"ours", 2, 1, 50}, {"BIND", 1, 0.5, 25}}, s.Medians("BIND", "ours", "PowerDNS"))
	require.Equal(t, "Knot", Highest(s.Medians()))
	require.Equal(t, "BIND", Lowest(s.Medians()))
}
