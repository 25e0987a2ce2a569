package provider_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// recordSet is a resource block. more is one further argument, or empty.
func recordSet(label, name, rrtype, more string, records ...string) string {
	list, _ := json.Marshal(records) // Strings always marshal.
	const block = "resource \"tenantzone_record_set\" %q {\n name = %q\n type = %q\n records = %s\n %s\n}\n"
	return fmt.Sprintf(block, label, name, rrtype, list, more)
}

// expand writes out ZONE, NET and REVERSE, which stand for the tenant's.
func (w *world) expand(text string) string {
	return strings.NewReplacer("ZONE", w.tenant.Zone, "NET", w.net, "REVERSE", w.tenant.ReverseZones[0]).Replace(text)
}

func (w *world) declare(blocks ...string) {
	w.t.Helper()
	w.write("main.tf", w.expand(strings.Join(blocks, "")))
}

// nsupdate changes a zone behind tofu's back.
func (w *world) nsupdate(zone string, commands ...string) {
	w.t.Helper()
	script := w.expand("zone " + zone + "\nupdate " + strings.Join(commands, "\nupdate "))
	tool.NSUpdate{Server: w.server.Addr(), Key: w.tenant.Key, TCP: true}.Apply(w.t, strings.Split(script, "\n")...)
}

// published is the records of the tenant's own zone and reverse zone, but for the SOA and NS records at their tops.
func (w *world) published() []string {
	w.t.Helper()
	var lines []string
	for _, zone := range []string{w.tenant.Zone, w.tenant.ReverseZones[0]} {
		reply := tool.Transfer(w.t, w.server.Addr(), w.tenant.Key, zone)
		require.NotEmpty(w.t, reply.Answer, reply.Text)
		for _, line := range reply.Answer {
			fields := strings.Fields(line)
			if fields[3] != "SOA" && (fields[0] != zone || fields[3] != "NS") {
				lines = append(lines, strings.Replace(line, " IN ", " ", 1))
			}
		}
	}
	return lines
}

func (w *world) zonesHold(lines ...string) {
	w.t.Helper()
	var want []string
	for _, line := range lines {
		want = append(want, w.expand(line))
	}
	require.ElementsMatch(w.t, want, w.published())
}

