package lxd

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/nat"
	"github.com/tenantzone/tenantzone/tenantctl/internal/reconcile"
)

// incus is what a real daemon cannot be made to say in a test: OVN, running guests and a cluster member that is away.
// The answers have the shapes in Incus's source.
var incus = map[string]string{
	"projects/lab": `{"name":"lab"}`,
	"networks": `[
		{"name":"br0","type":"bridge","managed":true,"status":"Created","config":{"ipv6.dhcp.stateful":"true"}},
		{"name":"ovn0","type":"ovn","managed":true,"status":"Created","config":{"network":"br0","ipv4.nat":"True"}},
		{"name":"half","type":"bridge","managed":true,"status":"Pending"},
		{"name":"wire","type":"physical","managed":true,"status":"Created"},
		{"name":"docker0","type":"bridge","managed":false}]`,
	"instances": `[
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
	"instances/web/state": `{"network":{"enp5s0":{"hwaddr":"10:66:6a:00:00:01","addresses":[{"address":"2001:db8::10"},{"address":"2001:db8::11"}]}}}`,
	"instances/db/state":  `{"network":{"eth0":{"hwaddr":"10:66:6a:00:00:03","addresses":[]},"lo":{"addresses":[{"address":"2001:db8::11"}]}}}`,
}

// serve answers as incus does, but for the path broken.
func serve(t *testing.T, broken string, status int, body string) *Source {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := strings.TrimPrefix(r.URL.Path, "/1.0/")
		switch metadata, known := incus[path]; {
		case path == broken:
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		case known && (r.FormValue("project") == "lab" || path == "projects/lab"):
			fmt.Fprintf(w, `{"type":"sync","metadata":%s}`, metadata)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return &Source{Client: newClient(server.URL, server.URL, &http.Transport{}), Project: "lab", NAT: &nat.Filter{}}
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
		"away":            "the daemon cannot read this instance",
	}, merged)
}

func TestOnlyTheNamedNetworksAreRead(t *testing.T) {
	source := serve(t, "networks/br0/leases", http.StatusInternalServerError, "")
	source.Networks = []string{"ovn0"}
	hosts, err := source.Read(t.Context())
	require.NoError(t, err)
	require.True(t, slices.ContainsFunc(hosts, func(h reconcile.Host) bool { return h.Name == "web" }))

	source.Networks = []string{"ovn0", "docker0"}
	_, err = source.Read(t.Context())
	require.ErrorContains(t, err, `no managed bridge or OVN network "docker0"`)
}

func TestAnyPartThatCannotBeReadFailsTheWholeRead(t *testing.T) {
	for path := range maps.Keys(incus) {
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
			{http.StatusOK, `{"type":"sync","metadata":["/1.0/instances/web"]}`, fault.KindOther},
		} {
			hosts, err := serve(t, path, c.status, c.body).Read(t.Context())
			require.Equal(t, c.kind, fault.KindOf(err), "%s: %s: %v", path, c.body, err)
			require.Empty(t, hosts)
		}
	}
}

func TestWorkInsideAGuestWakesNobody(t *testing.T) {
	require.False(t, mayChangeNames([]byte(`{"metadata":{"action":"instance-file-pushed"}}`)))
	require.True(t, mayChangeNames([]byte(`{"metadata":{"action":"instance-renamed"}}`)))
	require.True(t, mayChangeNames([]byte(`unreadable`)))
}

func FuzzOnlyASuccessIsTakenForAnAnswer(f *testing.F) {
	f.Add(http.StatusOK, []byte(`{"type":"sync","metadata":`+incus["instances"]+`}`))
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
