package dnsmasq

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	macA  = "02:00:00:00:00:0a"
	macB  = "02:00:00:00:00:0b"
	duidA = "00:03:00:01:" + macA
	uuid  = "00:04:11:22:33:44"
)

// play applies calls of the script, each with its variables in front.
func play(t *testing.T, table *Table, calls ...string) {
	t.Helper()
	for _, call := range calls {
		args, environment := strings.Fields(call), map[string]string{}
		for strings.HasPrefix(args[0], "DNSMASQ_") {
			name, value, _ := strings.Cut(args[0], "=")
			environment[name], args = value, args[1:]
		}
		event, err := ParseEvent(args, func(name string) string { return environment[name] })
		require.NoError(t, err)
		table.Apply(event)
	}
}

func names(table *Table) string {
	hosts, _ := table.Hosts()
	var lines []string
	for _, h := range hosts {
		lines = append(lines, fmt.Sprint(h.Name, h.Addrs))
	}
	return strings.Join(lines, " ")
}

func TestANameStaysWithTheGuestThatHadItFirst(t *testing.T) {
	addA, unnameA, addB := "add "+macA+" 10.0.0.1 Web", "old "+macA+" 10.0.0.1", "add "+macB+" 10.0.0.2 web"
	for name, c := range map[string]struct {
		calls []string
		want  string
	}{
		"a second guest waits":       {[]string{addA, unnameA, addB}, "web[10.0.0.1]"},
		"and follows the first":      {[]string{addA, unnameA, addB, "del " + macA + " 10.0.0.1"}, "web[10.0.0.2]"},
		"its end takes nothing":      {[]string{addA, unnameA, addB, "del " + macB + " 10.0.0.2 web"}, "web[10.0.0.1]"},
		"a replay keeps the order":   {[]string{addA, addB, "old " + macB + " 10.0.0.2 web", "old " + macA + " 10.0.0.1 web"}, "web[10.0.0.1]"},
		"a rename":                   {[]string{addA, unnameA, "old " + macA + " 10.0.0.1 db"}, "db[10.0.0.1]"},
		"a rename waits too":         {[]string{"add " + macB + " 10.0.0.2 db", addA, "old " + macB + " 10.0.0.2 web"}, "web[10.0.0.1]"},
		"a rename to a bad name":     {[]string{addA, "old " + macA + " 10.0.0.1 a_b"}, ""},
		"an address changes hands":   {[]string{addA, "old " + macB + " 10.0.0.1"}, ""},
		"IPv6 by the DUID's MAC":     {[]string{addA, "add " + duidA + " fd00::1 web"}, "web[10.0.0.1 fd00::1]"},
		"IPv6 by dnsmasq's MAC":      {[]string{addA, "DNSMASQ_MAC=" + macA + " add " + uuid + " fd00::1 web"}, "web[10.0.0.1 fd00::1]"},
		"IPv6 by the client ID":      {[]string{"DNSMASQ_CLIENT_ID=ff:00:00:00:01:" + uuid + " " + addA, "add " + uuid + " fd00::1 web"}, "web[10.0.0.1 fd00::1]"},
		"another guest's IPv6":       {[]string{addA, "add " + uuid + " fd00::1 web"}, "web[10.0.0.1]"},
		"a temporary address":        {[]string{addA, "DNSMASQ_IAID=T7 add " + duidA + " fd00::1 web"}, "web[10.0.0.1]"},
		"any lease keeps the holder": {[]string{addA, addB, "add " + duidA + " fd00::1 web", "del " + macA + " 10.0.0.1 web"}, "web[fd00::1]"},
	} {
		t.Run(name, func(t *testing.T) {
			var table Table
			play(t, &table, c.calls...)
			require.Equal(t, c.want, names(&table))
		})
	}
}

func TestAGuestsNameIsOneHarmlessLabel(t *testing.T) {
	for _, name := range []string{"a.b", "../x", "@", "-x", "a b", "a\nb", "$(id)", "_acme-challenge", "WPAD", "\u212aey", strings.Repeat("a", 64)} {
		event, err := ParseEvent([]string{"add", macA, "10.0.0.1", name}, func(string) string { return "" })
		require.NoError(t, err)
		require.Empty(t, event.Lease.Name)
		require.NotEmpty(t, event.Refusal)
		require.NotContains(t, event.Refusal, "\n")
	}
}

func TestANameThatChangedDuringARoundStaysPending(t *testing.T) {
	var table Table
	play(t, &table, "add "+macA+" 10.0.0.1 web", "add "+macB+" 10.0.0.2 db")
	seen := table.Events
	play(t, &table, "del "+macA+" 10.0.0.1")
	table.Settle([]string{"web", "db"}, seen)
	require.Equal(t, map[string]uint64{"web": seen + 1}, table.Pending)
}

const leases = "1 " + macB + " 10.0.0.2 web *\n1 " + macA + " 10.0.0.1 * 01:" + macA + "\nduid 00:01\n" +
	"0 7 fd00::1 web " + duidA + "\n0 T7 fd00::2 web " + duidA + "\n"

func TestTheLeaseFileMendsMissedEventsAndKeepsTheHolder(t *testing.T) {
	var table Table
	play(t, &table, "add "+macA+" 10.0.0.1 web", "add 02:00:00:00:00:0c 10.0.0.3 gone")
	all, err := ParseLeases(leases)
	require.NoError(t, err)
	table.Replace(all)
	require.Equal(t, "web[10.0.0.1 fd00::1]", names(&table))

	_, err = ParseLeases(leases + "1 " + macA + " 10.0.")
	require.ErrorContains(t, err, "line 6")
}

func FuzzLeasesGiveOnlyLabels(f *testing.F) {
	f.Add(leases)
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := ParseLeases(text)
		if event, err := ParseEvent(strings.Fields(text), func(string) string { return text }); err == nil {
			all = append(all, event)
		}
		var table Table
		table.Replace(all)
		hosts, _ := table.Hosts()
		for _, h := range hosts {
			require.Regexp(t, `^[a-z0-9-]{1,63}$`, h.Name)
		}
	})
}