var (
	longText = strings.Repeat("k", 300)

	everyKind = []string{
		recordSet("api", "API", "a", "ptr = true", "NET.11", "NET.10"),
		recordSet("six", "api", "AAAA", "ttl = 0", "2001:DB8:0::0001"),
		recordSet("www", "Bücher", "CNAME", "", "api"),
		recordSet("mx", "@", "MX", "", "10 API"),
		recordSet("txt", "*.apps", "TXT", "", longText, `say "hi"; \`),
		recordSet("below", "one.apps", "TXT", "", longText, `say "hi"; \`),
		recordSet("lab", "lab", "NS", "", "ns.elsewhere.example"),
		recordSet("rare", "api", "TYPE65280", "", `\# 2 abcd`),
	}
	everyKindRespelled = []string{
		recordSet("api", "api.ZONE", "A", "ptr = true", "NET.10", "NET.11"),
		recordSet("six", "Api", "TYPE28", "ttl = 0", "2001:db8::1", "2001:db8:0:0::1"),
		recordSet("www", "xn--bcher-kva", "cname", "ttl = 300", "API.ZONE"),
		recordSet("mx", "ZONE", "mx", "ptr = false", "10  api.ZONE"),
		recordSet("txt", "*.APPS", "TXT", "", `"`+longText[:255]+`" "`+longText[255:]+`"`, `"say \"hi\"; \\"`),
		recordSet("below", "one.apps", "txt", "", `say "hi"; \`, longText),
		recordSet("lab", "lab", "NS", `pool = "Default"`, "NS.elsewhere.example."),
		recordSet("rare", "api", "TYPE65280", "", `\# 2 AB CD`),
	}
	everyKindsRecords = []string{
		"api.ZONE 300 A NET.10", "api.ZONE 300 A NET.11", "10.REVERSE 300 PTR api.ZONE", "11.REVERSE 300 PTR api.ZONE",
		"api.ZONE 0 AAAA 2001:db8::1", "xn--bcher-kva.ZONE 300 CNAME api.ZONE", "ZONE 300 MX 10 api.ZONE",
		`*.apps.ZONE 300 TXT "` + longText[:255] + `" "` + longText[255:] + `"`, `*.apps.ZONE 300 TXT "say \"hi\"; \\"`,
		`one.apps.ZONE 300 TXT "` + longText[:255] + `" "` + longText[255:] + `"`, `one.apps.ZONE 300 TXT "say \"hi\"; \\"`,
		"lab.ZONE 300 NS ns.elsewhere.example.", `api.ZONE 300 TYPE65280 \# 2 ABCD`,
	}
)

func TestRecordSetsIgnoreSpellingAndMendDrift(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.declare(everyKind...)
	w.apply("8 added, 0 changed, 0 destroyed")
	w.zonesHold(everyKindsRecords...)
	w.planIsEmpty()
	w.declare(everyKindRespelled...)
	w.planIsEmpty()

	// The wildcard goes on answering for the name that is deleted.
	w.nsupdate("ZONE", "add api.ZONE 0 AAAA 2001:db8::2", "add ZONE 60 MX 10 api.ZONE", "delete one.apps.ZONE")
	w.nsupdate("REVERSE", "delete 11.REVERSE")
	w.apply("1 added, 3 changed, 0 destroyed")
	w.zonesHold(everyKindsRecords...)

	w.nsupdate("ZONE", "delete api.ZONE", "delete xn--bcher-kva.ZONE", "delete ZONE MX", "delete *.apps.ZONE", "delete one.apps.ZONE",
		"delete lab.ZONE")
	w.nsupdate("REVERSE", "delete 10.REVERSE", "delete 11.REVERSE")
	w.zonesHold()
	w.apply("8 added, 0 changed, 0 destroyed")
	w.zonesHold(everyKindsRecords...)

	w.write("terraform.tfstate", "")
	var imports []string
	for label, id := range map[string]string{
		"api": "api/A", "six": w.tenant.Name + ":api.ZONE/aaaa@default", "www": "bücher/CNAME", "mx": "@/MX",
		"txt": "*.apps/TXT", "below": "ONE.apps/TXT", "lab": "lab/NS", "rare": "api/TYPE65280",
	} {
		imports = append(imports, fmt.Sprintf("import {\n to = tenantzone_record_set.%s\n id = %q\n}\n", label, id))
	}
	w.declare(slices.Concat(everyKind, imports)...)
	w.apply("8 imported, 0 added, 0 changed, 0 destroyed")
	w.destroy()
	w.zonesHold()
}

func TestARecordSetThatExistsIsLeftAloneUntilItIsImported(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.awaitFeed()
	w.nsupdate("ZONE", "add api.ZONE 300 A NET.10")
	w.nsupdate("REVERSE", "add 10.REVERSE 300 PTR api.ZONE")
	api := recordSet("api", "api", "A", "", "NET.10")
	w.declare(api, recordSet("twin1", "twin", "TXT", "", "same"), recordSet("twin2", "twin", "TXT", "", "same"),
		recordSet("alias", "api", "CNAME", "", "www"), recordSet("far", "far", "A", "ptr = true", "192.0.2.1"))
	out := w.applyFails()
	id := w.expand(w.tenant.Name + ":api.ZONE/A@default")
	require.Contains(t, out, "tofu import ADDRESS '"+id+"'")
	require.Equal(t, 1, strings.Count(out, w.expand("twin.ZONE TXT exists already")), "one of two writers wins")
	require.Contains(t, out, "the name has A records, and a CNAME can stand beside no others")
	require.Contains(t, out, "192.0.2.1 can have no PTR")
	w.zonesHold("api.ZONE 300 A NET.10", "10.REVERSE 300 PTR api.ZONE", `twin.ZONE 300 TXT "same"`)

	w.declare(api)
	require.Contains(t, w.fails("import", "tenantzone_record_set.api", "nothing/A"), "has no records")
	w.importAs("tenantzone_record_set.api", id)
	w.apply("0 added, 0 changed, 1 destroyed")
	w.zonesHold("api.ZONE 300 A NET.10", "10.REVERSE 300 PTR api.ZONE")

	// Nothing orders the removal of the address before the CNAME of another resource.
	w.declare(recordSet("alias", "api", "CNAME", "", "www"))
	w.apply("1 added, 0 changed, 1 destroyed")
	w.zonesHold("api.ZONE 300 CNAME www.ZONE")
}

func TestABadRecordSetFailsThePlan(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.declare(recordSet("a", "a", "A", "", "10.0.0.1/24"), recordSet("b", "b", "AXFR", "", "x"), recordSet("c", "@", "NS", "", "ns"),
		recordSet("d", "d", "TXT", "ptr = true", "x"), recordSet("e", "e", "CNAME", "", "x", "y"), recordSet("f", "f g", "TXT", "", "x"))
	out := w.fails("plan")
	for _, cause := range []string{
		"is not an IP address", "is not a type of record", "is the server's own", "ptr is for A and AAAA", "has one target",
		"is not a DNS name",
	} {
		require.Contains(t, out, cause)
	}
}

func TestATenantsNameInAnotherSpellingDestroysNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.newHostKey()
	declareFor := func(tenant string) {
		argument := fmt.Sprintf("tenant = %q", tenant)
		w.declare(recordSet("api", "api", "A", argument, "NET.10"), certificate("it", apiLabel, argument))
	}
	declareFor(w.tenant.Name)
	w.apply("2 added")
	declareFor(w.tenant.Name + "\n") // As file() returns it.
	w.planIsEmpty()
	declareFor(strings.ToUpper(w.tenant.Name))
	require.Contains(t, w.applyFails(), "write "+w.tenant.Name)
	w.zonesHold("api.ZONE 300 A NET.10")
	w.certsAre("valid", w.serialOf("it"))
}

func TestARecordSetTakesOnlyItsOwnPTRsAlong(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	other := recordSet("other", "other", "A", "ptr = true", "NET.10")
	others := []string{"other.ZONE 300 A NET.10", "10.REVERSE 300 PTR other.ZONE"}
	w.declare(other, recordSet("api", "api", "A", "ptr = true", "NET.10"))
	w.apply("2 added")
	w.zonesHold(append(others, "api.ZONE 300 A NET.10", "10.REVERSE 300 PTR api.ZONE")...)

	w.nsupdate("ZONE", "delete api.ZONE", "add api.ZONE 300 A NET.99")
	w.declare(other, recordSet("api", "api", "A", "ptr = true", "NET.11"))
	w.apply("0 added, 1 changed, 0 destroyed")
	w.zonesHold(append(others, "api.ZONE 300 A NET.11", "11.REVERSE 300 PTR api.ZONE")...)

	w.declare(other, recordSet("api", "api", "A", "", "NET.11"))
	w.apply("0 added, 1 changed, 0 destroyed")
	w.zonesHold(append(others, "api.ZONE 300 A NET.11")...)

	w.declare(other, recordSet("api", "moved", "A", "ptr = true", "NET.10"))
	w.apply("1 added, 0 changed, 1 destroyed")
	w.zonesHold(append(others, "moved.ZONE 300 A NET.10", "10.REVERSE 300 PTR moved.ZONE")...)
}

func TestRecordSetsLiveBesideAutomaticPTRs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.Fields{"auto_ptr": true})
	addresses := recordSet("api", "api", "A", "ptr = true", "NET.10") + recordSet("db", "db", "A", "", "NET.11")
	const after = "depends_on = [tenantzone_record_set.api, tenantzone_record_set.db]"
	w.declare(addresses, recordSet("extra", "10.REVERSE", "PTR", after, "extra"), recordSet("same", "11.REVERSE", "PTR", after, "db"))
	w.apply("4 added")
	automatic := []string{"api.ZONE 300 A NET.10", "db.ZONE 300 A NET.11", "10.REVERSE 300 PTR api.ZONE", "11.REVERSE 300 PTR db.ZONE"}
	w.zonesHold(append(automatic, "10.REVERSE 300 PTR extra.ZONE")...)
	w.planIsEmpty()
	w.declare(addresses)
	w.apply("0 added, 0 changed, 2 destroyed")
	w.zonesHold(automatic...)
	w.destroy()
	w.zonesHold()
}

