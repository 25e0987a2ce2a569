package virt_test

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// object is one member of a list in the daemon's answer.
type object = map[string]any

// faults maps a path under /1.0 to a change of its list of objects. A nil change stands for status 500.
type faults map[string]func([]object) []object

// faultyLXD passes requests to a real daemon, and changes the answers as one with the current faults would give them.
type faultyLXD struct {
	socket  string
	current atomic.Pointer[faults]
}

func (l lxd) behindProxy() *faultyLXD {
	f := &faultyLXD{socket: l.path("proxy.socket")}
	f.inject(nil)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "lxd"})
	proxy.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", l.socket())
	}}
	listener, err := net.Listen("unix", f.socket)
	require.NoError(l.t, err)
	handler := func(reply http.ResponseWriter, request *http.Request) {
		path := strings.TrimPrefix(request.URL.Path, "/1.0/")
		change, faulty := (*f.current.Load())[path]
		// The lists of bare names come from the database, and know none of these faults.
		onlyNames := !strings.Contains(path, "/") && request.FormValue("recursion") == ""
		switch {
		case !faulty || onlyNames:
			proxy.ServeHTTP(reply, request)
		case change == nil:
			http.Error(reply, `{"type":"error","error":"peer node 192.0.2.2:8443 is down"}`, http.StatusInternalServerError)
		default:
			recorded := httptest.NewRecorder()
			proxy.ServeHTTP(recorded, request)
			var answer struct{ Metadata []object }
			assert.NoError(l.t, json.Unmarshal(recorded.Body.Bytes(), &answer))
			assert.NoError(l.t, json.NewEncoder(reply).Encode(object{"type": "sync", "metadata": change(answer.Metadata)}))
		}
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(handler)}}
	server.Start()
	l.t.Cleanup(server.Close)
	return f
}

func (f *faultyLXD) inject(now faults) { f.current.Store(&now) }

func without(name string) func([]object) []object {
	return func(list []object) []object {
		return slices.DeleteFunc(list, func(o object) bool { return o["name"] == name })
	}
}

// with sets a field of the object that has a name.
func with(name, key string, value any) func([]object) []object {
	return func(list []object) []object {
		for _, o := range list {
			if o["name"] == name {
				o[key] = value
			}
		}
		return list
	}
}

// away lists an instance as the daemon does when its cluster member is offline.
func away(name string) func([]object) []object {
	return func(list []object) []object {
		return append(without(name)(list), object{"name": name, "status": "Error"})
	}
}

func TestAShortAnswerFromLXDTakesNoNameOrCertificateAway(t *testing.T) {
	t.Parallel()
	l := startLXD(t, "ipv6.address=none ipv4.dhcp.ranges=10.20.129.50-10.20.129.99")
	daemon := l.behindProxy()
	w := newWorld(t, "lxd", "--socket", daemon.socket, "--certs", t.TempDir())
	l.lxc("init --empty web", "config device add web eth0 nic network=br0 hwaddr="+webMAC,
		"init --empty db", "config device add db eth0 nic nictype=bridged parent=br0 ipv4.address=10.20.129.20")
	leased := l.lease("br0", webMAC, "web")
	awaitText(t, "web 10.20.129."+leased, func() string { return strings.Join(l.ownZones(), "\n") })
	daemon.inject(faults{"networks/br0/leases": func(list []object) []object {
		return append(list, object{"type": "uplink", "hostname": "lab-ovn0.uplink", "address": "10.20.129.2"})
	}})
	w.sync(0)
	require.Contains(t, w.published(), "lab-ovn0.uplink 10.20.129.2")

	// The uplink is in no later list of leases. It stays for as long as none can be read.
	before := w.published()
	daemon.inject(faults{"networks": without("br0"), "networks/br0": nil})
	require.Contains(t, w.sync(4), `network "br0" keep their addresses`)
	require.Equal(t, before, w.published())
	daemon.inject(nil)
	require.NotContains(t, w.sync(0), "certificate")

	before = w.published()
	require.Len(t, before, 6)
	noLeases := func([]object) []object { return []object{} }
	for name, fault := range map[string]faults{
		"a network is left out once":  {"networks": without("br0")},
		"an instance is left out":     {"instances": without("web")},
		"an instance's member is off": {"instances": away("web")},
		"OVN lists no leases":         {"networks": with("br0", "type", "ovn"), "networks/br0/leases": noLeases},
		"the lease file is empty":     {"instances": with("web", "status", "Running"), "networks/br0/leases": noLeases},
		"the config is withheld":      {"networks": with("br0", "config", object{})},
	} {
		daemon.inject(fault)
		require.Contains(t, w.sync(0), "no change", name)
		require.Equal(t, before, w.published(), name)
	}
	daemon.inject(nil)
	require.Contains(t, w.sync(0), "no change")

	// With a member offline the daemon lists no leases, and the instances of the other members still come and go.
	daemon.inject(faults{"instances": away("web"), "networks/br0/leases": nil})
	l.lxc("delete db", "init --empty new", "config device add new eth0 nic network=br0 ipv4.address=10.20.129.21")
	out := w.sync(4)
	require.Contains(t, out, "is down")
	require.Contains(t, out, "revoked the certificate of db")
	require.Contains(t, out, "the certificate of new")
	require.NotContains(t, out, "the certificate of web")
	require.ElementsMatch(t, []string{
		"br0.gw 10.20.129.1", "1 br0.gw", "new 10.20.129.21", "21 new", "web 10.20.129." + leased, leased + " web",
	}, w.published())
}
