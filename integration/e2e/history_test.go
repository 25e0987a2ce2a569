package e2e_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// history is what a tenant reads with dig, an event to a line.
func (w *world) history(t *testing.T, tenant *stack.Tenant) string {
	t.Helper()
	reply := w.dig(t, "-k", tool.KeyFile(t, tenant.Key), "history."+tenant.Zone, "CH", "TXT")
	require.Equal(t, "NOERROR", reply.Status)
	require.True(t, reply.Verified(), reply.Text)
	return strings.ReplaceAll(strings.Join(reply.Values(), "\n"), `" "`, "")
}

func TestATenantReadsItsOwnHistoryWithDig(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.demo, "api")
	require.Equal(t, refused, w.as(w.demo).Send(t, "zone "+demoZone, "del "+demoZone+" NS"))
	require.Equal(t, refused, w.as(w.other).Send(t, addA(demoZone, "intruder", "10.20.130.1")...))
	w.publishes(t, w.other, "private")

	const by = `^"\d{4}-\S+Z zone=tdemo\.\S+ key=tdemo\. from=127\.0\.0\.1 `
	lines := strings.Split(w.history(t, w.demo), "\n")
	require.Len(t, lines, 2)
	assert.Regexp(t, by+`NOERROR serial \d+ \(\+1 -0\): add api\.\S+ 60 A 10\.20\.129\.1"$`, lines[0])
	assert.Regexp(t, by+`REFUSED \(apex\): .*come from the pool`, lines[1])
	for _, line := range lines {
		_, event, _ := strings.Cut(strings.Trim(line, `"`), " ")
		assert.Contains(t, w.server.Process.Log(), event)
	}
	assert.Contains(t, w.history(t, w.other), "REFUSED (foreign_zone)")

	question := []string{"history." + demoZone, "CH", "TXT"}
	assert.Equal(t, "REFUSED", w.dig(t, question...).Status)
	assert.Equal(t, "REFUSED", w.dig(t, append(question, "-k", tool.KeyFile(t, w.other.Key))...).Status)
}

func TestTheLogHasEveryRecordOfALargeChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	long := strings.Repeat(`"`+strings.Repeat("x", 255)+`" `, 30) + `"end"`
	commands := []string{"zone " + demoZone, "add long." + demoZone + " 60 TXT " + long}
	for i := range 242 {
		commands = append(commands, fmt.Sprintf("add host%d.%s 60 A 10.20.129.%d", i, demoZone, i))
	}
	tool.NSUpdate{Server: w.server.Addr(), Key: w.demo.Key, TCP: true}.Apply(t, commands...)

	log := w.server.Process.Log()
	for _, command := range commands[1:] {
		require.Regexp(t, `zone=tdemo\S+ key=tdemo\. .*serial \d+.* `+regexp.QuoteMeta(command)+`(,|\n)`, log)
	}
}

func TestFailedSignaturesLeaveTheLogAndTheHistoryReadable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.demo, "api")
	require.Equal(t, "update failed: YXDOMAIN", w.as(w.demo).Send(t, "prereq nxdomain api."+demoZone))

	const flood = 1000
	forged := forge(w.demo.Key.Name, w.demo.Key.Algorithm, wrongSecret)
	done := make(chan *dns.Msg)
	for range 50 {
		go func() {
			for range flood / 50 {
				reply, _ := w.goUpdate("tcp", forged, "forged."+demoZone, time.Now())
				done <- reply
			}
		}()
	}
	for range flood {
		if reply := <-done; assert.NotNil(t, reply) {
			assert.Equal(t, dns.RcodeNotAuth, reply.Rcode)
		}
	}

	lines := strings.Split(w.history(t, w.demo), "\n")
	require.Len(t, lines, 3)
	assert.Contains(t, lines[0], "add api.")
	assert.Contains(t, lines[1], "YXDOMAIN")
	assert.Contains(t, lines[2], fmt.Sprintf("times=%d NOTAUTH (bad_signature)", flood))
	assert.Less(t, strings.Count(w.server.Process.Log(), "bad_signature"), flood/4)
}
