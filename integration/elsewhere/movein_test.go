package elsewhere_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// oldServer is a BIND that rndc controls, and whose zone statement is in a file of the test's.
type oldServer struct {
	name string
	addr netip.AddrPort
	rndc string
}

func (w *world) startOld(name string, listen *port.Port, zone string) oldServer {
	control := stacktest.Port(w.t).Number()
	w.save(name+".conf", zone)
	tool.StartNamed(w.t, tool.NamedConfig{
		Port: listen, Options: "notify-delay 0;", Files: map[string]string{"lab.db": labFile(0)},
		Body: fmt.Sprintf("%scontrols { inet 127.0.0.1 port %d allow { 127.0.0.1; } keys { control; }; };\ninclude %q;",
			w.key("control", "rndc.key").File, control, w.path(name+".conf")),
	})
	stacktest.Tool(w.t, "rndc", "bind9-utils")
	return oldServer{name, listen.V4(), fmt.Sprintf("rndc -k rndc.key -s 127.0.0.1 -p %d", control)}
}

// keepAsking queries the servers without pause. stop returns how many answers were right, and the first wrong one of each server.
func keepAsking(t *testing.T, servers ...netip.AddrPort) (stop func() (int, error)) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var askers sync.WaitGroup
	counts, errs := make([]int, len(servers)), make([]error, len(servers))
	for i, server := range servers {
		askers.Go(func() {
			client := dns.Client{Timeout: 30 * time.Second}
			for ctx.Err() == nil && errs[i] == nil {
				reply, _, err := client.Exchange(new(dns.Msg).SetQuestion("mail."+lab+".", dns.TypeA), server.String())
				if err != nil || len(reply.Answer) != 1 || !reply.Authoritative {
					errs[i] = fmt.Errorf("%s answered %v: %w", server, reply, err)
				}
				counts[i]++
				time.Sleep(time.Millisecond)
			}
		})
	}
	return func() (total int, err error) {
		cancel()
		askers.Wait()
		for _, count := range counts {
			total += count
		}
		return total, errors.Join(errs...)
	}
}

func awaitName(t *testing.T, server netip.AddrPort, label string) {
	t.Helper()
	stacktest.Eventually(t, fmt.Sprintf("%s to have %s", server, label), func() error {
		if status := tool.Dig(t, server, label+"."+lab).Status; status != "NOERROR" {
			return errors.New(status)
		}
		return nil
	})
}

func TestTheGuideMovesALiveZoneWithNoFailedQuery(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	tenant := stacktest.Onboard(t, w.site, "tdemo", nil)
	ours := stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	transferKey, clientKey := w.key("transfer", "transfer.key"), w.key("dhcp-updater", "dhcp.key")

	ports := []*port.Port{stacktest.Port(t), stacktest.Port(t)}
	old := w.startOld("ns1", stacktest.Port(t), transferKey.File+clientKey.File+fmt.Sprintf(`zone %q {
		type primary; file "lab.db"; allow-update { key dhcp-updater; }; allow-transfer { key transfer; };
		notify explicit; also-notify { 127.0.0.1 port %d; 127.0.0.1 port %d; };
	};`, lab, ports[0].Number(), ports[1].Number()))
	var secondaries []oldServer
	for i, name := range []string{"ns2", "ns3"} {
		secondaries = append(secondaries, w.startOld(name, ports[i], transferKey.File+fmt.Sprintf(
			`zone %[1]q { type secondary; file "%[1]s.db"; primaries { 127.0.0.1 port %d key transfer; }; };`, lab, old.addr.Port())))
		awaitName(t, ports[i].V4(), "mail")
	}
	w.env = []string{"TENANTCTL_RESOLVER=" + secondaries[0].addr.String()}

	// Only addresses, the mount and BIND's folder are changed, and a step for each secondary is given that one's name.
	recipe := func(heading, language string, on oldServer) string {
		text := strings.NewReplacer(
			"tenant-pki/", w.site.Mount+"/", "/etc/bind/", w.dir+"/", "rndc", on.rndc, "ns2", on.name,
			"address=10.20.99.11", "address="+on.addr.String(),
			"{ 10.20.99.30", fmt.Sprintf("{ 127.0.0.1 port %d", ours.Addr().Port()), "10.20.99.30", ours.Addr().String(),
			"10.20.99.10", old.addr.String(), "10.20.99.11", ports[0].V4().String(), "10.20.99.12", ports[1].V4().String(),
		).Replace(strings.Join(stacktest.Recipes(t, "guides/move-in.md", "## "+heading, language), ""))
		require.NotEmpty(t, text)
		require.NotContains(t, text, "10.20.", "a command is still aimed beyond loopback")
		return text
	}
	client := tool.NSUpdate{Server: old.addr, Key: clientKey}
	add := func(label string) []string {
		return []string{"zone " + lab, "update add " + label + "." + lab + " 60 A 192.0.2.9"}
	}
	stop := keepAsking(t, old.addr, secondaries[0].addr, secondaries[1].addr)

	w.exits(0, recipe("Make the zone and the key", "sh", old))
	w.exits(0, recipe("Copy the records", "sh", old))
	client.Apply(t, add("early")...)
	client.Apply(t, "zone "+lab, "update delete note."+lab)
	w.exits(0, recipe("Copy the records", "sh", old))
	client.Apply(t, add("late")...)
	for _, secondary := range secondaries {
		w.exits(0, recipe("Register each secondary", "sh", secondary))
		awaitName(t, secondary.addr, "late")
	}

	w.exits(0, recipe("Cut over", "sh", old))
	require.Equal(t, data(t, old.addr, transferKey), data(t, ours.Addr(), tenant.Key))
	require.Contains(t, client.Send(t, add("lost")...), "REFUSED")
	client.Server = ours.Addr()
	client.Apply(t, add("moved")...)
	for _, secondary := range secondaries {
		w.save(secondary.name+".conf", recipe("Turn each secondary", "named", secondary))
		w.exits(0, recipe("Turn each secondary", "sh", secondary))
		awaitName(t, secondary.addr, "moved")
	}
	client.Apply(t, add("announced")...)
	for _, secondary := range secondaries {
		awaitName(t, secondary.addr, "announced")
		require.Equal(t, []string{stack.NameServer + "."}, tool.Dig(t, secondary.addr, lab, "NS").Values())
		require.Equal(t, "NXDOMAIN", tool.Dig(t, secondary.addr, "note."+lab).Status)
	}
	require.Contains(t, w.exits(0, recipe("Check", "sh", old)), "all is well")

	answered, err := stop()
	require.NoError(t, err)
	require.Positive(t, answered)
	t.Logf("%d queries, none failed", answered)
}
