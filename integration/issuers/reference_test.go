package issuers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// The parts of an OpenAPI document that the tests read.
type (
	document struct{ Paths map[string]pathItem }
	pathItem struct {
		Description       string
		Parameters        []parameter
		Get, Post, Delete *operation
	}
	parameter struct {
		Name, Description string
		Required          bool
	}
	operation struct {
		OperationID, Summary string
		Parameters           []parameter
		RequestBody          content
		Responses            map[string]content
	}
	content struct {
		Content map[string]struct{ Schema schema }
	}
	schema struct {
		Properties map[string]struct{ Description string }
	}
)

// fields returns the description of each field of a body.
func (body content) fields() map[string]string {
	described := map[string]string{}
	for name, property := range body.Content["application/json"].Schema.Properties {
		described[name] = property.Description
	}
	return described
}

func getJSON[T any](t *testing.T, s *stack.Site, url string) T {
	t.Helper()
	got := get(t, s, s.Host.Root.Token(), url)
	require.Equal(t, http.StatusOK, got.status, "%s: %s", url, got.body)
	var value T
	require.NoError(t, json.Unmarshal(got.body, &value))
	return value
}

// mountDocument returns the mount's part of the host's OpenAPI document, by paths within the mount.
func mountDocument(t *testing.T, s *stack.Site) document {
	t.Helper()
	d := getJSON[document](t, s, s.Host.Addr+"/v1/sys/internal/specs/openapi")
	own := map[string]pathItem{}
	for name, item := range d.Paths {
		if within, found := strings.CutPrefix(name, "/"+s.Mount+"/"); found {
			own[within] = item
		}
	}
	d.Paths = own
	require.Contains(t, own, importCA)
	return d
}

var (
	placeholder = regexp.MustCompile(`\{\w+\}`)
	helpField   = regexp.MustCompile(`(?m)^ {4}(\w+) \(.*\)$`)
)

// These tests do not run in parallel, because the host builds its document from all mounts, and others come and go.

func TestPathHelpAndOpenAPIDescribeEveryPathAndField(t *testing.T) {
	s := stacktest.EmptySite(t, stacktest.SharedHost(t))
	d := mountDocument(t, s)
	cli := t.TempDir()
	require.NoError(t, s.Host.WriteCLI(cli))
	cmd := exec.CommandContext(t.Context(), filepath.Join(cli, "bao"), "path-help", s.Mount)
	cmd.Env = stack.Environ("BAO_ADDR="+s.Host.Addr, "BAO_TOKEN="+s.Host.Root.Token())
	index, err := cmd.Output()
	require.NoError(t, err)
	require.Len(t, d.Paths, len(regexp.MustCompile(`(?m)^ +\^.*\$$`).FindAll(index, -1)), "OpenAPI has each path of path-help")

	ids := map[string]bool{}
	for name, item := range d.Paths {
		page := getJSON[struct{ Help string }](t, s, mountURL(s)+"/"+placeholder.ReplaceAllString(name, "x")+"?help=1").Help
		help := strings.Join(strings.Fields(page), " ")
		assert.NotEmpty(t, item.Description, name)
		assert.Contains(t, help, item.Description, name)
		assert.NotContains(t, help, "<no description>", name)
		described := map[string]bool{}
		for _, op := range []*operation{item.Get, item.Post, item.Delete} {
			if op == nil {
				continue
			}
			assert.NotEmpty(t, op.Summary, name)
			assert.False(t, ids[op.OperationID], "%s repeats the operation ID %s", name, op.OperationID)
			ids[op.OperationID] = true

			takes := op.RequestBody.fields()
			for _, p := range slices.Concat(op.Parameters, item.Parameters) {
				if p.Name != "list" { // The host's own.
					takes[p.Name] = p.Description
				}
			}
			for field, description := range takes {
				assert.Contains(t, help, description, "%s of %s", field, name)
				described[field] = true
			}
			returns := op.Responses["200"].fields()
			if _, empty := op.Responses["204"]; !empty && len(returns) == 0 {
				assert.Contains(t, help, "not JSON", "%s describes no answer", name)
			}
			maps.Copy(takes, returns)
			for field, description := range takes {
				assert.NotEmpty(t, description, "%s of %s", field, name)
			}
		}
		for _, field := range helpField.FindAllStringSubmatch(page, -1) {
			assert.True(t, described[field[1]], "OpenAPI lacks %s of %s", field[1], name)
		}
	}
}

