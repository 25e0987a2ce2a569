package provider_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// operatorWorld is a site of the test's own, with no DNS server, and a workspace that is logged in as its operator.
type operatorWorld struct {
	*workspace
	site *stack.Site
}

func newOperatorWorld(t *testing.T) operatorWorld {
	t.Helper()
	site := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	return operatorWorld{newWorkspace(t, site, site.Operator.Token()), site}
}

func (w operatorWorld) live(path string) *stack.Response {
	w.t.Helper()
	answer, err := w.site.Operator.Read(w.t.Context(), path)
	require.NoError(w.t, err)
	return answer
}

func (w operatorWorld) fields(path string) stack.Fields {
	w.t.Helper()
	fields, err := stack.Decode[stack.Fields](w.live(path))
	require.NoError(w.t, err)
	return fields
}

// byHand writes to the engine behind tofu's back.
func (w operatorWorld) byHand(path string, fields stack.Fields) {
	w.t.Helper()
	_, err := w.site.Operator.Write(w.t.Context(), path, fields)
	require.NoError(w.t, err)
}

func (w operatorWorld) deleteByHand(paths ...string) {
	w.t.Helper()
	for _, path := range paths {
		require.NoError(w.t, w.site.Operator.Delete(w.t.Context(), path))
	}
}

func (w operatorWorld) forgetState() {
	w.t.Helper()
	require.NoError(w.t, os.Remove(filepath.Join(w.dir, "terraform.tfstate")))
}

const (
	// everyField is spelled as the engine never would, and has no field at its default.
	everyField = `
resource "tenantzone_pool" "it" {
  name          = "edge"
  nameservers   = ["NS2.Example.ORG.", "ns1.example.org", "ns2.example.org"]
  addresses     = ["192.0.2.2:53", "[2001:DB8:0::1]:5353"]
  update_server = "Updates.example.org:53"
  primary       = "Hidden.example.org."
  hostmaster    = "DNS\\.admin.example.org."
  ttl           = "90m"
  negative_ttl  = 0
  refresh       = "0.5h"
  retry         = 120
  expire        = "7d"
  match_clients = ["2001:DB8::/32", "192.0.2.7"]
  attributes    = { tier = "Gold" }
  site_zones    = ["Example.COM."]
  dnssec        = true
}
resource "tenantzone_tenant" "it" {
  name               = "acme"
  index              = 0
  networks           = ["2001:0DB8:1::/48", "198.51.100.0/24"]
  pools              = [tenantzone_pool.it.name, "default"]
  allowed_zones      = ["Acme.TEST.", "acme.test"]
  entity_ids         = ["e2", "e1"]
  group_ids          = ["g1"]
  allow_update_from  = ["192.0.2.9"]
  auto_ptr           = true
  allow_subdomains   = true
  allow_wildcards    = true
  allow_apex         = true
  allow_ip_sans      = true
  allow_client_certs = true
  max_records        = 0
  max_bytes          = "1 mib"
  max_update_rate    = 2
  max_keys           = 3
  max_certs          = 4
  max_zones          = 5
  suspended          = true
  metadata           = { Owner = "a=b, c " }
}
resource "tenantzone_role" "it" {
  tenant     = tenantzone_tenant.it.name
  name       = "web"
  names      = ["WWW", "*.Apps"]
  types      = ["txt", "TYPE1", "a"]
  entity_ids = ["e3"]
  group_ids  = ["g2"]
}
resource "tenantzone_peer" "of_pool" {
  pool    = tenantzone_pool.it.name
  name    = "ns3"
  address = "[2001:DB8::0003]:53"
}
resource "tenantzone_peer" "of_tenant" {
  tenant  = tenantzone_tenant.it.name
  pool    = "default"
  name    = "branch"
  address = "203.0.113.1:5353"
}
`
	fewestFields = `
resource "tenantzone_pool" "it" {
  name        = "edge"
  nameservers = ["ns1.example.org"]
  addresses   = ["192.0.2.1"]
  force       = %[1]t
}
resource "tenantzone_tenant" "it" {
  name  = "acme"
  force = %[1]t
}
resource "tenantzone_role" "it" {
  tenant = tenantzone_tenant.it.name
  name   = "web"
  names  = ["www"]
}
resource "tenantzone_peer" "of_pool" {
  pool    = tenantzone_pool.it.name
  name    = "ns3"
  address = "192.0.2.3"
}
resource "tenantzone_peer" "of_tenant" {
  tenant  = tenantzone_tenant.it.name
  name    = "branch"
  address = "203.0.113.1"
}
`
)

