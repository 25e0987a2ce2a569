package backends_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
	"github.com/tenantzone/tenantzone/integration/internal/pebbleca"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// outsideCA is a Pebble that looks its challenges up at a name server of the world.
type outsideCA struct {
	pebbleca.CA
	w      *world
	server *nameServer
	flags  []string
}

func (w *world) outsideCA() outsideCA {
	server := w.nameServer()
	quiet := log.New(io.Discard, "", 0)
	ca := pebbleca.New(quiet, server.addr, false)
	front := httptest.NewUnstartedServer(ca.Handler)
	front.Config.ErrorLog = quiet
	front.StartTLS()
	w.t.Cleanup(front.Close)
	trust := w.file("pebble.pem", siteca.PEM(front.Certificate()))
	flags := []string{"--ca", "acme", "--directory", front.URL + pebbleca.DirectoryPath, "--directory-ca", trust, "--agree-tos"}
	return outsideCA{ca, w, server, flags}
}

// request is the arguments that get a certificate for www into a directory.
func (ca outsideCA) request(dir string, more ...string) []string {
	return slices.Concat([]string{"cert", "request", "www", "--install", dir, "--addresses", ca.server.addr}, ca.flags, more)
}

// installed requires a certificate of the CA for www, and returns its serial number.
func (ca outsideCA) installed(dir string) string {
	t := ca.w.t
	t.Helper()
	pair, err := tls.LoadX509KeyPair(filepath.Join(ca.w.dir, dir, "fullchain.pem"), filepath.Join(ca.w.dir, dir, "key.pem"))
	require.NoError(t, err)
	issuer, err := x509.ParseCertificate(pair.Certificate[1])
	require.NoError(t, err)
	require.NoError(t, issuer.CheckSignatureFrom(ca.Root))
	require.NoError(t, pair.Leaf.CheckSignatureFrom(issuer))
	require.NoError(t, pair.Leaf.VerifyHostname("www."+ca.w.Zone()))
	return pair.Leaf.SerialNumber.String()
}

// background starts a command, which ends with the test at the latest.
func (w *world) background(cmd *exec.Cmd) *proc.Process {
	w.t.Helper()
	process, err := proc.Start(cmd, filepath.Join(w.t.TempDir(), "log"))
	require.NoError(w.t, err)
	w.t.Cleanup(process.Stop)
	return process
}

func (w *world) awaitRecordCount(count int) {
	w.t.Helper()
	stacktest.Eventually(w.t, fmt.Sprint(count, " records"), func() error {
		if lines := w.contents(); len(lines) != count {
			return fmt.Errorf("the zones have %q", lines)
		}
		return nil
	})
}

func TestAChallengeFollowsAnAliasAndLeavesOtherValuesAlone(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		w.Put(t, w.Zone(), w.parse("_acme-challenge.www CNAME shared", `shared 900 TXT "another client"`, "* CNAME elsewhere.example.")...)
		before := w.contents()
		ca := w.outsideCA()
		request := ca.request("tls", "--san", "*.www,api")
		w.must(request...)
		ca.installed("tls")
		if w.provider == "rfc2136" { // An update gives the whole set the TTL of the value that it adds.
			before[slices.Index(before, `shared 900 TXT "another client"`)] = `shared 60 TXT "another client"`
		}
		require.Equal(t, before, w.contents())

		w.proxy.Set(faultproxy.Plan{})
		require.Contains(t, w.must(request...), "no change")
		require.Zero(t, w.proxy.Count(faultproxy.Write))
	})
}

func TestTwoRequestsForOneNameAtOnceBothSucceed(t *testing.T) {
	t.Parallel()
	eachService(t, func(t *testing.T, w *world) {
		ca := w.outsideCA()
		ca.server.freeze() // A CA that was asked now would fail the order.
		var runs []*proc.Process
		for _, dir := range []string{"one", "two"} {
			runs = append(runs, w.background(w.command(ca.request(dir, "--state-dir", filepath.Join(w.dir, dir+"-state"))...)))
		}
		w.awaitRecordCount(2)
		ca.server.catchUp()
		for _, run := range runs {
			require.NoError(t, run.Wait(), run.Log())
		}
		require.NotEqual(t, ca.installed("one"), ca.installed("two"))
		require.Empty(t, w.contents())
	})
}

