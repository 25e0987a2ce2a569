package dnsperf

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const printed = `DNS Performance Testing Tool
Version 2.10.0

[Status] Command line: dnsperf -s 127.0.0.1 -p 12053 -d questions -e -q 100 -l 2.000
[Timeout] Query timed out: msg id 7
[Status] Testing complete (time limit)

Statistics:

  Queries sent:         200002
  Queries completed:    200000 (100.00%)
  Queries lost:         2 (0.00%)

  Response codes:       NOERROR 180001 (90.00%), NXDOMAIN 19999 (10.00%)
  Average packet size:  request 61, response 81
  Run time (s):         2.000800
  Queries per second:   99960.015994

  Average Latency (s):  0.000771 (min 0.000019, max 0.004410)
`

func TestStatisticsAreRead(t *testing.T) {
	got, err := parse(printed)
	require.NoError(t, err)
	require.Equal(t, Result{
		Completed: 200000, Lost: 2, Rcodes: map[string]int{"NOERROR": 180001, "NXDOMAIN": 19999}, PerSecond: 99960.015994,
	}, got)
}

func TestOutputThatGivesNoFigureIsAnError(t *testing.T) {
	for out, want := range map[string]string{
		"": "no statistics",
		strings.SplitAfter(printed, "second:   999")[0]:              "no statistics",
		strings.Replace(printed, "200000 (", "0 (", 1):               "no query was answered",
		strings.Replace(printed, ", NXDOMAIN 19999 (10.00%)", "", 1): "180001 rcodes for 200000 answers",
	} {
		_, err := parse(out)
		require.ErrorContains(t, err, want)
	}
}

func TestCheckTakesOnlyTheRcodesThatTheQuestionsCallFor(t *testing.T) {
	for _, c := range []struct {
		noError, nxDomain, refused, lost int
		want                             string
	}{
		{noError: 9000, nxDomain: 1000},
		{noError: 9009, nxDomain: 1000},
		{noError: 9000, nxDomain: 990, lost: 10},
		{noError: 8990, nxDomain: 1000, lost: 10},
		{noError: 8989, nxDomain: 1000, lost: 11, want: "11 of 10000 queries were lost"},
		{noError: 9001, nxDomain: 999, want: "should be 1000 NXDOMAIN"},
		{noError: 8999, nxDomain: 1001, want: "should be 1000 NXDOMAIN"},
		{noError: 8999, nxDomain: 1000, refused: 1, want: "REFUSED:1"},
	} {
		err := Result{
			Completed: c.noError + c.nxDomain + c.refused, Lost: c.lost,
			Rcodes: map[string]int{"NOERROR": c.noError, "NXDOMAIN": c.nxDomain, "REFUSED": c.refused},
		}.Check(10)
		if c.want == "" {
			require.NoError(t, err, "%+v", c)
		} else {
			require.ErrorContains(t, err, c.want, "%+v", c)
		}
	}
}

func FuzzEveryAnswerHasAnRcode(f *testing.F) {
	f.Add(printed)
	f.Fuzz(func(t *testing.T, out string) {
		result, err := parse(out)
		if err != nil {
			return
		}
		sum := 0
		for _, count := range result.Rcodes {
			sum += count
		}
		require.Positive(t, sum)
		require.Equal(t, result.Completed, sum)
		require.GreaterOrEqual(t, result.PerSecond, 0.0)
	})
}