// operatorObjects is what both configurations declare.
var operatorObjects = []struct{ address, id, path string }{
	{"tenantzone_role.it", "acme:web", "tenants/acme/roles/web"},
	{"tenantzone_peer.of_pool", "pools/edge/peers/ns3", "pools/edge/peers/ns3"},
	{"tenantzone_peer.of_tenant", "tenants/acme/peers/branch", "tenants/acme/peers/branch"},
	{"tenantzone_tenant.it", "acme", "tenants/acme"},
	{"tenantzone_pool.it", "edge", "pools/edge"},
}

func (w operatorWorld) importAll() {
	w.t.Helper()
	var blocks strings.Builder
	for _, object := range operatorObjects {
		blocks.WriteString("import {\n to = " + object.address + "\n id = \"" + object.id + "\"\n}\n")
	}
	w.write("imports.tf", blocks.String())
	w.apply("5 imported, 0 added, 0 changed, 0 destroyed")
	w.write("imports.tf", "")
}

func TestTheOperatorsFieldsReachTheEngineAndImportInAnySpelling(t *testing.T) {
	t.Parallel()
	w := newOperatorWorld(t)
	w.configure("%s", everyField)
	w.apply("5 added")
	w.planIsEmpty()
	require.Subset(t, w.fields("pools/edge"), stack.Fields{
		"nameservers": []any{"ns2.example.org", "ns1.example.org"}, "addresses": []any{"192.0.2.2", "[2001:db8::1]:5353"},
		"update_server": "updates.example.org", "primary": "hidden.example.org", "hostmaster": "dns.admin@example.org",
		"ttl": 5400.0, "negative_ttl": 0.0, "refresh": 1800.0, "retry": 120.0, "expire": 604800.0, "dnssec": true,
	})
	require.Subset(t, w.fields("tenants/acme"), stack.Fields{
		"subnet": "10.20.128.0/24", "pools": []any{"edge", "default"}, "allowed_zones": []any{"acme.test"}, "allow_client_certs": true,
		"max_records": 0.0, "max_bytes": 1048576.0, "max_update_rate": 2.0, "max_keys": 3.0, "max_certs": 4.0, "max_zones": 5.0,
	})
	require.ElementsMatch(t, []string{"A", "TXT"}, w.live("tenants/acme/roles/web").Strings("types"))
	for _, peer := range []string{"pools/edge/peers/ns3", "tenants/acme/peers/branch"} {
		require.NotContains(t, w.state(), w.live(peer).Text("secret"))
	}

	w.configure("%s", strings.NewReplacer(`"90m"`, "5400", "Acme.TEST.", "ACME.test", "192.0.2.2:53", "192.0.2.2", "WWW", "Www",
		"1 mib", "1024KiB", "0003]:53", "3]").Replace(everyField))
	w.planIsEmpty()

	w.forgetState()
	w.configure("%s", everyField)
	w.importAll()
	w.planIsEmpty()
}