func TestAWorkloadPublishesWithinItsRoleByAppRole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	login, err := w.site.NewLogin(t.Context(), w.tenant.Name+"-ci", w.site.TenantPolicy, nil)
	require.NoError(t, err)
	for role, names := range map[string]string{"ci": w.expand("ci,bare,5.REVERSE"), "web": "web"} {
		_, err = w.site.Operator.Write(t.Context(), "tenants/"+w.tenant.Name+"/roles/"+role,
			stack.Fields{"entity_ids": login.EntityID, "names": names})
		require.NoError(t, err)
	}
	w.write("provider.tf", fmt.Sprintf("provider \"tenantzone\" {\n role_id = %q\n role = \"ci\"\n}\n", login.RoleID))
	w.env = append(w.env, "BAO_SECRET_ID="+login.SecretID)
	ci := recordSet("ci", "ci", "A", "ptr = true", "NET.5")
	w.declare(ci, recordSet("web", "web", "A", "", "NET.6"), recordSet("bare", "bare", "A", "ptr = true", "NET.7"))
	require.Equal(t, 2, strings.Count(w.applyFails(), "answered REFUSED"))
	w.zonesHold("ci.ZONE 300 A NET.5", "5.REVERSE 300 PTR ci.ZONE", "bare.ZONE 300 A NET.7")

	w.declare(ci)
	w.apply("0 added, 0 changed, 1 destroyed") // The set whose PTR was refused is in the state.
	w.destroy()
	w.zonesHold()
}

