package acme

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// issueRenewAndRevoke runs a client's three recipes. The first certificate is so short that it is due at once.
func (m *machine) issueRenewAndRevoke(issue, renew, revoke, chainFile string) {
	m.configure(fields{"acme_ttl": "120h"})
	m.shell(issue)
	first := m.verified(m.load(chainFile))
	require.Equal(m.t, []string{www}, first.DNSNames)

	m.configure(fields{"acme_ttl": "720h"})
	m.shell(renew)
	second := m.verified(m.load(chainFile))
	require.Equal(m.t, 720*time.Hour, lifetime(second))
	m.shell(renew)
	require.Len(m.t, m.list(m.demo.Client, "self/certs"), 2, "a new certificate is not due")

	m.shell(revoke)
	require.Equal(m.t, acme.ReasonCessationOfOperation, m.reason(second))
	require.Equal(m.t, notRevoked, m.reason(first))
	require.Len(m.t, m.list(m.demo.Client, "self/acme-accounts"), 1)
}

// takenPort fails a client that tries to listen for a challenge.
func (m *machine) takenPort() netip.AddrPort {
	return netip.MustParseAddrPort(m.front.Listener.Addr().String())
}

func TestThePagesCommandsTurnACMEOn(t *testing.T) {
	t.Parallel()
	m := worldWithoutACME(t, stacktest.SharedHost(t)).machine()
	commands := m.edit(m.recipes("## Turn it on", 1)[0], "https://bao.mobile.example.net:8200", m.front.URL)
	m.shell("export BAO_TOKEN=" + m.site.Host.Root.Token() + "\n" + m.edit(commands, stack.PluginName, m.site.Mount))
	a := m.account(m.demo.Login, nil)
	require.False(t, a.due(a.issue(www)))
}

func TestCertbotIssuesRenewsAndRevokes(t *testing.T) {
	t.Parallel()
	m := newWorld(t).machine()
	m.confine("certbot", fmt.Sprintf(`--config-dir "$PWD/etc" --work-dir "$PWD/work" --logs-dir "$PWD/logs" --server %s `+
		"--http-01-address 127.0.0.1 --http-01-port %d --no-random-sleep-on-renew", m.directoryURL(), m.takenPort().Port()))
	m.enrol()
	m.env = append(m.env, "REQUESTS_CA_BUNDLE="+m.path("bao-ca.pem"))
	recipes := m.recipes("### certbot", 3)
	m.issueRenewAndRevoke(m.edit(recipes[0], "/etc/letsencrypt", "etc"), recipes[1], recipes[2], "etc/live/www/fullchain.pem")
}

func TestLegoIssuesRenewsAndRevokes(t *testing.T) {
	t.Parallel()
	m := newWorld(t).machine()
	m.confine("lego", fmt.Sprintf("--path lego --server %s --http.port %s", m.directoryURL(), m.takenPort()))
	m.enrol()
	recipes := m.recipes("### lego", 4)
	setUp := recipes[0]
	m.issueRenewAndRevoke(setUp+recipes[1], setUp+m.edit(recipes[2], " renew ", " renew --no-random-sleep "), setUp+recipes[3],
		"lego/certificates/"+www+".crt")
}

func TestDehydratedIssuesRenewsAndRevokes(t *testing.T) {
	t.Parallel()
	m := newWorld(t).machine()
	m.confine("dehydrated", "--config config --ca "+m.directoryURL())
	m.enrol()
	// In place of Debian's settings, which name the machine's own directories.
	m.save("config", "BASEDIR=$PWD\nCONFIG_D=$PWD/conf.d\nWELLKNOWN=$PWD\n")
	m.shell("mkdir conf.d")
	recipes := m.recipes("### dehydrated", 3)
	chainFile := "certs/" + www + "/fullchain.pem"
	m.configure(fields{"acme_ttl": "120h"})
	m.shell(m.edit(recipes[0], "/etc/dehydrated/", ""))
	first := m.verified(m.load(chainFile))
	require.Equal(t, []string{www}, first.DNSNames)
	require.Equal(t, elliptic.P384(), first.PublicKey.(*ecdsa.PublicKey).Curve)

	m.configure(fields{"acme_ttl": "720h"})
	m.shell(recipes[1])
	second := m.verified(m.load(chainFile))
	m.shell(recipes[1])
	require.Len(t, m.list(m.demo.Client, "self/certs"), 2, "a new certificate is not due")

	m.shell(m.edit(recipes[2], "/var/lib/dehydrated/", ""))
	require.Equal(t, acme.ReasonUnspecified, m.reason(second))
	require.Equal(t, notRevoked, m.reason(first))
}

