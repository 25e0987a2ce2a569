package clients_test

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// d2 is Kea's kea-dhcp-ddns. The test plays the DHCP server that tells it of leases.
type d2 struct {
	t       *testing.T
	process *proc.Process
	conn    net.Conn
}

func (w *world) startD2(config string) *d2 {
	t := w.t
	t.Helper()
	program, listen := stacktest.Tool(t, "kea-dhcp-ddns", "kea-dhcp-ddns-server"), stacktest.Port(t)
	config = edit(t, config, `"dns-server-timeout": 5000,`, fmt.Sprintf(`
		"dns-server-timeout": 30000, "ip-address": "127.0.0.1", "port": %d,
		"loggers": [{"name": "kea-dhcp-ddns", "severity": "DEBUG", "output_options": [{"output": "stdout"}]}],`, listen.Number()))
	w.write("d2.json", config)

	cmd := exec.Command(program, "-c", "d2.json")
	cmd.Dir, cmd.Env = w.dir, w.environ("KEA_PIDFILE_DIR="+w.dir, "KEA_LOCKFILE_DIR="+w.dir)
	process, err := proc.Start(cmd, filepath.Join(w.dir, "d2.log"))
	require.NoError(t, err)
	t.Cleanup(func() {
		process.Stop()
		if t.Failed() {
			t.Logf("Kea's log:\n%s", proc.Tail(process.Log()))
		}
	})
	d := &d2{t: t, process: process}
	d.awaitLog(0, regexp.MustCompile(`DHCP_DDNS_QUEUE_MGR_STARTED`))
	d.conn, err = net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(listen.V4()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = d.conn.Close() })
	return d
}

func (d *d2) awaitLog(from int, pattern *regexp.Regexp) (match string) {
	d.t.Helper()
	require.NoError(d.t, d.process.WaitFor(d.t.Context(), pattern.String(), func(context.Context) error {
		if match = pattern.FindString(d.process.Log()[from:]); match == "" {
			return errors.New("it is not in Kea's log")
		}
		return nil
	}))
	return match
}

// lease is an address in 10.20.129.0/24 for the name pc, held by a machine that one letter stands for.
type lease struct {
	machine string
	host    int
}

// dhcid has the layout of RFC 4701 §3.3.
func (l lease) dhcid() []byte { return []byte("\x00\x01\x01" + strings.Repeat(l.machine, 32)) }

func (l lease) forward() []string {
	return []string{fmt.Sprintf("pc 600 A 10.20.129.%d", l.host), "pc 600 DHCID " + base64.StdEncoding.EncodeToString(l.dhcid())}
}

func (l lease) backward() []string {
	owner := fmt.Sprintf("%d.%s", l.host, reverse)
	return []string{owner + " 600 PTR pc", owner + " 600 DHCID " + base64.StdEncoding.EncodeToString(l.dhcid())}
}

func (l lease) records() []string { return append(l.forward(), l.backward()...) }

type changeType int

const (
	granted changeType = iota
	released
)

var outcome = regexp.MustCompile(`DHCP_DDNS_((ADD|REMOVE)_(SUCCEEDED|FAILED)|NO_REV_MATCH_ERROR)`)

// tell sends a NameChangeRequest, and requires its outcome.
func (d *d2) tell(change changeType, l lease, want string) {
	d.t.Helper()
	request := fmt.Sprintf(`{"change-type": %d, "forward-change": true, "reverse-change": true, "fqdn": "pc.%s",
		"ip-address": "10.20.129.%d", "dhcid": "%X", "lease-expires-on": "20990101000000", "lease-length": 600,
		"use-conflict-resolution": true}`, change, zone, l.host, l.dhcid())
	from := len(d.process.Log())
	_, err := d.conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(request))), request...))
	require.NoError(d.t, err)
	require.Equal(d.t, "DHCP_DDNS_"+want, d.awaitLog(from, outcome))
}

func TestKeaKeepsANameForTheMachineThatHoldsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	kea := w.startD2(w.configuration("Kea", w.tenant.Key))
	first, moved, rival := lease{"a", 50}, lease{"a", 51}, lease{"b", 60}

	kea.tell(granted, first, "ADD_SUCCEEDED")
	w.holds(first.records()...)
	w.unchangedBy(func() {
		kea.tell(granted, first, "ADD_SUCCEEDED")
		kea.tell(granted, rival, "ADD_FAILED")
		kea.tell(released, rival, "REMOVE_FAILED")
	})
	require.Contains(t, w.history(), "NXRRSET (prerequisite)")

	kea.tell(granted, moved, "ADD_SUCCEEDED")
	w.holds(append(moved.records(), first.backward()...)...)
	kea.tell(released, moved, "REMOVE_SUCCEEDED")
	w.holds(first.backward()...)
	kea.tell(released, first, "REMOVE_SUCCEEDED")
	w.holds()

	kea.tell(granted, rival, "ADD_SUCCEEDED")
	w.holds(rival.records()...)
	w.loseData()
	kea.tell(granted, rival, "ADD_SUCCEEDED")
	w.holds(rival.records()...)
}

func TestKeaDeletesWholeNamesWithAScopedKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	kea := w.startD2(w.configuration("Kea", w.scopedKey(stack.Fields{"names": "*,*." + reverse, "types": "A,AAAA,PTR,DHCID"})))
	l := lease{"a", 50}
	kea.tell(granted, l, "ADD_SUCCEEDED")
	w.holds(l.records()...)
	kea.tell(released, l, "REMOVE_SUCCEEDED")
	w.holds()
}

// This is why the export for a small network has no reverse domain at all.
func TestKeaDropsTheForwardUpdateTooIfNoReverseDomainHoldsTheAddress(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	kea := w.startD2(edit(t, w.configuration("Kea", w.tenant.Key), reverse, "32-63."+reverse))
	kea.tell(granted, lease{"a", 50}, "NO_REV_MATCH_ERROR")
	w.holds()
}
