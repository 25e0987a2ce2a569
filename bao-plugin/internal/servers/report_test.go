package servers

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

type query map[string]string

func (q query) report() Report { return ParseReport(func(name string) string { return q[name] }) }

func TestAReportWithoutAGoodNameIsNone(t *testing.T) {
	for _, name := range []string{"", "ns 1", "ns1\n", "ns/1", "nś", strings.Repeat("a", 129)} {
		require.Zero(t, query{"server": name, "store": "a", "position": "1"}.report(), name)
	}
}

func TestWhatIsOddInAReportIsCutOrIgnored(t *testing.T) {
	got := query{
		"server": "NS_1.a-b", "release": "v1\x1b[2J" + strings.Repeat("x", 100), "held_back": "out of\nspace",
		"store": strings.Repeat("s", 257), "position": "a b", "follows": "run:7", "stamp": "9999-12-31T23:59:59-12:00",
		"revived_keys": "B.,a,,bad name.,b.", "revived_key_count": "-1",
		"contested_zones": "0/25.2.0.192.in-addr.arpa.", "contested_zone_count": "99999999999999999999",
		"orphan_zones": "a.,b.,c.,d.,e.,f.,g.,h.,i.,j.,k.", "orphan_zone_count": "40",
	}.report()
	require.Equal(t, Report{Server: "NS_1.a-b", Follows: "run:7", Status: Status{
		Release: "v1__2J" + strings.Repeat("x", 58), HeldBack: "out_of_space",
		RevivedKeys:    Sample{[]string{"a.", "b."}, 2},
		ContestedZones: Sample{[]string{"0/25.2.0.192.in-addr.arpa."}, 1},
		OrphanZones:    Sample{strings.Fields("a. b. c. d. e. f. g. h. i. j."), 40},
	}}, got)
}

func TestTheLargestReportsOfAFullPoolFitInOneRecord(t *testing.T) {
	var names []string
	for i := range maxNames {
		names = append(names, fmt.Sprint(strings.Repeat("abcdefghi.", 25), 100+i))
	}
	list, escaped := strings.Join(names, ","), strings.Repeat("<", 256)
	w := newWorld(t)
	for i := range maxServers {
		w.poll(query{
			"server": fmt.Sprint(strings.Repeat("n", 125), 100+i), "release": escaped, "held_back": escaped,
			"store": escaped, "position": escaped, "revived_keys": list, "contested_zones": list, "orphan_zones": list,
		})
	}
	w.restart()
	require.Len(t, w.pool().Servers, maxServers)
	require.Len(t, w.pool().Servers[0].OrphanZones.Names, maxNames)
}

func FuzzAReportIsBoundedAndSurvivesStorage(f *testing.F) {
	f.Add("v0.1.0", "run.7", "2026-03-01T09:59:58.5Z", "a.example.,b.example.", "12")
	f.Add("\xff\x00", "\"<", "0000-01-01T00:00:00Z", ",,\xff.", "-0")
	f.Fuzz(func(t *testing.T, word, opaque, stamp, list, count string) {
		report := query{
			"server": "ns1", "release": word, "held_back": word, "store": opaque, "position": opaque, "stamp": stamp,
			"revived_keys": list, "revived_key_count": count,
		}.report()
		stored, err := json.Marshal(report)
		require.NoError(t, err)
		require.Less(t, len(stored), 8<<10)
		var loaded Report
		require.NoError(t, json.Unmarshal(stored, &loaded))
		require.Equal(t, report, loaded)
		require.Equal(t, time.UTC, report.Stamp.Location())
		require.GreaterOrEqual(t, report.RevivedKeys.Count, len(report.RevivedKeys.Names))
	})
}
