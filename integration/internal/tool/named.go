package tool

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// namedBase keeps BIND on loopback: it resolves nothing, sends only from 127.0.0.1, and bars every other network.
const namedBase = `
options {
    listen-on port %d { 127.0.0.1; };
    listen-on-v6 { none; };
    query-source address 127.0.0.1;
    notify-source 127.0.0.1;
    blackhole { !127.0.0.0/8; any; };
    automatic-interface-scan no;
    pid-file none;
    session-keyfile none;
    recursion no;
    notify no;
    dnssec-validation no;
    trust-anchor-telemetry no;
    %s
};
controls { };
%s
`

// NamedConfig is what varies between BIND servers.
type NamedConfig struct {
	// Port is for a test that must know the address beforehand. By default one is reserved.
	Port *port.Port
	// Options is more lines for the options statement, and Body the statements after it, such as keys and zones.
	Options, Body string
	// Files are saved by name in the server's working directory.
	Files map[string]string
}

// Named is a running BIND.
type Named struct{ Server }

// StartNamed starts BIND 9, and returns once it has loaded its zone files.
func StartNamed(t testing.TB, config NamedConfig) Named {
	t.Helper()
	if config.Port == nil {
		config.Port = stacktest.Port(t)
	}
	n := Named{Server{
		Addr: config.Port.V4(), name: "BIND", dir: t.TempDir(), ready: " running\n",
		command: []string{stacktest.Tool(t, "named", "bind9"), "-g", "-4", "-n", "1", "-c", "named.conf"},
	}}
	n.save(t, config.Files)
	n.Configure(t, config.Options, config.Body)
	n.Start(t)
	return n
}

// Configure replaces the Options and the Body for the next Start.
func (n *Named) Configure(t testing.TB, options, body string) {
	t.Helper()
	if !strings.Contains(options, "transfer-source ") {
		options += "\ntransfer-source 127.0.0.1;"
	}
	n.save(t, map[string]string{"named.conf": fmt.Sprintf(namedBase, n.Addr.Port(), options, body)})
}

// CheckNamed requires that named-checkconf finds no fault in a whole named.conf. It starts no server.
func CheckNamed(t testing.TB, conf string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), stacktest.Tool(t, "named-checkconf", "bind9-utils"), "/dev/stdin")
	cmd.Stdin, cmd.Dir = strings.NewReader(conf), t.TempDir()
	out, ok := run(t, cmd)
	require.True(t, ok && out == "", "named-checkconf:\n%s\n%s", out, conf)
}
