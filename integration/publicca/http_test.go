package publicca_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestLegoSolvesThroughTheHTTPAPIWithTheExportedSettings(t *testing.T) {
	stacktest.Tool(t, "lego", "lego")
	w := newWorld(t)
	certFile, keyFile := tool.LoopbackCertificate(t, w.dir)
	port := stacktest.Port(t)
	w.server.Config.HTTP, w.server.Config.Plugin = port, []string{"http_tls " + certFile + " " + keyFile}
	require.NoError(t, w.server.Reload(t.Context()))
	ca := w.ca()

	script := strings.Join(stacktest.Recipes(t, "guides/clients.md", "## lego over HTTP", ""), "")
	for inGuide, here := range map[string]string{
		"--api-url https://ns1.example.net:8443":    "--api-url https://" + port.V4().String(),
		"--server https://ca.example.net/directory": "--server " + ca.directory,
		"10.20.99.30:53": w.server.Addr().String(),
		"tenant-pki/":    w.site.Mount + "/",
	} {
		// A client that is left with the guide's value would not be talking to this test's servers.
		require.Contains(t, script, inGuide)
		script = strings.ReplaceAll(script, inGuide, here)
	}
	require.NoError(t, w.site.Host.WriteCLI(w.path("bin")))
	require.NoError(t, os.Symlink(stacktest.Built(t, stack.CLIBinary), w.path("bin/tenantctl")))
	w.shell(script, "PATH="+w.path("bin")+":"+os.Getenv("PATH"), "SSL_CERT_FILE="+certFile,
		"LEGO_CA_CERTIFICATES="+w.path("pebble.pem"), "LEGO_PATH="+w.path("lego"), "PDNS_POLLING_INTERVAL=1")

	files := "lego/certificates/api." + zone
	w.verified(files+".crt", files+".key", ca.root, "api", "*.api")
	require.Empty(t, w.challenges("api"))
}
