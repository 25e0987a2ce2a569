package lxd

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/nat"
)

// incus is what a real daemon cannot be made to say in a test: OVN, running guests and a cluster member that is away.
// The answers have the shapes in Incus's source.
var incus = map[string]string{
	"projects/lab": `{"name":"lab"}`,
	"networks":     `["/1.0/networks/br0","/1.0/networks/ovn0","/1.0/networks/wg0"]`,
	"instances":    `["/1.0/instances/web?project=lab","/1.0/instances/skipped?project=lab"]`,
	"networks?recursion": `[
		{"name":"br0","type":"bridge","managed":true,"status":"Created","config":{
			"ipv4.address":"192.0.2.1/24","ipv6.address":"2001:db8::1/64","ipv6.dhcp.stateful":"true"}},
		{"name":"ovn0","type":"ovn","managed":true,"status":"Created","config":{"network":"br0","ipv4.nat":"True"}},
		{"name":"half","type":"bridge","managed":true,"status":"Pending"},
		{"name":"wire","type":"physical","managed":true,"status":"Created"},
		{"name":"docker0","type":"bridge","managed":false}]`,
	"instances?recursion": `[
		{"name":"web","status":"Running","expanded_config":{"volatile.eth1.hwaddr":"10:66:6a:00:00:02"},"expanded_devices":{
			"eth0":{"type":"nic","nictype":"bridged","parent":"br0","hwaddr":"10:66:6A:00:00:01"},
			"eth1":{"type":"nic","network":"ovn0"}}},
		{"name":"db","status":"Running","expanded_devices":{"eth0":{"type":"nic","network":"br0","hwaddr":"10:66:6a:00:00:03"}}},
		{"name":"twin1","status":"Stopped","expanded_devices":{"eth0":{"type":"nic","network":"br0","hwaddr":"10:66:6a:00:00:04"}}},
		{"name":"twin2","status":"Stopped","expanded_devices":{"eth0":{"type":"nic","network":"br0","hwaddr":"10:66:6a:00:00:04"}}},
		{"name":"new","status":"Stopped","expanded_devices":{"eth0":{"type":"nic","network":"br0"}}},
		{"name":"unplugged","status":"Running","expanded_devices":{"root":{"type":"disk"}}},
		{"name":"away","status":"Error","expanded_devices":null}]`,
	"networks/br0/leases": `[
		{"type":"gateway","hostname":"br0.gw","address":"192.0.2.1"},
		{"type":"uplink","hostname":"lab-ovn0.uplink","address":"192.0.2.2"},
		{"type":"dynamic","hostname":"db","hwaddr":"10:66:6a:00:00:01","address":"192.0.2.10"},
		{"type":"dynamic","hostname":"db","hwaddr":"10:66:6a:00:00:02","address":"192.0.2.11"},
		{"type":"dynamic","hostname":"twin1","hwaddr":"10:66:6a:00:00:04","address":"192.0.2.12"},
		{"type":"dynamic","hostname":"web","address":"2001:db8::10"},
		{"type":"dynamic","hostname":"db","address":"2001:db8::11"},
		{"type":"dynamic","hostname":"new","address":"2001:db8::12"},
		{"type":"dynamic","hostname":"br0.gw","address":"2001:db8::13"}]`,
	"networks/ovn0/leases": `[
		{"type":"dynamic","hostname":"web","hwaddr":"10:66:6a:00:00:02","address":"10.0.0.2"},
		{"type":"dynamic","hostname":"web","hwaddr":"10:66:6a:00:00:02","address":"2001:db8:1::2"}]`,
	"instances/web/state": `{"network":{"enp5s0":{"hwaddr":"10:66:6a:00:00:01",
		"addresses":[{"address":"2001:db8::10"},{"address":"2001:db8::11"}]}}}`,
	"instances/db/state": `{"network":{"eth0":{"hwaddr":"10:66:6a:00:00:03","addresses":[]},
		"lo":{"addresses":[{"address":"2001:db8::11"}]}}}`,
}

