package dnsmasq

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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
		"a second guest waits":  {[]string{addA, unnameA, addB}, "web[10.0.0.1]"},
		"and follows the first": {[]string{addA, unnameA, addB, "del " + macA + " 10.0.0.1"}, "web[10.0.0.2]"},
		"its end takes nothing": {[]string{addA, unnameA, addB, "del " + macB + " 10.0.0.2 web"}, "web[10.0.0.1]"},
		"a replay keeps the order": {
			[]string{addA, addB, "old " + macB + " 10.0.0.2 web", "old " + macA + " 10.0.0.1 web"}, "web[10.0.0.1]",
		},
		"a rename":                 {[]string{addA, unnameA, "old " + macA + " 10.0.0.1 db"}, "db[10.0.0.1]"},
		"a rename waits too":       {[]string{"add " + macB + " 10.0.0.2 db", addA, "old " + macB + " 10.0.0.2 web"}, "web[10.0.0.1]"},
		"a rename to a bad name":   {[]string{addA, "old " + macA + " 10.0.0.1 a_b"}, ""},
		"an address changes hands": {[]string{addA, "old " + macB + " 10.0.0.1"}, ""},
		"IPv6 by the DUID's MAC":   {[]string{addA, "add " + duidA + " fd00::1 web"}, "web[10.0.0.1 fd00::1]"},
		"IPv6 by dnsmasq's MAC":    {[]string{addA, "DNSMASQ_MAC=" + macA + " add " + uuid + " fd00::1 web"}, "web[10.0.0.1 fd00::1]"},
		"IPv6 by the client ID": {
			[]string{"DNSMASQ_CLIENT_ID=ff:00:00:00:01:" + uuid + " " + addA, "add " + uuid + " fd00::1 web"}, "web[10.0.0.1 fd00::1]",
		},
		"another guest's IPv6": {[]string{addA, "add " + uuid + " fd00::1 web"}, "web[10.0.0.1]"},
		"a temporary address":  {[]string{addA, "DNSMASQ_IAID=T7 add " + duidA + " fd00::1 web"}, "web[10.0.0.1]"},
		"any lease keeps the holder": {
			[]string{addA, addB, "add " + duidA + " fd00::1 web", "del " + macA + " 10.0.0.1 web"}, "web[fd00::1]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var table Table
			play(t, &table, c.calls...)
			require.Equal(t, c.want, names(&table))
		})
	}
}

func TestAGuestsNameIsOneHarmlessLabel(t *testing.T) {
	for _, name := range []string{
		"a.b", "../x", "@", "-x", "a b", "a\nb", "$(id)", "_acme-challenge", "WPAD", "\u212aey", strings.Repeat("a", 64),
	} {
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
	table.Replace(all, func(Lease) bool { return false })
	require.Equal(t, "web[10.0.0.1 fd00::1]", names(&table))

	_, err = ParseLeases(leases + "1 " + macA + " 10.0.")
	require.ErrorContains(t, err, "line 6")
}

func TestALeaseThatACutOffFileLacksStaysUntilItExpires(t *testing.T) {
	dir := t.TempDir()
	first, second := filepath.Join(dir, "first"), filepath.Join(dir, "second")
	source := Source{tablePath: filepath.Join(dir, "table"), leaseFiles: []string{first, second}}
	read := func(firstText, secondText string) (guests []string, err error) {
		for path, text := range map[string]string{first: firstText, second: secondText} {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			require.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
		}
		hosts, err := source.Read(t.Context())
		for _, h := range hosts {
			guests = append(guests, h.Name+" "+h.ID)
		}
		return guests, err
	}
	six, running := "0 7 fd00::1 six "+uuid, "99999999999 "+macA+" 10.0.0.1 web *\n"
	_, err := read(six+"\n"+running+"1 "+macB+" 10.0.0.2 expired *\n", "0 "+macB+" 10.0.1.2 other *\n")
	require.NoError(t, err)

	for _, text := range []string{"", six, strings.TrimSuffix(six, ":44")} {
		guests, err := read(text, "duid 00:01\n")
		require.ErrorContains(t, err, "give --allow-empty")
		require.Equal(t, []string{"six " + uuid, "web " + macA}, guests, "%q", text)
	}

	source.allowEmpty = true
	guests, err := read("", "")
	require.NoError(t, err)
	require.Empty(t, guests)
}

func TestAFileThatIsNotDnsmasqsLeasesIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"lease 10.0.0.1 {\n  binding state active;\n}\n":     "ISC DHCP",
		"address,hwaddr,client_id,valid_lifetime\n":          "Kea",
		"[\n  {\n    \"ip-address\": \"10.0.0.1\"\n  }\n]\n": "sync libvirt",
		" Expiry Time   MAC address   Protocol\n":            "output of virsh",
		"dhcp-range=10.0.0.1,10.0.0.9\n":                     "configuration",
		"duid 00:01\n1 " + macA + " 10.0.0.1 web\u200b *\n":  "line 2: there is a zero-width space",
		"1 " + macA + "\u00ad 10.0.0.1 web *\n":              "line 1: there is an invisible character",
	} {
		_, err := ParseLeases(text)
		require.ErrorContains(t, err, want, text)
	}
}

func FuzzLeasesGiveOnlyLabels(f *testing.F) {
	f.Add(leases)
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := ParseLeases(text)
		if event, err := ParseEvent(strings.Fields(text), func(string) string { return text }); err == nil {
			all = append(all, event)
		}
		var table Table
		table.Replace(all, func(Lease) bool { return false })
		hosts, _ := table.Hosts()
		for _, h := range hosts {
			require.Regexp(t, `^[a-z0-9-]{1,63}$`, h.Name)
		}
	})
}