func TestTheOperatorPublishesInAZoneThatAppearsDuringTheApply(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.Fields{"allowed_zones": "records.example"})
	w.env = append(w.env, "BAO_TOKEN="+w.site.Operator.Token())
	tenant := fmt.Sprintf("tenant = %q\n", w.tenant.Name)
	w.declare(recordSet("first", "first", "TXT", tenant, "x"), gate("tenantzone_record_set.first", ""),
		recordSet("second", "www.records.example", "CNAME", tenant+"depends_on = [terraform_data.gate]", "@"))
	w.applyThroughGate("3 added", func() {
		_, err := w.tenant.Write(t.Context(), "self/zones/records.example", nil)
		require.NoError(t, err)
	})
	require.Equal(t, []string{"records.example."}, tool.Dig(t, w.server.Addr(), "www.records.example", "CNAME").Values())
	w.planIsEmpty()

	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/"+w.tenant.Name))
	require.Contains(t, w.tofu("plan"), "2 to add")
}

func TestAProviderBlockMayDependOnWhatIsNotAppliedYet(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	const provider = "resource \"terraform_data\" \"mount\" {\n input = %q\n triggers_replace = %d\n}\n" +
		"provider \"tenantzone\" {\n mount = terraform_data.mount.output\n}\n"
	w.declare(fmt.Sprintf(provider, w.site.Mount, 1), recordSet("api", "api", "A", "", "NET.10"))
	w.apply("2 added")
	w.declare(fmt.Sprintf(provider, w.site.Mount, 2), recordSet("api", "api", "A", "", "NET.11"))
	w.apply("1 added, 1 changed, 1 destroyed")
	w.zonesHold("api.ZONE 300 A NET.11")
}

func TestARateLimitSlowsAnApplyAndDoesNotFailIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.Fields{"max_update_rate": 10})
	w.declare(recordSet("many", "h${count.index}", "TXT", "count = 25", "x"))
	w.apply("25 added")
	require.Len(t, w.published(), 25)
}

func TestAStoredRecordSetStillKnowsItsPTR(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.Fields{"networks": "198.51.100.0/24"})
	stored, err := os.ReadFile("testdata/record_set_0.tfstate")
	require.NoError(t, err)
	w.write("terraform.tfstate", strings.ReplaceAll(string(stored), "TENANT", w.tenant.Name))
	w.awaitFeed()
	w.nsupdate("ZONE", "add api.ZONE 300 A 198.51.100.10")
	w.nsupdate("100.51.198.in-addr.arpa.", "add 10.100.51.198.in-addr.arpa. 300 PTR api.ZONE")
	w.declare(recordSet("api", "api", "A", "ptr = true", "198.51.100.10"))
	w.planIsEmpty()

	w.nsupdate("ZONE", "delete api.ZONE", "add api.ZONE 300 A 198.51.100.99")
	w.destroy()
	require.Equal(t, "NXDOMAIN", tool.Dig(t, w.server.Addr(), "-x", "198.51.100.10").Status)
}

func TestARecordSetGoesToThePoolThatItNames(t *testing.T) {
	t.Parallel()
	site := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	port := stacktest.Port(t)
	_, err := site.Operator.Write(t.Context(), "pools/edge",
		stack.Fields{"nameservers": "ns.edge.example", "addresses": fmt.Sprintf("127.0.0.1:%d", port.Number())})
	require.NoError(t, err)
	tenant := stacktest.Onboard(t, site, "both", stack.Fields{"pools": "default,edge"})
	inner := stacktest.CoreDNS(t, site, stack.CoreDNSConfig{})
	edge := stacktest.CoreDNS(t, site, stack.CoreDNSConfig{Port: port, Plugin: []string{"pools edge"}})
	w := newWorkspace(t, site, tenant.Token())
	w.write("main.tf", recordSet("inner", "api", "A", "", "10.0.0.1")+recordSet("edge", "api", "A", `pool = "Edge"`, "192.0.2.1")+
		recordSet("lost", "api", "A", `pool = "other"`, "192.0.2.2"))
	require.Contains(t, w.applyFails(), `not in the pool "other": use one of default, edge`)
	require.Equal(t, []string{"10.0.0.1"}, tool.Dig(t, inner.Addr(), "api."+tenant.Zone).Values())
	require.Equal(t, []string{"192.0.2.1"}, tool.Dig(t, edge.Addr(), "api."+tenant.Zone).Values())
}
