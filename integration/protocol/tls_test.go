package protocol_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const serverName = "ns1." + stack.Domain

// newCertificate writes a new key.pem and a self-signed cert.pem.
func newCertificate(t *testing.T, dir string) {
	t.Helper()
	tool.OpenSSL(t, dir, "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2",
		"-subj", "/CN="+serverName, "-addext", "subjectAltName=IP:127.0.0.1,DNS:"+serverName, "-keyout", "key.pem", "-out", "cert.pem")
}

// trusting trusts only the certificate that is now in certFile.
func trusting(t *testing.T, certFile string, protocols ...string) *tls.Config {
	t.Helper()
	cert, err := os.ReadFile(certFile)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(cert))
	return &tls.Config{RootCAs: roots, ServerName: serverName, NextProtos: protocols}
}

func dialTLS(t *testing.T, server netip.AddrPort, certFile string, protocols ...string) (c client, agreed string) {
	t.Helper()
	conn, err := tls.Dial("tcp", server.String(), trusting(t, certFile, protocols...))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return client{&dns.Conn{Conn: conn}}, conn.ConnectionState().NegotiatedProtocol
}

func TestUpdatesAndTransfersWorkOverTLS(t *testing.T) {
	t.Parallel()
	dir, server := t.TempDir(), stacktest.Port(t).V4()
	certFile := filepath.Join(dir, "cert.pem")
	newCertificate(t, dir)
	w := newWorld(t, stack.CoreDNSConfig{After: slices.Concat(
		[]string{
			fmt.Sprintf("tls://.:%d {", server.Port()), stack.Bind(), fmt.Sprintf("tls %q %q", certFile, filepath.Join(dir, "key.pem")),
		},
		patientTimeouts, []string{"tenantzone", "}"})})

	c, agreed := dialTLS(t, server, certFile, "dot")
	require.Equal(t, "dot", agreed)
	c.apply(t, w.key, text("a", 20000), text("b", 20000), text("last", 6))
	records, messages := c.transfer(t, w.key, zone)
	require.Len(t, records, 6)
	require.Greater(t, messages, 1)

	t.Run("the plain block serves the same zone", func(t *testing.T) {
		assert.Len(t, w.dial(t, "udp").ask(t, w.key, question("last")).Answer, 1)
	})
	t.Run("with no ALPN, and TLS does not stand in for a key", func(t *testing.T) {
		bare, _ := dialTLS(t, server, certFile)
		requireRcode(t, dns.RcodeRefused, unpack(t, bare.exchange(t, pack(t, adding(text("never", 1))))))
		requireRcode(t, dns.RcodeRefused, unpack(t, bare.exchange(t, pack(t, new(dns.Msg).SetAxfr(zone)))))
		requireRcode(t, dns.RcodeRefused, bare.ask(t, w.other, adding(text("never", 1))))
	})
	t.Run("dig", func(t *testing.T) {
		reply := tool.Dig(t, server, "+tls", "+tls-ca="+certFile, "-k", tool.KeyFile(t, w.demo.Key), zone, "AXFR")
		assert.Equal(t, len(records), len(reply.Answer))
		assert.True(t, reply.Verified())
	})
	t.Run("kdig", func(t *testing.T) {
		key := w.demo.Key
		out, err := exec.CommandContext(t.Context(), stacktest.Tool(t, "kdig", "knot-dnsutils"),
			"@"+server.Addr().String(), "-p", strconv.Itoa(int(server.Port())), "+timeout=30", "+tls-ca="+certFile,
			"+tls-hostname="+serverName, "-y", key.Algorithm+":"+key.Name+":"+key.Secret, zone, "AXFR").CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Contains(t, string(out), fmt.Sprintf("(%d messages, %d records)", messages, len(records)))
		assert.NotRegexp(t, `;; (WARNING|ERROR)`, string(out))
	})
	t.Run("a reload keeps the connections, and new ones get the new certificate", func(t *testing.T) {
		newCertificate(t, dir)
		require.NoError(t, w.server.Reload(t.Context()))
		c.apply(t, w.key, text("reloaded", 1))
		renewed, agreed := dialTLS(t, server, certFile, "dot")
		assert.Equal(t, "dot", agreed)
		after, _ := renewed.transfer(t, w.key, zone)
		assert.Equal(t, len(records)+1, len(after))
	})
}
