package httpapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func decode[T any](t *testing.T, answer string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(answer), &value), answer)
	return value
}

func TestTheSameRequestsGetWhatPowerDNSGives(t *testing.T) {
	t.Parallel()
	tenant, ours := newSite(t).onboard(t, "tone", nil)
	z, ns := tenant.Zone, stack.NameServer+"."

	web := stacktest.Port(t)
	tool.StartPowerDNS(t, tool.PowerDNSConfig{
		Options: fmt.Sprintf("primary=yes\napi=yes\napi-key=test\nonly-notify=\nwebserver-address=127.0.0.1\nwebserver-port=%d",
			web.Number()),
	})
	theirs := newClient(t, "http://"+web.V4().String(), "test")
	theirs.await(http.StatusOK, "GET", "/api", "")
	theirs.want(http.StatusCreated, "POST", zones, fmt.Sprintf(`{"name":%q,"kind":"Master","nameservers":[%q]}`, z, ns))

	www := "www." + z
	edit := func(set, old, replacement string) string { return strings.Replace(set, old, replacement, 1) }
	address := replace(www, "A", "192.0.2.1")
	for _, step := range []struct{ body, words string }{
		{patchOf(replace(www, "A", "192.0.2.2", "192.0.2.1"), replace("WWW."+z, "AAAA", "2001:db8::1")), ""},
		{patchOf(replace(z, "MX", "10 "+www), replace(z, "TXT", `"a \"b\" <c>" "d"`), replace("*."+z, "CAA", `0 issue "ca.test"`)), ""},
		{patchOf(replace("_s._tcp."+z, "SRV", "1 2 3 "+www), replace("alias."+z, "CNAME", www)), ""},
		{patchOf(edit(replace(z, "NS", ns), "60", "3600")), ""},
		{patchOf(edit(edit(address, "60", `"90"`), "REPLACE", "replace")), ""},
		{patchOf(remove(www, "A"), address), ""},
		{patchOf(address, remove(www, "A")), ""},
		{patchOf(remove("absent."+z, "A"), replace(z, "MX")), ""},
		{patchOf(remove("alias."+z, "CNAME"), replace("alias."+z, "A", "192.0.2.3")), ""},
		{patchOf(remove("alias."+z, "A"), replace("alias."+z, "CNAME", www)), ""},
		{patchOf(), ""},

		{patchOf(address, replace("alias."+z, "A", "192.0.2.3")), "RRset alias." + z + " IN A: Conflicts with pre-existing RRset"},
		{patchOf(replace(www, "CNAME", z)), "RRset " + www + " IN CNAME: Conflicts with pre-existing RRset"},
		{patchOf(replace(z, "CNAME", www)), "Conflicts with pre-existing RRset"},
		{patchOf(replace("two."+z, "CNAME", www, z)), "has more than one record"},
		{patchOf(replace("www.elsewhere.test.", "A", "192.0.2.1")), "RRset www.elsewhere.test. IN A: Name is out of zone"},
		{patchOf(replace("www", "A", "192.0.2.1")), "DNS Name 'www' is not canonical"},
		{patchOf(replace("a b."+z, "A", "192.0.2.1")), "contains unsupported characters"},
		{patchOf(replace(www, "NONSENSE", "1")), "unknown type given"},
		{patchOf(replace(www, "A", "192.0.2")), "Record " + www + "/A '192.0.2': "},
		{patchOf(replace("c."+z, "CNAME", "www")), "Record c." + z + "/CNAME 'www': "},
		{patchOf(replace(www, "A", "192.0.2.1", "192.0.2.1")), "Duplicate record in RRset " + www + " IN A with content"},
		{patchOf(address, address), "Duplicate RRset " + www + " IN A with changetype: REPLACE"},
		{patchOf(edit(address, "REPLACE", "ADD")), "Changetype not understood"},
		{patchOf(edit(address, `"ttl"`, `"other"`)), "Key 'ttl' not an Integer or not present"},
		{patchOf(edit(address, `"records"`, `"other"`)), "No change for RRset " + www + " IN A"},
		{patchOf(edit(address, `"name"`, `"other"`)), "Key 'name' not present or not a String"},
		{`{}`, "No rrsets given in update request"},
		{`{"rrsets":`, "Bad Request"},
	} {
		status, theirAnswer := theirs.call("PATCH", zones+"/"+z, step.body)
		assert.Equal(t, step.words == "", status == http.StatusNoContent, "%s: %s", step.body, theirAnswer)
		assert.Contains(t, theirAnswer, step.words)
		assert.Contains(t, ours.want(status, "PATCH", zones+"/"+z, step.body), step.words)
		assert.ElementsMatch(t, theirs.records(z), ours.records(z), step.body)
	}

	for _, query := range []string{"?rrsets=false", "?rrset_name=" + z, "?rrset_name=" + www + "&rrset_type=AAAA", "?rrset_name=no." + z} {
		assert.ElementsMatch(t, theirs.records(z+query), ours.records(z+query), query)
	}
	both := func(method, path string) (their, our string) {
		status, their := theirs.call(method, path, "")
		return their, ours.want(status, method, path, "")
	}
	for _, call := range [][2]string{{"GET", "/api"}, {"PUT", zones + "/" + z + "/notify"}, {"GET", zones + "?zone=absent.test."}} {
		their, our := both(call[0], call[1])
		assert.JSONEq(t, their, our)
	}
	both("GET", zones+"/absent.test.")

	// Each of our fields is one of PowerDNS's, and has its value unless that is a serial or a version.
	type object = map[string]json.RawMessage
	sameFields := func(their, our object) {
		for field, value := range our {
			if assert.Contains(t, their, field) && !strings.Contains(field, "serial") && field != "version" && field != "rrsets" {
				assert.JSONEq(t, string(their[field]), string(value), field)
			}
		}
	}
	for _, path := range []string{"/api/v1/servers/localhost", zones + "/" + z, zones + "/" + strings.TrimSuffix(z, ".")} {
		their, our := both("GET", path)
		sameFields(decode[object](t, their), decode[object](t, our))
	}
	for _, path := range []string{"/api/v1/servers", zones, zones + "?zone=" + z} {
		their, our := both("GET", path)
		require.Len(t, decode[[]object](t, our), 1)
		sameFields(decode[[]object](t, their)[0], decode[[]object](t, our)[0])
	}

	withoutSOA := func(file string) (lines []string) {
		for line := range strings.Lines(file) {
			if !strings.Contains(line, "\tSOA\t") {
				lines = append(lines, line)
			}
		}
		return lines
	}
	_, wrapped := both("GET", zones+"/"+z+"/export")
	theirs.accept, ours.accept = "*/*", "*/*"
	their, our := both("GET", zones+"/"+z+"/export")
	assert.ElementsMatch(t, withoutSOA(their), withoutSOA(our))
	assert.Regexp(t, "^"+z+"\t3600\tIN\tSOA\t", our)
	assert.Equal(t, our, decode[struct{ Zone string }](t, wrapped).Zone)
}