// caddyOptions keep Caddy to this machine's files and ports, and have it look at its certificates often.
const caddyOptions = `{
	admin off
	default_bind 127.0.0.1
	http_port %d
	https_port %d
	auto_https disable_redirects
	skip_install_trust
	ocsp_stapling off
	storage file_system data
	renew_interval 200ms
	servers {
		protocols h1
	}
}
`

// startCaddy runs the page's Caddyfile for these names, and returns where it serves them.
func (m *machine) startCaddy(names ...string) (*proc.Process, netip.AddrPort) {
	m.t.Helper()
	https := stacktest.Port(m.t)
	site := m.edit(m.recipes("### Caddy", 1)[0], www, strings.Join(names, ", "))
	m.save("Caddyfile", fmt.Sprintf(caddyOptions, stacktest.Port(m.t).Number(), https.Number())+site)
	cmd := exec.Command(stacktest.Tool(m.t, "caddy", "caddy"), "run", "--config", "Caddyfile")
	cmd.Dir, cmd.Env = m.dir, m.env
	caddy, err := proc.Start(cmd, filepath.Join(m.t.TempDir(), "log"))
	require.NoError(m.t, err)
	m.t.Cleanup(caddy.Kill)
	return caddy, https.V4()
}

func TestCaddyGetsSeveralNamesAtItsFirstTry(t *testing.T) {
	t.Parallel()
	m := newWorld(t).machine()
	b := m.binding(m.demo.Login, nil)
	m.env = append(m.env, "ACME_DIRECTORY="+b.Directory, "ACME_EAB_ID="+b.ID, "ACME_EAB_KEY="+b.Key)
	var names []string
	// The second start has one more name, which needs the account that the first start saved.
	for _, count := range []int{8, 9} {
		for len(names) < count {
			names = append(names, fmt.Sprintf("web%d.%s", len(names), demoZone))
		}
		caddy, https := m.startCaddy(names...)
		for _, name := range names {
			require.NoError(t, caddy.WaitFor(t.Context(), "Caddy to serve "+name, func(ctx context.Context) error {
				require.NotContains(t, caddy.Log(), "will retry")
				dialer := tls.Dialer{Config: &tls.Config{RootCAs: m.site.CA.Roots(), ServerName: name}}
				connection, err := dialer.DialContext(ctx, "tcp", https.String())
				if err != nil {
					return err
				}
				return connection.Close()
			}))
		}
		caddy.Stop()
	}
	require.Equal(t, []string{b.ID}, m.list(m.demo.Client, "self/acme-accounts"))
}

func TestCaddyServesHTTPSAndRenews(t *testing.T) {
	t.Parallel()
	m := newWorld(t).machine()
	m.enrol()
	// With its backdating, such a certificate enters the last third of its life, where Caddy renews, after a second.
	m.configure(fields{"acme_ttl": "17s"})
	caddy, https := m.startCaddy(www)

	browser := &http.Client{
		Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: m.site.CA.Roots(), ServerName: www}},
	}
	visit := func(ctx context.Context) (*x509.Certificate, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+https.String(), nil)
		require.NoError(t, err)
		request.Host = www
		response, err := browser.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, "Hello", string(page))
		return response.TLS.PeerCertificates[0], nil
	}
	require.NoError(t, caddy.WaitFor(t.Context(), "Caddy to serve", func(ctx context.Context) error {
		_, err := visit(ctx)
		return err
	}))
	m.configure(fields{"acme_ttl": "720h"})
	require.NoError(t, caddy.WaitFor(t.Context(), "Caddy to renew", func(ctx context.Context) error {
		cert, err := visit(ctx)
		if err == nil && lifetime(cert) != 720*time.Hour {
			return errors.New("it serves a short certificate")
		}
		return err
	}))
	require.Len(t, m.list(m.demo.Client, "self/acme-accounts"), 1)
}
