package clients_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// ddclient runs the guide's command with an address, and with no memory of earlier runs.
func (w *httpWorld) ddclient(address string) (string, error) {
	w.t.Helper()
	// Without this line it would turn to a server on the internet.
	require.Contains(w.t, w.read("ddclient.conf"), "\nserver="+strings.TrimPrefix(w.url, "https://")+"\n")
	command := edit(w.t, w.recipes("ddclient and routers")[1], "-ip 10.20.129.10", "-ip "+address)
	return w.try(w.env, "/bin/sh", "-ec", "rm -f ddclient.cache; "+command)
}

func TestDDClientTakesTheExportedConfiguration(t *testing.T) {
	t.Parallel()
	stacktest.Tool(t, "ddclient", "ddclient")
	w := newHTTPWorld(t, stack.Fields{"index": 1})
	says := func(address, want string) {
		t.Helper()
		out, _ := w.ddclient(address) // Its exit code is 0 after some failures.
		require.Contains(t, out, want)
		require.NotContains(t, out, "Invalid Value")
	}
	w.shell(w.recipes("ddclient and routers")[0])
	w.awaitFeed()

	says("10.20.129.10", "good: IP address set to 10.20.129.10")
	w.holds("home 60 A 10.20.129.10", "vpn 60 A 10.20.129.10")
	w.unchangedBy(func() { says("10.20.129.10", "nochg") })
	says("10.20.129.11", "good: IP address set to 10.20.129.11")
	says("fd00::11", "good: IP address set to fd00::11")
	w.holds("home 60 A 10.20.129.11", "vpn 60 A 10.20.129.11", "home 60 AAAA fd00::11", "vpn 60 AAAA fd00::11")

	export := "tenantctl key export --for ddclient --output ddclient.conf --api-url " + w.url
	w.shell(export + " --key home --host www")
	w.unchangedBy(func() { says("10.20.129.12", "nohost") })

	imported := stack.Fields{"key_name": importedName, "secret": importedSecret, "expire_records_after": "1h"}
	_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo/keys/imported", imported)
	require.NoError(t, err)
	w.shell(export + " --key imported --host www")
	w.awaitFeed()
	says("10.20.129.12", "good: IP address set to 10.20.129.12")
	require.Equal(t, []string{"10.20.129.12"}, w.lookup("www."+zone, "A"))

	require.NoError(t, w.tenant.Delete(t.Context(), "self/keys/imported"))
	w.awaitFeed()
	w.unchangedBy(func() { says("10.20.129.13", "authorization failed") })
}

func TestTheURLForRoutersWorks(t *testing.T) {
	t.Parallel()
	stacktest.Tool(t, "curl", "curl")
	w := newHTTPWorld(t, stack.Fields{"index": 1})
	command := edit(t, w.recipes("ddclient and routers")[2], "KEY_NAME:SECRET", w.tenant.Key.Name+":"+w.tenant.Key.Secret)
	require.Equal(t, "good 10.20.129.20\n", w.shell(edit(t, command, "curl ", "curl --silent --show-error ")))
	w.holds("home 60 A 10.20.129.20")
}