// acmeAccount turns ACME on, registers an account of tdemo, and returns its ID.
func acmeAccount(t *testing.T, s *stack.Site) string {
	t.Helper()
	_, err := s.Host.Root.Write(t.Context(), "sys/mounts/"+s.Mount+"/tune", fields{"allowed_response_headers": "Replay-Nonce,Location"})
	require.NoError(t, err)
	write(t, s.Operator, "config", fields{"acme": true, "base_url": mountURL(s)})
	binding := write(t, s.Operator, "tenants/tdemo/acme-eab", nil)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	client, account := &acme.Client{Directory: binding.Text("directory")}, acme.Account{PrivateKey: key}
	require.NoError(t, account.SetExternalAccountBinding(t.Context(), client,
		acme.EAB{KeyID: binding.Text("id"), MACKey: binding.Text("key")}))
	_, err = client.NewAccount(t.Context(), account)
	require.NoError(t, err)
	return binding.Text("id")
}

func TestEveryReadAnswersAsDescribedAndNoneHoldsTheCAsKey(t *testing.T) {
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	key := openssl(t, makeEC, nil)
	imported := write(t, s.Operator, importCA, fields{"pem_bundle": key + chainFor(t, newSiteCA(t), key)})
	write(t, s.Operator, "intermediate/generate/internal", fields{"key_type": "ec"})
	reader, err := s.NewLogin(t.Context(), "reader", s.OperatorPolicy, nil)
	require.NoError(t, err)
	tenant := stacktest.Onboard(t, s, "tdemo", nil)
	write(t, s.Operator, "pools/default", fields{"site_zones": stack.Domain, "dnssec": true})
	write(t, s.Operator, "pools/default/keys/default", nil)
	child := "lab.tdemo." + stack.Domain
	write(t, s.Operator, "tenants/tdemo/zones/"+child, nil)
	for _, owner := range []string{"pools/default", "tenants/tdemo"} {
		write(t, s.Operator, owner+"/peers/ns2", fields{"address": "127.0.0.2"})
	}
	write(t, s.Operator, "tenants/tdemo/roles/web", fields{"entity_ids": reader.EntityID, "names": "www"})
	_, serial := sign(t, tenant, newCSR(t), "api")
	// A server that reports a stamp which the engine never had gives pools/default/servers and restored their answers.
	lostStamp := time.Now().UTC().Format(time.RFC3339Nano)
	_, err = s.DNS.Read(t.Context(), "dns/feed/default", [2]string{"server", "ns1"}, [2]string{"stamp", lostStamp})
	require.NoError(t, err)
	fill := strings.NewReplacer("{tenant}", "tdemo", "{pool}", "default", "{key}", "default", "{role}", "web",
		"{zone}", child, "{peer}", "ns2", "{serial}", serial, "{issuer_id}", imported.Text("issuer_id"), "{id}", acmeAccount(t, s))

	seen, err := json.Marshal(imported)
	require.NoError(t, err)
	d := mountDocument(t, s)
	for name, item := range d.Paths {
		if item.Get == nil {
			continue
		}
		url, token := mountURL(s)+"/"+fill.Replace(name), s.Host.Root.Token()
		if strings.HasPrefix(name, "self") || strings.HasPrefix(name, "as/") {
			token = tenant.Token()
		}
		returns := item.Get.Responses["200"].fields()
		// Where a path can be both read and listed, the document describes the read.
		if slices.ContainsFunc(item.Get.Parameters, func(p parameter) bool { return p.Name == "list" && p.Required }) {
			url += "?list=true"
		}
		got := get(t, s, token, url)
		seen = append(seen, got.body...)
		if strings.HasPrefix(name, "acme/") { // Most of these refuse a GET, and the package acme has their answers.
			assert.Less(t, got.status, http.StatusInternalServerError, name)
			continue
		}
		if !assert.Equal(t, http.StatusOK, got.status, "%s: %s", name, got.body) || len(returns) == 0 {
			continue
		}
		var answer struct{ Data map[string]json.RawMessage }
		require.NoError(t, json.Unmarshal(got.body, &answer), name)
		for field := range answer.Data {
			assert.Contains(t, returns, field, "the answer of %s", name)
		}
	}

	// The public half is in the certificates, so only the secret number is looked for: bytes 36 to 68 of PKCS #8.
	der, err := base64.StdEncoding.DecodeString(bare(key))
	require.NoError(t, err)
	secret := der[36:68]
	all := strings.NewReplacer("\n", "", `\n`, "").Replace(string(seen) + s.Host.Process.Log())
	require.NotContains(t, all, "PRIVATE KEY")
	forms := []string{string(secret), hex.EncodeToString(secret)}
	for shift := range 3 {
		forms = append(forms, base64.StdEncoding.EncodeToString(secret[shift:shift+30]))
	}
	for _, form := range forms {
		require.False(t, strings.Contains(all, form), "the CA's key is in an answer or in the log")
	}
}