func TestAFieldThatIsTakenOutGoesBackToTheEnginesDefault(t *testing.T) {
	t.Parallel()
	w, plain := newOperatorWorld(t), newOperatorWorld(t)
	plain.byHand("pools/edge", stack.Fields{"nameservers": "ns1.example.org", "addresses": "192.0.2.1"})
	plain.byHand("tenants/acme", stack.Fields{})
	plain.byHand("tenants/acme/roles/web", stack.Fields{"names": "www"})

	w.configure("%s", everyField)
	w.apply("5 added")
	w.configure(fewestFields, false)
	refusal := w.applyFails()
	require.Contains(t, refusal, "this takes tenant acme out of pool edge, and deletes its records there: add force=true")
	require.Contains(t, refusal, "this takes zone example.com out of pool edge")
	require.Len(t, w.live("tenants/acme").Strings("networks"), 2)

	w.configure(fewestFields, true)
	w.apply("0 added, 5 changed, 0 destroyed")
	w.planIsEmpty()
	for _, path := range []string{"pools/edge", "tenants/acme", "tenants/acme/roles/web"} {
		require.Equal(t, plain.fields(path), w.fields(path))
	}
}

func TestTheOperatorsResourcesRefuseWhatExistsAndNoticeDrift(t *testing.T) {
	t.Parallel()
	w := newOperatorWorld(t)
	w.configure(fewestFields, true)
	w.apply("5 added")
	wanted := map[string]stack.Fields{}
	for _, object := range operatorObjects {
		wanted[object.path] = w.fields(object.path)
	}

	// Each of these is in a field that the configuration leaves out.
	w.byHand("pools/edge", stack.Fields{"primary": "a.example.org", "update_server": "192.0.2.8", "hostmaster": "a@example.org"})
	w.byHand("tenants/acme", stack.Fields{"pools": "default,edge"})
	w.byHand("tenants/acme/roles/web", stack.Fields{"types": "A"})
	w.byHand("tenants/acme/peers/branch", stack.Fields{"pool": "edge", "address": "203.0.113.1"})
	w.byHand("pools/edge/peers/ns3", stack.Fields{"address": "192.0.2.3:54"})
	w.apply("0 added, 5 changed, 0 destroyed")
	for path, fields := range wanted {
		require.Equal(t, fields, w.fields(path))
	}

	require.Contains(t, w.fails("plan", "-destroy"), "first apply force_destroy = true")
	env := w.env
	w.env = append(w.env, "TENANTCTL_MOUNT=elsewhere", "BAO_TOKEN="+w.site.Host.Root.Token())
	require.Contains(t, w.fails("plan"), "nothing is mounted there", "a wrong mount must not pass for a deletion")
	w.env = env

	w.deleteByHand("tenants/acme", "pools/edge/peers/ns3", "pools/edge")
	w.apply("5 added, 0 changed, 0 destroyed")

	w.forgetState()
	w.configure("%s", strings.NewReplacer("%[1]t", "false", "tenantzone_tenant.it.name", `"acme"`, "tenantzone_pool.it.name", `"edge"`).
		Replace(fewestFields))
	refusal := w.applyFails()
	for _, object := range operatorObjects {
		kind, _, _ := strings.Cut(object.address, ".")
		require.Contains(t, refusal, "`tofu import "+kind+".NAME "+object.id+"`")
	}
	w.importAll()
}

func TestATenantIsDestroyedOnlyAfterForceDestroyWasApplied(t *testing.T) {
	t.Parallel()
	w := newOperatorWorld(t)
	const tenant = "resource \"tenantzone_tenant\" \"it\" {\n name = %q\n force_destroy = %t\n}\n"
	w.configure(tenant, "acme", false)
	w.apply("1 added")
	secret := w.live("tenants/acme/keys/default").Text("secret")
	require.NotContains(t, w.state(), secret)

	require.Contains(t, w.fails("apply", "-auto-approve", "-replace=tenantzone_tenant.it"), "first apply force_destroy = true")
	w.configure(tenant, "renamed", true)
	require.Contains(t, w.fails("plan"), "first apply force_destroy = true")
	require.Equal(t, secret, w.live("tenants/acme/keys/default").Text("secret"))

	w.configure("%s", strings.NewReplacer("force = %[1]t", "force_destroy = true", "%[1]t", "false").Replace(fewestFields))
	w.apply("4 added, 1 changed, 0 destroyed")
	w.destroy()
	for _, object := range operatorObjects {
		answer, err := w.site.Operator.Read(t.Context(), object.path)
		require.Equal(t, 404, stack.Status(err), "%s: %v", object.path, answer)
	}
}

