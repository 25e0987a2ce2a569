// Package report gathers the benchmark's figures, judges them by their targets, and prints them as one table.
package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Value is one subject's figure. A subject is a server, or a size.
type Value struct {
	Subject string
	Number  float64
	// Least and Most are the extremes of the runs that Number is the median of. They are equal for a single figure.
	Least, Most float64
}

// MedianOf is a subject's median with its spread. There must be a run.
func MedianOf(subject string, runs []float64) Value {
	return Value{Subject: subject, Number: Median(runs), Least: slices.Min(runs), Most: slices.Max(runs)}
}

func (v Value) String() string {
	text := strings.TrimPrefix(v.Subject+": "+Number(v.Number), ": ")
	if v.Least == v.Most {
		return text
	}
	return fmt.Sprintf("%s (%s to %s)", text, Number(v.Least), Number(v.Most))
}

// Target is a bound. The zero value is none.
type Target struct {
	sign  string
	limit float64
}

// AtMost is met by limit or less.
func AtMost(limit float64) Target { return Target{"≤", limit} }

// AtLeast is met by limit or more.
func AtLeast(limit float64) Target { return Target{"≥", limit} }

func (t Target) metBy(number float64) bool {
	if t.sign == "≤" {
		return number <= t.limit
	}
	return number >= t.limit
}

// Row is one measure.
type Row struct {
	Section, Measure, Unit string
	// Values begin with the one that is judged.
	Values []Value
	// Against is the subject by whose figure the first is divided. If it was not measured, there is no verdict.
	Against string
	// Target bounds that ratio, or the first value itself if Against is empty.
	Target Target
}

func (r Row) cells() []string {
	var figures []string
	for _, v := range r.Values {
		figures = append(figures, v.String())
	}
	var ratio, target, verdict string
	judged, unit, known := r.Values[0].Number, " "+r.Unit, true
	if r.Against != "" {
		i := slices.IndexFunc(r.Values, func(v Value) bool { return v.Subject == r.Against })
		if unit, known = " × "+r.Against, i > 0; known {
			judged /= r.Values[i].Number
			ratio = fmt.Sprintf("%.2f%s", judged, unit)
		}
	}
	if r.Target != (Target{}) {
		target = r.Target.sign + " " + strconv.FormatFloat(r.Target.limit, 'f', -1, 64) + unit
		switch {
		case !known:
			verdict = "not measured"
		case r.Target.metBy(judged):
			verdict = "met"
		default:
			verdict = "MISSED"
		}
	}
	return []string{r.Section, r.Measure, r.Unit, strings.Join(figures, "; "), ratio, target, verdict}
}

// Report is the rows so far.
type Report struct {
	progress io.Writer
	began    time.Time
	rows     []Row
}

// New makes a report that tells of its progress.
func New(progress io.Writer) *Report { return &Report{progress: progress, began: time.Now()} }

// Progress prints a line, with the time since the start.
func (r *Report) Progress(format string, args ...any) {
	fmt.Fprintf(r.progress, "%6.1fs %s\n", time.Since(r.began).Seconds(), fmt.Sprintf(format, args...))
}

// Add keeps the rows that have a value.
func (r *Report) Add(rows ...Row) {
	for _, row := range rows {
		if len(row.Values) > 0 {
			r.rows = append(r.rows, row)
		}
	}
}

// Markdown is the table.
func (r *Report) Markdown() string {
	table := "| Part | Measure | Unit | Figures | Ratio | Target | Verdict |\n|---|---|---|---|---|---|---|\n"
	for _, row := range r.rows {
		table += "| " + strings.Join(row.cells(), " | ") + " |\n"
	}
	return table
}

// Number writes three significant digits, or all of a larger whole part, with commas. A count has no decimals.
func Number(n float64) string {
	decimals := 0
	if n > 0 && n < 100 && n != math.Trunc(n) {
		decimals = 2 - int(math.Floor(math.Log10(n)))
	}
	text := strconv.FormatFloat(n, 'f', decimals, 64)
	for i := len(text) - 3; n >= 100 && i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Median is the middle sample, or the mean of the middle two. There must be one.
func Median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Percentile is the least sample that p in a hundred do not exceed. There must be one.
func Percentile(samples []float64, p float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[max(int(math.Ceil(p*float64(len(sorted))/100))-1, 0)]
}
