package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// hardened is what a site's resolver often has already: no private answers, and DNSSEC validation from a root anchor.
const hardened = `
server:
    private-address: 10.0.0.0/8
    private-address: fd00::/8
    trust-anchor: ". DS 1 13 2 0000000000000000000000000000000000000000000000000000000000000001"
`

func TestPublishedNamesResolveThroughUnboundConfiguredByDelegations(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	six := stacktest.Onboard(t, w.site, "tsix", stack.Fields{"networks": "fd00:20:1::/48"})

	// No zone line: nsupdate finds each zone by asking for its SOA.
	w.as(w.demo).Apply(t, "update add api."+demoZone+" 60 A 10.20.129.10")
	w.as(w.demo).Apply(t, "update add 10."+demoReverse+" 60 PTR api."+demoZone)
	w.as(w.other).Apply(t, "update add db."+otherZone+" 60 A 10.20.130.7")
	w.as(w.other).Apply(t, "update add 7."+otherReverse+" 60 PTR db."+otherZone)
	w.as(six).Apply(t, "update add web."+six.Zone+" 60 AAAA fd00:20:1::5")
	w.as(six).Apply(t, "update add 5."+strings.Repeat("0.", 19)+"1.0.0.0.0.2.0.0.0.0.d.f.ip6.arpa. 60 PTR web."+six.Zone)

	delegations, err := w.site.Operator.Read(t.Context(), "delegations", [2]string{"format", "unbound"})
	require.NoError(t, err)

	for name, site := range map[string]string{"bare": "", "hardened": hardened} {
		t.Run(name, func(t *testing.T) {
			resolver := tool.Unbound(t, site+delegations.Text("config"))
			for question, want := range map[string]string{
				"api." + demoZone + " A":    "10.20.129.10",
				"-x 10.20.129.10":           "api." + demoZone,
				"db." + otherZone + " A":    "10.20.130.7",
				"-x 10.20.130.7":            "db." + otherZone,
				"web." + six.Zone + " AAAA": "fd00:20:1::5",
				"-x fd00:20:1::5":           "web." + six.Zone,
			} {
				reply := tool.Dig(t, resolver, strings.Fields(question)...)
				assert.Equal(t, []string{want}, reply.Values(), reply.Text)
			}
			assert.Equal(t, "NXDOMAIN", tool.Dig(t, resolver, "absent."+demoZone).Status)
		})
	}

	t.Run("without delegations it does not know the names", func(t *testing.T) {
		reply := tool.Dig(t, tool.Unbound(t, ""), "-x", "10.20.129.10")
		require.Equal(t, "NXDOMAIN", reply.Status)
	})
}

func TestOpenSSLTrustsASignedCertificateFromTheRootAlone(t *testing.T) {
	t.Parallel()
	site := stacktest.Site(t, stacktest.SharedHost(t))
	tenant := stacktest.Onboard(t, site, "tdemo", nil)

	for name, newKey := range map[string][]string{
		"P-256":    {"ec", "-pkeyopt", "ec_paramgen_curve:P-256"},
		"RSA 2048": {"rsa:2048"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			tool.OpenSSL(t, dir, append([]string{
				"req", "-new", "-nodes", "-subj", "/CN=ignored", "-keyout", "key.pem", "-out", "csr.pem", "-newkey",
			}, newKey...)...)
			csr, err := os.ReadFile(filepath.Join(dir, "csr.pem"))
			require.NoError(t, err)
			signed, err := tenant.Write(t.Context(), "sign", stack.Fields{"csr": string(csr), "labels": "api,www"})
			require.NoError(t, err)

			for file, text := range map[string]string{
				"root.pem":  siteca.PEM(site.CA.Root),
				"chain.pem": strings.Join(signed.Strings("ca_chain"), "\n"),
				"leaf.pem":  signed.Text("certificate"),
			} {
				require.NoError(t, stack.WriteFile(filepath.Join(dir, file), text))
			}
			for _, label := range []string{"api", "www"} {
				verdict := tool.OpenSSL(t, dir, "verify", "-x509_strict", "-purpose", "sslserver", "-trusted", "root.pem",
					"-untrusted", "chain.pem", "-verify_hostname", label+".tdemo."+stack.Domain, "leaf.pem")
				require.Equal(t, "leaf.pem: OK", verdict)
			}
		})
	}
}
