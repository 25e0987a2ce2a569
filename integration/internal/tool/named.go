package tool

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// namedBase keeps BIND on loopback: it resolves nothing, sends only from 127.0.0.1, and bars every other network.
const namedBase = `
options {
    listen-on port %d { 127.0.0.1; };
    listen-on-v6 { none; };
    query-source address 127.0.0.1;
    notify-source 127.0.0.1;
    transfer-source 127.0.0.1;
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

// Named is a running BIND. All that it logs is in its Process's log.
type Named struct {
	Addr    netip.AddrPort
	Process *proc.Process
}

// StartNamed starts BIND 9, and returns once it has loaded its zone files.
func StartNamed(t testing.TB, config NamedConfig) Named {
	t.Helper()
	binary, dir := stacktest.Tool(t, "named", "bind9"), t.TempDir()
	if config.Port == nil {
		config.Port = stacktest.Port(t)
	}
	for name, text := range config.Files {
		require.NoError(t, stack.WriteFile(filepath.Join(dir, name), text))
	}
	conf := fmt.Sprintf(namedBase, config.Port.Number(), config.Options, config.Body)
	require.NoError(t, stack.WriteFile(filepath.Join(dir, "named.conf"), conf))

	cmd := exec.Command(binary, "-g", "-4", "-n", "1", "-c", "named.conf")
	cmd.Dir = dir
	process, err := proc.Start(cmd, filepath.Join(dir, "named.log"))
	require.NoError(t, err)
	t.Cleanup(func() {
		process.Stop()
		if t.Failed() {
			t.Logf("BIND's log:\n%s", proc.Tail(process.Log()))
		}
	})
	require.NoError(t, process.WaitFor(t.Context(), "BIND to start", func(context.Context) error {
		if !strings.Contains(process.Log(), " running\n") {
			return errors.New("it has not said so")
		}
		return nil
	}))
	return Named{Addr: config.Port.V4(), Process: process}
}