// serve answers as incus does, but for the path broken.
func serve(t *testing.T, broken string, status int, body string) *Source {
	return serveFrom(t, incus, broken, status, body)
}

func serveFrom(t *testing.T, answers map[string]string, broken string, status int, body string) *Source {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := strings.TrimPrefix(r.URL.Path, "/1.0/")
		if r.FormValue("recursion") != "" {
			path += "?recursion"
		}
		switch metadata, known := answers[path]; {
		case path == broken:
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		case path == "networks/wg0":
			http.Error(w, `{"type":"error","error":"Failed to connect to OVS"}`, http.StatusInternalServerError)
		case known && (r.FormValue("project") == "lab" || path == "projects/lab"):
			fmt.Fprintf(w, `{"type":"sync","metadata":%s}`, metadata)
		default:
			http.Error(w, `{"type":"error","error":"not found"}`, http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return &Source{Client: newClient(server.URL, server.URL, &http.Transport{}), Project: "lab", NAT: &nat.Filter{}}
}

// keeps reports whether a name would hold on to an address that it has.
func keeps(hosts []syncer.Host, name, address string) bool {
	addr := netip.MustParseAddr(address)
	return slices.ContainsFunc(hosts, func(h syncer.Host) bool {
		return h.Name == name && (slices.Contains(h.Addrs, addr) || (h.Keeps != nil && h.Keeps(addr)))
	})
}

func TestALeaseGoesToTheInstanceThatTheDaemonKnowsToHoldIt(t *testing.T) {
	hosts, err := serve(t, "", 0, "").Read(t.Context())
	require.NoError(t, err)
	merged := map[string]string{}
	for _, host := range hosts {
		merged[host.Name] += host.Unknown
		for _, addr := range host.Addrs {
			merged[host.Name] += addr.String() + " "
		}
		require.Equal(t, strings.Contains(host.Name, "."), host.NoCertificate, host.Name)
	}
	require.Equal(t, map[string]string{
		"br0.gw":          "192.0.2.1 ",
		"lab-ovn0.uplink": "192.0.2.2 ",
		"web":             "192.0.2.10 2001:db8::10 2001:db8:1::2 ",
		"db":              "",
		"new":             "",
		"twin1":           "twin1 and twin2 share the MAC 10:66:6a:00:00:04",
		"twin2":           "twin1 and twin2 share the MAC 10:66:6a:00:00:04",
		"ovn0.gw":         "",
		"skipped":         "the daemon cannot read this instance",
		"away":            "the daemon cannot read this instance",
	}, merged)
}

func TestOnlyTheNamedNetworksAreRead(t *testing.T) {
	source := serve(t, "networks/br0/leases", http.StatusInternalServerError, "")
	source.Networks = []string{"ovn0"}
	hosts, err := source.Read(t.Context())
	require.NoError(t, err)
	require.True(t, slices.ContainsFunc(hosts, func(h syncer.Host) bool { return h.Name == "web" }))

	source.Networks = []string{"ovn0", "docker0"}
	_, err = source.Read(t.Context())
	require.ErrorContains(t, err, `no managed bridge or OVN network "docker0"`)
}

func TestARunningInstanceKeepsAnAddressUntilItOrTheAddressHasMovedOn(t *testing.T) {
	hosts, err := serve(t, "instances/db/state", http.StatusInternalServerError, "").Read(t.Context())
	require.NoError(t, err)
	require.True(t, keeps(hosts, "db", "192.0.2.99"))
	require.True(t, keeps(hosts, "db", "2001:db8::11"))
	require.False(t, keeps(hosts, "db", "192.0.2.10"), "web has it")
	require.False(t, keeps(hosts, "db", "198.51.100.1"), "it is of another network")
	require.False(t, keeps(hosts, "web", "192.0.2.99"), "web has a newer lease")
	require.False(t, keeps(hosts, "new", "192.0.2.99"), "it is stopped")
}

func TestWithoutLeasesAGuestGetsOneFreeAddressOfItsSubnet(t *testing.T) {
	state := func(mac string, addresses ...string) string {
		list := `{"address":"` + strings.Join(addresses, `"},{"address":"`) + `"}`
		return `{"network":{"eth0":{"hwaddr":"` + mac + `","addresses":[` + list + `]}}}`
	}
	for shown, want := range map[string]string{
		"198.51.100.1 192.0.2.1 192.0.2.30 192.0.2.31": "[192.0.2.30]",
		"192.0.2.10":   "[]", // web shows it too
		"2001:db8::30": "[]",
	} {
		answers := maps.Clone(incus)
		answers["instances/web/state"] = state("10:66:6a:00:00:01", "192.0.2.10")
		answers["instances/db/state"] = state("10:66:6a:00:00:03", strings.Fields(shown)...)
		hosts, err := serveFrom(t, answers, "networks/br0/leases", http.StatusInternalServerError, "").Read(t.Context())
		require.ErrorAs(t, err, new(*syncer.PartialError))
		db := slices.IndexFunc(hosts, func(h syncer.Host) bool { return h.Name == "db" })
		require.Equal(t, want, fmt.Sprint(hosts[db].Addrs), shown)
	}
}

func TestAListThatCannotBeReadIsNeverTakenForAnEmptyOne(t *testing.T) {
	for path := range maps.Keys(incus) {
		if strings.HasSuffix(path, "/state") {
			continue
		}
		for _, c := range []struct {
			status int
			body   string
			kind   fault.Kind
		}{
			{http.StatusInternalServerError, `{"type":"error","error":"peer node is down"}`, fault.KindUnavailable},
			{http.StatusBadGateway, `<html>`, fault.KindUnavailable},
			{http.StatusForbidden, `{"type":"error","error":"not authorized"}`, fault.KindRefused},
			{http.StatusNotFound, `{"type":"error","error":"not found"}`, fault.KindRefused},
			{http.StatusOK, `{}`, fault.KindOther},
			{http.StatusOK, `{"type":"sync"}`, fault.KindOther},
			{http.StatusOK, `{"type":"sync","metadata":[`, fault.KindOther},
			{http.StatusOK, `{"type":"sync","metadata":[1]}`, fault.KindOther},
		} {
			hosts, err := serve(t, path, c.status, c.body).Read(t.Context())
			require.Equal(t, c.kind, fault.KindOf(err), "%s: %s: %v", path, c.body, err)
			if strings.HasSuffix(path, "/leases") {
				require.ErrorAs(t, err, new(*syncer.PartialError))
				require.True(t, keeps(hosts, "web", "192.0.2.10"))
				require.True(t, keeps(hosts, "br0.gw", "192.0.2.1"))
			} else {
				require.Empty(t, hosts)
			}
		}
	}
}

func TestWorkInsideAGuestWakesNobody(t *testing.T) {
	require.False(t, mayChangeNames([]byte(`{"metadata":{"action":"instance-file-pushed"}}`)))
	require.True(t, mayChangeNames([]byte(`{"metadata":{"action":"instance-renamed"}}`)))
	require.True(t, mayChangeNames([]byte(`unreadable`)))
}

func FuzzOnlyASuccessIsTakenForAnAnswer(f *testing.F) {
	f.Add(http.StatusOK, []byte(`{"type":"sync","metadata":`+incus["instances?recursion"]+`}`))
	f.Add(http.StatusOK, []byte(`{"type":"error","metadata":[]}`))
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		var instances []instance
		if decode(status, body, &instances) != nil {
			return
		}
		var envelope struct{ Type string }
		require.NoError(t, json.Unmarshal(body, &envelope))
		require.Equal(t, "sync", envelope.Type)
		require.Equal(t, http.StatusOK, status)
	})
}
