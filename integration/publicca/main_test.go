// Package publicca_test gets certificates from other CAs through a tenant's zone: from Pebble, which looks its
// challenges up in bin/coredns, and from a built-in PKI mount. Everything is on loopback.
package publicca_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

const zone = "tdemo." + stack.Domain

// world is one test's tenant and DNS server, and a machine that runs clients.
type world struct {
	t      *testing.T
	site   *stack.Site
	server *stack.CoreDNS
	tenant *stack.Tenant
	dir    string
	// login is the variables that lead to OpenBao.
	login []string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return serialWorld(t)
}

// serialWorld is for a test that changes the environment.
func serialWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.Site(t, stacktest.SharedHost(t)), dir: t.TempDir()}
	w.tenant = stacktest.Onboard(t, w.site, "tdemo", stack.Fields{"index": 1})
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	w.loginAs(w.tenant.Token())
	return w
}

func (w *world) loginAs(token string) {
	w.login = []string{"BAO_ADDR=" + w.site.Host.Addr, "BAO_TOKEN=" + token, "TENANTCTL_MOUNT=" + w.site.Mount}
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) write(name, text string) {
	w.t.Helper()
	require.NoError(w.t, stack.WriteFile(w.path(name), text))
}

func (w *world) read(name string) string {
	w.t.Helper()
	text, err := os.ReadFile(w.path(name))
	require.NoError(w.t, err)
	return string(text)
}

// scopedKey makes the key named acme, and waits until the server has it.
func (w *world) scopedKey(names string) stack.Key {
	w.t.Helper()
	_, err := w.tenant.Write(w.t.Context(), "self/keys/acme", stack.Fields{"names": names, "types": "TXT"})
	require.NoError(w.t, err)
	read, err := w.tenant.Read(w.t.Context(), "self/keys/acme")
	require.NoError(w.t, err)
	key, err := stack.Decode[stack.Key](read)
	require.NoError(w.t, err)
	require.NoError(w.t, w.server.WaitPolls(w.t.Context(), stack.PollOK, 2))
	return key
}

// command has none of the user's own settings, which could aim a client at a real server.
func (w *world) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), program, args...)
	cmd.Dir = w.dir
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "LC_ALL=C.UTF-8", "TENANTCTL_CONFIG=" + os.DevNull,
		"TENANTCTL_STATE_DIR=" + w.path("state"), stack.NoResolver,
	}, w.login...)
	return cmd
}

// printed is the fields of tenantctl's JSON that the tests look at.
type printed struct {
	Changed      bool
	Action       string
	CA           string
	State        string
	Serial       string    `json:"serial_number"`
	RenewAt      time.Time `json:"renew_at"`
	Reloaded     bool
	Notes        []string
	Revoked      []string
	Retired      []string
	Certificate  *printed
	Certificates []printed

	stderr string
}

// ctl runs tenantctl with the words of a line, and requires an exit code.
func (w *world) ctl(code int, line string) (out printed) {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := w.command(stacktest.Built(w.t, stack.CLIBinary), strings.Fields(line+" --json")...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		_, exited := errors.AsType[*exec.ExitError](err)
		require.True(w.t, exited, err)
	}
	require.Equal(w.t, code, cmd.ProcessState.ExitCode(), "tenantctl %s\n%s%s", line, &stdout, &stderr)
	require.NoError(w.t, json.Unmarshal(stdout.Bytes(), &out), stdout.String())
	out.stderr = stderr.String()
	return out
}

// fails requires an exit code, and a cause on standard error.
func (w *world) fails(code int, line, cause string) {
	w.t.Helper()
	require.Contains(w.t, w.ctl(code, line).stderr, cause)
}

// renewed runs cert renew, and returns what happened to each directory.
func (w *world) renewed(flags string) (actions []string) {
	w.t.Helper()
	for _, cert := range w.ctl(0, "cert renew "+flags).Certificates {
		actions = append(actions, cert.Action)
	}
	return actions
}

// verified requires a key with a chain up to root, for exactly these labels.
func (w *world) verified(chainFile, keyFile string, root *x509.Certificate, labels ...string) *x509.Certificate {
	w.t.Helper()
	pair, err := tls.LoadX509KeyPair(w.path(chainFile), w.path(keyFile))
	require.NoError(w.t, err)
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: pair.Leaf.NotAfter}
	options.Roots.AddCert(root)
	options.Intermediates.AppendCertsFromPEM([]byte(w.read(chainFile)))
	_, err = pair.Leaf.Verify(options)
	require.NoError(w.t, err)
	var names []string
	for _, label := range labels {
		names = append(names, strings.TrimPrefix(label+"."+zone, "@."))
	}
	require.ElementsMatch(w.t, names, pair.Leaf.DNSNames)
	return pair.Leaf
}

// installed is verified for a directory of tenantctl's.
func (w *world) installed(dir string, root *x509.Certificate, labels ...string) *x509.Certificate {
	w.t.Helper()
	return w.verified(dir+"/fullchain.pem", dir+"/key.pem", root, labels...)
}

// challenges returns the TXT values that the public sees for a label.
func (w *world) challenges(label string) (values []string) {
	w.t.Helper()
	question := new(dns.Msg).SetQuestion(strings.Replace("_acme-challenge."+label+"."+zone+".", ".@", "", 1), dns.TypeTXT)
	reply, _, err := (&dns.Client{Net: "tcp", Timeout: time.Minute}).Exchange(question, w.server.Addr().String())
	require.NoError(w.t, err)
	require.True(w.t, reply.Authoritative)
	for _, rr := range reply.Answer {
		if txt, ok := rr.(*dns.TXT); ok {
			values = append(values, txt.Txt...)
		}
	}
	slices.Sort(values)
	return values
}