func TestAChallengeIsRemovedHoweverTheRequestEnds(t *testing.T) {
	t.Parallel()
	eachService(t, func(t *testing.T, w *world) {
		ca := w.outsideCA()
		slow := w.nameServer()
		slow.freeze()

		out, code := w.run(ca.request("tls", "--addresses", slow.addr, "--wait-timeout", "1s")...)
		require.Equal(t, 4, code, out)
		require.Contains(t, out, "the CA was not asked")
		require.Contains(t, out, slow.addr+" is behind")
		require.Empty(t, w.contents())

		run := w.background(w.command(ca.request("tls", "--addresses", slow.addr)...))
		w.awaitRecordCount(1)
		require.NoError(t, run.Signal(syscall.SIGTERM))
		require.Error(t, run.Wait())
		require.Empty(t, w.contents(), run.Log())

		w.proxy.Set(faultproxy.Plan{Fault: faultproxy.Applied, Kind: faultproxy.Write, Nth: 1})
		out, _ = w.run(ca.request("tls", "--timeout", "0s")...)
		require.GreaterOrEqual(t, w.proxy.Count(faultproxy.Write), 2, out)
		require.Empty(t, w.contents(), out)

		w.proxy.Set(faultproxy.Plan{Fault: faultproxy.Lost, Kind: faultproxy.Write, Nth: 2, Lasts: true})
		out = w.must(ca.request("other", "--timeout", "0s")...)
		require.Contains(t, out, "may be left at _acme-challenge.www.")
	})
}

func TestARenewalUsesTheProviderOfTheRequest(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		ca := w.outsideCA()
		request := ca.request("tls")
		if twins, ok := w.backEnd.(ambiguousBackEnd); ok {
			id, _ := twins.AddTwin(t)
			request = append(request, "--zone-id", id)
		}
		w.must(request...)
		first := ca.installed("tls")
		require.NoError(t, os.RemoveAll(filepath.Join(w.dir, "tls"))) // Without its key, the certificate is ordered anew.

		// The other provider's address is the test's own too, in case the renewal goes astray.
		other := []string{"--provider", "rfc2136", "--server", ca.server.addr, "--ipa-server", ca.server.addr, "--ipa-ca-cert", os.DevNull}
		if w.provider == "rfc2136" {
			other = []string{"--provider", "cloudflare"}
		}
		renew := w.command(slices.Concat([]string{"cert", "renew", "--zone", "elsewhere.example"}, other)...)
		renew.Env = append([]string{"CLOUDFLARE_BASE_URL=http://" + ca.server.addr}, renew.Env...)
		out, err := renew.CombinedOutput()
		require.NoError(t, err, string(out))
		require.NotEqual(t, first, ca.installed("tls"))
		require.Empty(t, w.contents())

		saved, err := filepath.Glob(filepath.Join(w.dir, "state", "certs", "*.json"))
		require.NoError(t, err)
		require.NotEmpty(t, saved)
		for _, path := range saved {
			requireNoCredential(t, path, w.Env())
		}
	})
}

func requireNoCredential(t *testing.T, path string, env []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasSuffix(name, "TOKEN") || strings.HasSuffix(name, "_PASS") || strings.HasSuffix(name, "_KEY") {
			require.NotContains(t, string(text), value, name)
		}
	}
}

func TestNoChallengeIsWrittenWhereItCouldNotBeSeen(t *testing.T) {
	t.Parallel()
	eachService(t, func(t *testing.T, w *world) {
		ca := w.outsideCA()
		// This resolver knows no address of the service's name servers.
		out, code := w.run(slices.Concat([]string{"cert", "request", "www", "--install", "tls", "--resolver", ca.server.addr}, ca.flags)...)
		require.Equal(t, 4, code, out)
		require.Contains(t, out, "has no address")

		w.Put(t, w.Zone(), w.parse("www NS ns.elsewhere.example.")...)
		out, code = w.run(ca.request("tls")...)
		require.Equal(t, 3, code, out)
		require.Contains(t, out, "the delegation of www.")
		require.Zero(t, w.proxy.Count(faultproxy.Write))
	})
}
