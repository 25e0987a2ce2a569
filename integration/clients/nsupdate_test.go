package clients_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// script runs the page's shell commands for a client, after rewrite. Both clients are silent only when the reply is
// NOERROR and well signed.
func (w *world) script(client string, rewrite func(string) string) {
	w.t.Helper()
	w.write("tdemo.key", w.tenant.Key.File)
	w.write("script.sh", rewrite(w.configuration(client, w.tenant.Key)))
	require.Empty(w.t, w.run(nil, "/bin/sh", "-e", "script.sh"))
}

func TestNSUpdateAndKNSUpdateCreateChangeRestoreAndDelete(t *testing.T) {
	t.Parallel()
	for client, debianPackage := range map[string]string{"nsupdate": "bind9-dnsutils", "knsupdate": "knot-dnsutils"} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			stacktest.Tool(t, client, debianPackage)
			w := newWorld(t)
			const onThePage = "300 A 10.20.129.10"
			w.lifecycle([]string{"api " + onThePage}, []string{"api 60 A 10.20.129.11"}, func(want []string) {
				w.script(client, func(page string) string {
					if want == nil {
						return edit(t, page, "update add", "; update add")
					}
					return edit(t, page, onThePage, strings.TrimPrefix(want[0], "api "))
				})
			})
		})
	}
}

func TestNSUpdateFindsTheZoneFromAnyKindOfName(t *testing.T) {
	t.Parallel()
	stacktest.Tool(t, "nsupdate", "bind9-dnsutils")
	w := newWorld(t)
	want := []string{
		"api 300 A 10.20.129.10",
		`@ 300 TXT "the apex"`,
		`a.b.c 300 TXT "far below any name"`,
		`b.c 300 TXT "a name that has only names below it"`,
		`api 300 TXT "a name in use"`,
		"*.apps 300 CNAME api",
		`x.apps 300 TXT "under a wildcard alias"`,
		"out 300 CNAME elsewhere.example.",
		"10." + reverse + " 300 PTR api",
	}
	var more strings.Builder
	for _, record := range w.parse(want[1:]...) {
		fmt.Fprintf(&more, "update add %s\nsend\n", record)
	}
	more.WriteString("update add out." + zone + " 300 CNAME elsewhere.example.\nsend\n") // now an alias that leaves the zone
	w.script("nsupdate", func(page string) string {
		require.NotContains(t, page, "\nzone ")
		return edit(t, page, "send\n", "send\n"+more.String())
	})
	w.holds(want...)
}

func TestKNSUpdateSendsTwentyKilobytesInOneDatagram(t *testing.T) {
	t.Parallel()
	stacktest.Tool(t, "knsupdate", "knot-dnsutils")
	w := newWorld(t)
	want := []string{"api 300 A 10.20.129.10"}
	var more strings.Builder
	for i := range 100 {
		line := fmt.Sprintf("text%d.%s 300 TXT \"%0200d\"", i, zone, i)
		want = append(want, line)
		more.WriteString("update add " + line + "\n")
	}
	w.server.Config.Block = []string{`log . "{proto} opcode={>opcode}"`}
	require.NoError(t, w.server.Reload(t.Context()))

	w.script("knsupdate", func(page string) string { return edit(t, page, "send\n", more.String()+"send\n") })
	w.holds(want...)
	require.Contains(t, w.server.Process.Log(), "udp opcode=5")
	require.NotContains(t, w.server.Process.Log(), "tcp opcode=5")
}
