package mtls_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// nginxConfig keeps nginx to the test's directory.
const nginxConfig = `daemon off;
pid nginx.pid;
error_log stderr info;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
%s
}
`

// caddyOptions keep Caddy to loopback, and from fetching anything.
const caddyOptions = `{
	admin off
	default_bind 127.0.0.1
	http_port %d
	https_port %s
	auto_https disable_redirects
	skip_install_trust
	ocsp_stapling off
}
`

// await calls until the answer has a text, since a reload takes a moment.
func (m *machine) await(server *proc.Process, client, text string) {
	m.t.Helper()
	require.NoError(m.t, server.WaitFor(m.t.Context(), fmt.Sprintf("%s to get %q", client, text), func(context.Context) error {
		answer := m.call(client)
		if !strings.Contains(answer, text) {
			return errors.New(answer)
		}
		return nil
	}))
}

func TestNginxAdmitsOneTenantsClientsUntilTheyAreRevoked(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.run(m.demo.Token(), m.recipe("## nginx", "sh", 0))
	m.save("nginx.conf", fmt.Sprintf(nginxConfig, m.recipe("## nginx", "nginx", 0)))
	nginx := m.start("nginx", "-p", m.dir, "-c", "nginx.conf", "-e", "stderr")
	m.save("reload", fmt.Sprint("kill -HUP ", nginx.PID()))

	const badCertificate = "The SSL certificate error"
	require.Equal(t, "hello CN=worker.tdemo.mobile.example.net,OU=tdemo,O=Example 200", m.call("worker"))
	for _, neighbour := range neighbours {
		assert.Regexp(t, " 403$", m.call(neighbour), neighbour)
	}
	assert.Contains(t, m.call(""), "No required SSL certificate")
	assert.Contains(t, m.call("api"), badCertificate)
	m.forge()
	assert.Contains(t, m.call("forged"), badCertificate)
	m.run(m.demo.Token(), "tenantctl cert request "+strings.Repeat("w", 60)+" --usage client --install tls/long")
	assert.Equal(t, "hello OU=tdemo,O=Example 200", m.call("long"))

	m.run(m.demo.Token(), m.recipe("## Revoke a client", "sh", 0))
	m.run(m.demo.Token(), m.recipe("## Revoke a client", "sh", 1))
	m.await(nginx, "worker", badCertificate)
	assert.Contains(t, nginx.Log(), "certificate revoked")
	m.await(nginx, "long", " 200")

	// With a new client CA both sign for a while, and each CRL still counts.
	stacktest.AddClientCA(t, m.site)
	m.run(m.demo.Token(), "tenantctl cert request new --usage client --install tls/new; tenantctl cert renew")
	m.await(nginx, "new", " 200")
	assert.Contains(t, m.call("long"), " 200")
	assert.Contains(t, m.call("worker"), badCertificate)
	m.run("", "tenantctl cert trust --install tls/clients --exec 'systemctl reload nginx' --only-current")
	m.await(nginx, "long", badCertificate)
	assert.Contains(t, m.call("new"), " 200")
}

func TestCaddyAdmitsOneTenantsClients(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.run(m.demo.Token(), m.recipe("## Caddy", "sh", 0))
	_, port, _ := strings.Cut(m.listen, ":")
	m.save("Caddyfile", fmt.Sprintf(caddyOptions, stacktest.Port(t).Number(), port)+m.recipe("## Caddy", "caddyfile", 0))
	caddy := m.start("caddy", "run", "--config", "Caddyfile")

	const admitted, noHandshake = "hello spiffe://mobile.example.net/tdemo/worker 200", " 000"
	m.await(caddy, "worker", admitted)
	for _, neighbour := range neighbours {
		assert.Equal(t, " 403", m.call(neighbour), neighbour)
	}
	m.forge()
	for _, stranger := range []string{"", "api", "forged"} {
		assert.Contains(t, m.call(stranger), noHandshake, stranger)
	}

	// The guide's two limits: a revocation has no effect, and an earlier client CA is not trusted.
	restart := func() {
		m.run(m.demo.Token(), m.recipe("## Revoke a client", "sh", 1))
		caddy.Stop()
		caddy = m.start("caddy", "run", "--config", "Caddyfile")
	}
	m.run(m.demo.Token(), m.recipe("## Revoke a client", "sh", 0))
	restart()
	m.await(caddy, "worker", admitted)
	stacktest.AddClientCA(t, m.site)
	m.run(m.demo.Token(), "tenantctl cert request new --usage client --install tls/new")
	restart()
	m.await(caddy, "new", " 200")
	assert.Contains(t, m.call("worker"), noHandshake)
}
