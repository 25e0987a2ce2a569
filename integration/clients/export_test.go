package clients_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// The name and the secret have every sign that they can, and the algorithm is no client's default.
const (
	importedName   = "no+010=/_-.1e3."
	importedSecret = "++//++//++//++//++//++//++//+w=="
)

// export returns what tenantctl prints for a client, with a key that the operator has imported.
func (w *world) export(client string) string {
	w.t.Helper()
	_, err := w.site.Operator.Write(w.t.Context(), "tenants/tdemo/keys/imported",
		stack.Fields{"key_name": importedName, "secret": importedSecret, "algorithm": "hmac-sha512"})
	require.NoError(w.t, err)
	env := []string{"BAO_ADDR=" + w.site.Host.Addr, "BAO_TOKEN=" + w.tenant.Token(), "TENANTCTL_CONFIG=/dev/null"}
	return w.run(env, stacktest.Built(w.t, stack.CLIBinary), "key", "export", "--for", client, "--mount", w.site.Mount, "--key", "imported")
}

func TestNSUpdateTakesTheExportedKey(t *testing.T) {
	t.Parallel()
	program := stacktest.Tool(t, "nsupdate", "bind9-dnsutils")
	w := newWorld(t)
	key := w.export("nsupdate")
	w.awaitFeed()
	comment, _, _ := strings.Cut(key, "\n")
	_, server, found := strings.Cut(comment, ": ")
	require.True(t, found, "the first line names no server")
	w.write("exported.key", key)
	w.write("commands", server+"\nupdate add api."+zone+" 300 A 10.20.129.10\nsend\n")
	require.Empty(t, w.run(nil, program, "-k", "exported.key", "commands"))
	w.holds("api 300 A 10.20.129.10")
}

func TestKeaTakesTheExportedConfiguration(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	config := w.export("kea")
	w.awaitFeed()
	l := lease{"a", 50}
	w.startD2(config).tell(granted, l, "ADD_SUCCEEDED")
	w.holds(l.records()...)
}

func TestAShellAndAnINIReaderFindTheExportedValues(t *testing.T) {
	t.Parallel()
	python := stacktest.Tool(t, "python3", "python3")
	w := newWorld(t)
	server := w.server.Addr()

	w.write("lego.env", w.export("lego"))
	for _, prefix := range []string{"DNSUPDATE_", "RFC2136_"} {
		out := w.run(nil, "/bin/sh", "-euac", `. ./lego.env; printenv "$0"NAMESERVER "$0"TSIG_KEY "$0"TSIG_ALGORITHM "$0"TSIG_SECRET`,
			prefix)
		require.Equal(t, []string{server.String(), importedName, "hmac-sha512.", importedSecret}, strings.Fields(out))
	}

	w.write("certbot.ini", "[certbot]\n"+w.export("certbot"))
	out := w.run(nil, python, "-c", `import configparser, json; c = configparser.ConfigParser(); c.read("certbot.ini"); `+
		`print(json.dumps(dict(c["certbot"])))`)
	var got map[string]string
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	host, port, _ := strings.Cut(server.String(), ":")
	require.Equal(t, map[string]string{
		"dns_rfc2136_server": host, "dns_rfc2136_port": port, "dns_rfc2136_name": importedName,
		"dns_rfc2136_algorithm": "HMAC-SHA512", "dns_rfc2136_secret": importedSecret,
	}, got)
}

func TestKeaGetsItsPTRsFromAutoPTRInASmallNetwork(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	small := stack.Fields{"index": "", "networks": "10.20.129.32/27,fd00::/64", "auto_ptr": true, "force": true}
	_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", small)
	require.NoError(t, err)
	config := w.export("kea")
	require.Contains(t, config, "auto_ptr")
	w.awaitFeed()
	pointers := func() []string { return tool.Dig(t, w.server.Addr(), "50.32-63."+reverse, "PTR").Values() }

	kea, l := w.startD2(config), lease{"a", 50}
	kea.tell(granted, l, "ADD_SUCCEEDED")
	require.Equal(t, []string{"pc." + zone}, pointers())
	kea.tell(released, l, "REMOVE_SUCCEEDED")
	require.Empty(t, pointers())
}
