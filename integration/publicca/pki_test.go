package publicca_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// asRoot writes to any path of the host.
func (w *world) asRoot(path string, fields stack.Fields) *stack.Response {
	w.t.Helper()
	response, err := w.site.Host.Root.Write(w.t.Context(), path, fields)
	require.NoError(w.t, err)
	return response
}

// pkiMount makes an intermediate CA with the role servers, which the tenant may use under the manual's policy.
func (w *world) pkiMount() (mount string, root *x509.Certificate) {
	w.t.Helper()
	mount, top := w.site.Mount+"-pki", w.site.Mount+"-root"
	for _, path := range []string{mount, top} {
		w.asRoot("sys/mounts/"+path, stack.Fields{"type": "pki"})
	}
	rootPEM := w.asRoot(top+"/root/generate/internal",
		stack.Fields{"common_name": "Root", "key_type": "ec", "ttl": "700h"}).Text("certificate")
	csr := w.asRoot(mount+"/intermediate/generate/internal", stack.Fields{"common_name": "Issuer", "key_type": "ec"}).Text("csr")
	signed := w.asRoot(top+"/root/sign-intermediate", stack.Fields{"csr": csr, "common_name": "Issuer", "ttl": "600h"}).Text("certificate")
	w.asRoot(mount+"/intermediate/set-signed", stack.Fields{"certificate": signed + "\n" + rootPEM})
	w.asRoot(mount+"/roles/servers", stack.Fields{"allowed_domains": zone, "allow_subdomains": true, "key_type": "ec", "ttl": "72h"})

	policy := strings.ReplaceAll(stacktest.Recipes(w.t, "guides/tenantctl-certs.md", "### A built-in PKI mount", "")[1], `"pki/`,
		`"`+mount+"/")
	w.asRoot("sys/policies/acl/"+mount, stack.Fields{"policy": policy})
	w.asRoot("identity/entity/id/"+w.tenant.EntityID, stack.Fields{"policies": mount})
	block, _ := pem.Decode([]byte(rootPEM))
	root, err := x509.ParseCertificate(block.Bytes)
	require.NoError(w.t, err)
	return mount, root
}

func TestABuiltInPKIMountSignsRenewsAndRevokes(t *testing.T) {
	w := newWorld(t)
	mount, root := w.pkiMount()
	flags := " --ca pki --role servers --pki-mount " + mount
	request := "cert request www --san api,10.20.129.5 --install tls" + flags
	w.fails(3, request+"-missing", "--pki-mount")
	w.fails(3, "cert request @ --install apex"+flags, "not allowed by this role")
	require.Equal(t, "installed", w.ctl(0, request+" --dry-run").Action)

	first := w.ctl(0, request)
	require.Equal(t, "[10.20.129.5]", fmt.Sprint(w.installed("tls", root, "www", "api").IPAddresses))
	require.Equal(t, 1, strings.Count(w.read("tls/chain.pem"), "BEGIN"), "the root is left out")
	require.False(t, w.ctl(0, request).Changed)

	w.asRoot(mount+"/revoke", stack.Fields{"serial_number": first.Serial})
	require.Equal(t, "revoked", w.ctl(0, "cert list").Certificates[0].State)
	w.fails(5, "status", "is revoked")
	w.fails(5, "cert renew", "was revoked")
	require.Equal(t, "renewed", w.ctl(0, request).Action)

	w.ctl(0, "host up db 10.20.129.6 --install db"+flags)
	down := w.ctl(0, "host down db")
	require.Len(t, down.Revoked, 1)
	entry, err := w.site.Host.Root.Read(t.Context(), mount+"/cert/"+down.Revoked[0])
	require.NoError(t, err)
	require.NotEmpty(t, entry.Text("revocation_time_rfc3339"))
	require.False(t, w.ctl(0, "cert revoke ./db").Changed)
}

func TestOneRenewalServesEachCA(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	mount, root := w.pkiMount()
	w.ctl(0, "cert request a --install a --agree-tos"+ca.flags())
	// The mount backdates by 30 seconds, so this is in its last third at once.
	short := w.ctl(0, "cert request b --install b --ttl 10s --ca pki --pki-role servers --pki-mount "+mount)
	w.ctl(0, "cert request c --install c")
	ca.suggest(w.installed("a", ca.root, "a"), time.Now().Add(-2*time.Hour))

	require.Equal(t, []string{"renewed", "renewed", "unchanged"}, w.renewed(""))
	require.Equal(t, 2, ca.issued())
	w.installed("a", ca.root, "a")
	w.installed("b", root, "b")
	w.installed("c", w.site.CA.Root, "c")
	list := w.ctl(0, "cert list").Certificates
	require.Len(t, list, 3)
	require.Equal(t, []string{"acme", "pki", "tenant-pki"}, []string{list[0].CA, list[1].CA, list[2].CA})
	require.NotEqual(t, short.Serial, list[1].Serial)
}
