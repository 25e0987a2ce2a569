// Package mtls_test follows docs/guides/mutual-tls.md with real nginx, Caddy and curl.
package mtls_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// neighbours are other tenants. The names of two have tdemo's in them.
var neighbours = []string{"tother", "tdemo2", "xtdemo"}

// systemctl stands in for the reload of a unit. A test that wants one writes the script reload.
const systemctl = "#!/bin/sh\n[ ! -e \"$HOME/reload\" ] || exec sh \"$HOME/reload\"\n"

// machine has the server and all its clients. The guide's /etc is in dir, and its ports are free ones.
type machine struct {
	t      *testing.T
	site   *stack.Site
	demo   *stack.Tenant
	dir    string
	env    []string
	listen string
	local  *strings.Replacer
}

// newMachine has followed the guide up to the servers. Each neighbour has a client too, with tdemo's name for its label.
func newMachine(t *testing.T) *machine {
	m := &machine{t: t, site: stacktest.Site(t, stacktest.SharedHost(t)), dir: t.TempDir()}
	stacktest.AddClientCA(t, m.site)
	m.demo = stacktest.Onboard(t, m.site, "tdemo", nil)
	stacktest.Tool(t, "curl", "curl")
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, "hello ", r.Header.Get("X-Client"))
	}))
	t.Cleanup(backend.Close)
	m.listen = stacktest.Port(t).V4().String()
	m.local = strings.NewReplacer(
		"/etc/", m.dir+"/", "tenant-pki/", m.site.Mount+"/", "127.0.0.1:8080", backend.Listener.Addr().String(),
		"listen 443", "listen "+m.listen, "--group caddy", fmt.Sprint("--group ", os.Getgid()),
		"curl ", "curl -q -sS --noproxy '*' -w ' %{http_code}' -H 'X-Client: forged' --connect-to ::"+m.listen+" ",
	)

	bin := t.TempDir()
	require.NoError(t, m.site.Host.WriteCLI(bin))
	require.NoError(t, os.WriteFile(filepath.Join(bin, "systemctl"), []byte(systemctl), 0o700))
	m.env = stack.Environ(
		"PATH="+bin+":"+filepath.Dir(stacktest.Built(t, stack.CLIBinary))+":"+os.Getenv("PATH"), "HOME="+m.dir,
		"XDG_CONFIG_HOME="+m.dir, "XDG_DATA_HOME="+m.dir, "BAO_ADDR="+m.site.Host.Addr, "TENANTCTL_MOUNT="+m.site.Mount,
		"TENANTCTL_STATE_DIR="+m.path("state"), "TENANTCTL_CONFIG="+os.DevNull, stack.NoResolver,
	)
	m.save("tenantzone/root.pem", siteca.PEM(m.site.CA.Root))

	m.run(m.site.Operator.Token(), m.recipe("## The operator", "sh", 0))
	m.run(m.demo.Token(), m.recipe("## A client", "sh", 0))
	for _, name := range neighbours {
		neighbour := stacktest.Onboard(t, m.site, name, stack.Fields{"allow_client_certs": true})
		m.run(neighbour.Token(), "tenantctl cert request tdemo --usage client --state-dir elsewhere --install tls/"+name)
	}
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m *machine) save(name, text string) {
	require.NoError(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o700))
	require.NoError(m.t, stack.WriteFile(m.path(name), text))
}

func (m *machine) recipe(heading, language string, index int) string {
	blocks := stacktest.Recipes(m.t, "guides/mutual-tls.md", heading, language)
	require.Greater(m.t, len(blocks), index, heading)
	return m.local.Replace(blocks[index])
}

func (m *machine) try(token, script string) (string, error) {
	cmd := exec.CommandContext(m.t.Context(), "/bin/sh", "-ec", script)
	cmd.Dir = m.dir
	cmd.Env = append([]string{"BAO_TOKEN=" + token}, m.env...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (m *machine) run(token, script string) string {
	m.t.Helper()
	output, err := m.try(token, script)
	require.NoError(m.t, err, "%s\n%s", script, output)
	return output
}

// start runs a server until the test ends.
func (m *machine) start(program string, args ...string) *proc.Process {
	cmd := exec.Command(stacktest.Tool(m.t, program, program), args...)
	cmd.Dir, cmd.Env = m.dir, m.env
	server, err := proc.Start(cmd, m.path(program+".log"))
	require.NoError(m.t, err)
	m.t.Cleanup(server.Stop)
	require.NoError(m.t, server.WaitFor(m.t.Context(), program+" to listen", func(ctx context.Context) error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", m.listen)
		if err != nil {
			return err
		}
		return connection.Close()
	}))
	return server
}

// call is the guide's curl with the certificate in tls/NAME, or with none. It returns the body and the status, which is 000
// if the handshake fails.
func (m *machine) call(name string) string {
	script := m.recipe("## A client", "sh", 1)
	if name == "" {
		worker := m.path("tls/worker")
		script = strings.Replace(script, "--cert "+worker+"/fullchain.pem --key "+worker+"/key.pem", "", 1)
	}
	output, _ := m.try("", strings.ReplaceAll(script, "tls/worker", "tls/"+name)) // A refused handshake is an answer too.
	return output
}

// forge puts a copy of worker's certificate in tls/forged, from another CA under the site's root that has the client CA's name.
func (m *machine) forge() {
	t := m.t
	text, err := os.ReadFile(m.path("tls/worker/cert.pem"))
	require.NoError(t, err)
	block, _ := pem.Decode(text)
	leaf, err := x509.ParseCertificate(block.Bytes)
	require.NoError(t, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)

	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{RawSubject: leaf.RawIssuer}, caKey)
	require.NoError(t, err)
	ca, err := m.site.CA.Sign(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr})))
	require.NoError(t, err)
	der, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	m.save("tls/forged/fullchain.pem", siteca.PEM(&x509.Certificate{Raw: der}, ca, m.site.CA.Site, m.site.CA.Root))
	m.save("tls/forged/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))

	// A server that trusted the root would take it.
	m.run("", "cd tls/forged; openssl verify -purpose sslclient -CAfile ../../tenantzone/root.pem -untrusted fullchain.pem fullchain.pem")
}
