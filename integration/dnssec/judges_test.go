package dnssec_test

import (
	"fmt"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// objections gives a zone to the checkers of BIND, Knot and ldns, and returns what each said that did not pass it.
func objections(t *testing.T, zone string, records []string) (said []string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "zone")
	require.NoError(t, stack.WriteFile(file, strings.Join(records, "\n")+"\n"))
	for _, command := range [][]string{
		{stacktest.Tool(t, "dnssec-verify", "bind9-utils"), "-z", "-o", zone, file}, // -z: one key signs both keys and data.
		{stacktest.Tool(t, "kzonecheck", "knot-dnssecutils"), "--dnssec", "on", "--origin", zone, file},
		{stacktest.Tool(t, "ldns-verify-zone", "ldnsutils"), file},
	} {
		out, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
		if err != nil {
			said = append(said, fmt.Sprintf("%s: %v\n%s", filepath.Base(command[0]), err, out))
		}
	}
	return said
}

func (w *world) requireVerified(zones ...string) {
	w.t.Helper()
	for _, zone := range zones {
		records := w.transfer(zone)
		if said := objections(w.t, zone, records); said != nil {
			w.t.Fatalf("%s\n%s", strings.Join(records, "\n"), strings.Join(said, "\n"))
		}
	}
}

// forwardZone has Unbound ask one server for everything in and below a zone.
func forwardZone(zone string, server netip.AddrPort) string {
	return fmt.Sprintf("server:\ndo-not-query-localhost: no\nval-log-level: 2\nlog-servfail: yes\n"+
		"forward-zone:\nname: %q\nforward-addr: %s@%d\n", zone, server.Addr(), server.Port())
}

// validatorOf starts an Unbound that asks only one server, and trusts only the DS records of the site zones.
func (w *world) validatorOf(server netip.AddrPort) netip.AddrPort {
	w.t.Helper()
	config := "server:\nlocal-zone: 10.in-addr.arpa. nodefault\n"
	for _, zone := range siteZones {
		config += forwardZone(zone, server) + "server:\n"
		for _, anchor := range w.ds(zone) {
			config += trustAnchor(anchor)
		}
	}
	return tool.Unbound(w.t, config)
}

func trustAnchor(record dns.RR) string {
	return fmt.Sprintf("trust-anchor: %q\n", strings.Join(strings.Fields(record.String()), " "))
}

// requireSecure requires an answer with AD that holds want, which may be the name of an rcode.
func requireSecure(t *testing.T, resolver netip.AddrPort, name string, qtype uint16, want string) {
	t.Helper()
	reply := ask(t, resolver, name, qtype)
	require.True(t, reply.AuthenticatedData, "from %s:\n%s", resolver, reply)
	require.Contains(t, reply.String(), want)
}

func TestEachCheckerObjectsToAChangedRecord(t *testing.T) {
	t.Parallel()
	w := signedWorld(t)
	w.add(ownZone, "www 60 A 192.0.2.1")
	w.requireVerified(ownZone)
	changed := strings.Replace(strings.Join(w.transfer(ownZone), "\n"), "192.0.2.1", "192.0.2.2", 1)
	assert.Len(t, objections(t, ownZone, []string{changed}), 3)
}