func TestPoolAttributesChooseATenantsPoolOnlyWhenTheyChange(t *testing.T) {
	t.Parallel()
	w := newOperatorWorld(t)
	for _, pool := range []string{"gold", "iron"} {
		w.byHand("pools/"+pool, stack.Fields{"nameservers": "ns.example.org", "addresses": "192.0.2.1", "attributes": "tier=" + pool})
	}
	const tenant = "resource \"tenantzone_tenant\" \"it\" {\n name = \"acme\"\n force = true\n %s\n}\n"
	for _, step := range []struct{ arguments, pool string }{
		{`pool_attributes = { tier = "gold" }`, "gold"},
		{`pool_attributes = { tier = "gold" }` + "\nindex = 3", "gold"},
		{`pool_attributes = { tier = "iron" }`, "iron"},
		{"", "default"},
	} {
		w.configure(tenant, step.arguments)
		w.tofu("apply", "-auto-approve")
		require.Equal(t, []string{step.pool}, w.live("tenants/acme").Strings("pools"))
		w.planIsEmpty()
	}
}

func TestAPeersSecretIsWriteOnlyAndSentWhenItsVersionChanges(t *testing.T) {
	t.Parallel()
	w := newOperatorWorld(t)
	const path, peer = "pools/default/peers/ns2", `
resource "tenantzone_peer" "it" {
  pool              = "default"
  name              = "ns2"
  address           = %q
  secret_wo         = %q
  secret_wo_version = %d
}`
	secret := base64.StdEncoding.EncodeToString([]byte("a secret of thirty-two bytes ..."))
	w.configure(peer, "192.0.2.2", secret, 1)
	w.apply("1 added")
	require.Equal(t, secret, w.live(path).Text("secret"))
	require.NotContains(t, w.state(), secret)

	w.byHand(path+"/rotate", stack.Fields{})
	w.configure(peer, "192.0.2.3", secret, 1)
	w.apply("0 added, 1 changed")
	require.NotEqual(t, secret, w.live(path).Text("secret"), "a new address undid the rotation")

	w.configure(peer, "192.0.2.3", secret, 2)
	w.apply("0 added, 1 changed")
	require.Equal(t, secret, w.live(path).Text("secret"))
	require.NotContains(t, w.state(), secret)
}

func TestATenantMayDeclareItsOwnPeerAndNothingOfTheOperators(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	const peer = "resource \"tenantzone_peer\" \"it\" {\n tenant = %q\n name = \"branch\"\n address = \"%s.53\"\n}\n"
	w.configure(peer, w.tenant.Name, w.net)
	w.apply("1 added")
	w.planIsEmpty()

	w.configure(peer+"resource \"tenantzone_tenant\" \"it\" { name = \"other\" }\n", w.tenant.Name, "192.0.2")
	refusal := w.applyFails()
	require.Contains(t, refusal, "is outside the networks of tenant")
	require.Contains(t, refusal, "permission denied")
}

func TestTheOperatorsBadValuesAreRefusedBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	w := newOperatorWorld(t)
	w.configure("%s", strings.NewReplacer(`"acme"`, `"Acme"`, "198.51.100.0/24", "198.51.100.1/24", `"90m"`, `"1500ms"`, "1 mib", "1,5GB",
		`"txt"`, `"AXFR"`, `"e3"`, "null", "pool    = tenantzone_pool.it.name", "").Replace(everyField))
	refusal := w.fails("validate")
	require.Contains(t, refusal, `"1500ms" is not a usable time`)

	w.configure("%s", strings.NewReplacer(`"1500ms"`, "1", "tenantzone_tenant.it.name", `"acme"`, "tenantzone_pool.it.name", `"edge"`).
		Replace(w.read("main.tf")))
	refusal = w.fails("validate")
	for _, cause := range []string{
		"write acme", "write 198.51.100.0/24", `"1,5GB" is not a size`, `"AXFR" is not the type`, "an entry is null", "[tenant,pool]",
	} {
		require.Contains(t, refusal, cause)
	}
}
