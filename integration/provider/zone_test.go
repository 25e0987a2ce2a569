package provider_test

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func zoneBlock(label string, arguments ...string) string {
	return "resource \"tenantzone_zone\" \"" + label + "\" {\n " + strings.Join(arguments, "\n ") + "\n}\n"
}

func TestAZoneThatExistsIsImportedIgnoresSpellingAndMendsDrift(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	name := "lab." + strings.TrimSuffix(w.tenant.Zone, ".")
	path := "self/zones/" + name
	w.asTenant(path, stack.Fields{"description": "Tests", "metadata": "rack=4"})
	w.declare(zoneBlock("it", `name = "LAB.ZONE"`, `description = "Tests"`, `metadata = { rack = "4" }`))
	require.Contains(t, w.applyFails(), "import it with the ID "+w.tenant.Name+":"+name)
	w.importAs("tenantzone_zone.it", name)
	w.planIsEmpty()

	w.declare(zoneBlock("it", `name = "lab.ZONE"`))
	w.apply(oneChanged)
	require.Empty(t, w.tenantReads(path).Data["metadata"])
	w.asTenant(path, stack.Fields{"description": "By hand"})
	w.apply(oneChanged)
	require.Empty(t, w.tenantReads(path).Text("description"))
	require.NoError(t, w.tenant.Delete(t.Context(), path))
	w.apply(oneAdded)
}

// newWorldWithOutsideZone has a site of its own, whose CA and tenant may have a zone outside the domain.
func newWorldWithOutsideZone(t *testing.T, zone string) *world {
	t.Helper()
	site := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	ca, err := siteca.New(stack.Domain, func(cert *x509.Certificate) { cert.PermittedDNSDomains = append(cert.PermittedDNSDomains, zone) })
	require.NoError(t, err)
	generated, err := site.Operator.Write(t.Context(), "intermediate/generate/internal", stack.Fields{"key_type": "ec"})
	require.NoError(t, err)
	issuer, err := ca.Sign(generated.Text("csr"))
	require.NoError(t, err)
	_, err = site.Operator.Write(t.Context(), "intermediate/set-signed", stack.Fields{"certificate": siteca.PEM(issuer, ca.Site, ca.Root)})
	require.NoError(t, err)
	tenant := stacktest.Onboard(t, site, "tdemo", stack.Fields{"index": 1, "allowed_zones": zone})
	server := stacktest.CoreDNS(t, site, stack.CoreDNSConfig{Refresh: 250 * time.Millisecond})
	return &world{workspace: newWorkspace(t, site, tenant.Token()), site: site, server: server, tenant: tenant}
}

func TestAZoneIsDestroyedWithOthersRecordsOrCertificatesOnlyByForce(t *testing.T) {
	t.Parallel()
	w := newWorldWithOutsideZone(t, "loss.example.org")
	w.newHostKey()
	const name = `name = "loss.example.org"`
	w.declare(zoneBlock("it", name), zoneBlock("tidy", `name = "tidy.ZONE"`),
		`resource "tenantzone_record_set" "own" {
  name    = "www.${tenantzone_zone.tidy.name}"
  type    = "TXT"
  records = ["declared"]
}`)
	w.apply("3 added")
	w.awaitFeed()
	w.nsupdate("loss.example.org", "add mail.loss.example.org 60 TXT foreign")
	require.Contains(t, w.fails("destroy", "-auto-approve"), "(1, such as mail.loss.example.org. TXT)")
	require.Equal(t, []string{"loss.example.org"}, w.tenantReads("self").Strings("further_zones"), "a zone that was emptied goes")

	w.nsupdate("loss.example.org", "delete mail.loss.example.org")
	serial := w.asTenant("sign", stack.Fields{"csr": w.read("host.csr"), "labels": "www", "zone": "loss.example.org"}).Text("serial_number")
	require.Contains(t, w.fails("destroy", "-auto-approve"), "certificate "+serial+" has a name in loss.example.org")
	w.certsAre("valid", serial)

	w.declare(zoneBlock("it", name, "force = true"))
	w.apply(oneChanged)
	w.destroy()
	require.Empty(t, w.tenantReads("self").Strings("further_zones"))
}

func TestAZoneLeavesAPoolOnlyByForce(t *testing.T) {
	t.Parallel()
	w := newWorldWithoutDNS(t, stack.Fields{})
	_, err := w.site.Operator.Write(t.Context(), "pools/edge", stack.Fields{"nameservers": "ns1.example.org", "addresses": "127.0.0.1:1"})
	require.NoError(t, err)
	_, err = w.site.Operator.Write(t.Context(), "tenants/tdemo", stack.Fields{"pools": "default,edge"})
	require.NoError(t, err)
	path, name := "self/zones/lab.tdemo."+stack.Domain, `name = "lab.tdemo.`+stack.Domain+`"`
	w.write("main.tf", zoneBlock("it", name))
	w.apply(oneAdded)

	w.write("main.tf", zoneBlock("it", name, `pools = ["Edge"]`))
	require.Contains(t, w.applyFails(), "out of pool default, and deletes its records there")
	w.write("main.tf", zoneBlock("it", name, `pools = ["Edge"]`, "force = true"))
	w.apply(oneChanged)
	require.Equal(t, []string{"edge"}, w.tenantReads(path).Strings("pools"))
	w.planIsEmpty()
	w.write("main.tf", zoneBlock("it", name))
	w.apply(oneChanged)
	require.Equal(t, []string{"default", "edge"}, w.tenantReads(path).Strings("pools"))
}
