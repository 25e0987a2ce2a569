package upgrade_test

import (
	"archive/zip"
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

var recordTo = flag.String("record", "", "write a fixture to this `file`, with the programs that -earlier names")

const (
	// fixtureFile is a DNS server's data_dir with a site.json in it, as the programs of v0.1.0 wrote them. Its keys are
	// throwaway ones. It never changes.
	fixtureFile = "testdata/v0.1.0.zip"
	siteFile    = "site.json"

	demoZone = "tdemo." + stack.Domain + "."
)

// storedSite is the engine's storage, and what the site answered then.
type storedSite struct {
	Storage map[string]string
	// Answers is by the engine's path, and Zones by tenant and then by zone.
	Answers map[string]fields
	Zones   map[string]map[string][]string
	// Root is the root CA, and Revoked a serial number on the CRL.
	Root, Revoked string
}

// newRawWorld has the earlier engine, on a host that lets the administrator read and write its storage.
func newRawWorld(t *testing.T) (w *world, rawPath string) {
	t.Helper()
	w = newBareWorld(t)
	config := filepath.Join(filepath.Dir(w.host.PluginDir), "server.hcl")
	require.NoError(t, stack.WriteFile(config, string(readFile(t, config))+"raw_storage_endpoint = true\n"))
	w.restart()
	w.install(fields{"version": "v0.1.0"})
	return w, "sys/raw/logical/" + w.read("sys/mounts/"+mount).Text("uuid") + "/"
}

// earlierDNS prepares a server of the earlier release. Without its Launcher it is one of the present.
func (w *world) earlierDNS() *stack.CoreDNS {
	config := stack.CoreDNSConfig{AppRole: true}
	if *earlierBin != "" {
		config.Launcher = []string{"sh", "-c", `shift; exec "$0" "$@"`, filepath.Join(*earlierBin, stack.CoreDNSBinary)}
	}
	return stacktest.StoppedCoreDNS(w.t, w.site, config)
}

// loadFixture returns the stored site on a new host, and its DNS server, which is not started.
func loadFixture(t *testing.T) (*world, *stack.CoreDNS, storedSite) {
	t.Helper()
	archive, err := zip.OpenReader(fixtureFile)
	require.NoError(t, err)
	defer archive.Close()
	text, err := fs.ReadFile(archive, siteFile)
	require.NoError(t, err)
	var stored storedSite
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // As the host's client does.
	require.NoError(t, decoder.Decode(&stored))

	w, rawPath := newRawWorld(t)
	for key, value := range stored.Storage {
		w.write(rawPath+key, fields{"value": value})
	}
	w.write("sys/plugins/reload/backend", fields{"mounts": mount})
	server := w.earlierDNS()
	require.NoError(t, os.CopyFS(server.DataDir, archive))
	return w, server, stored
}

func (w *world) defaultKey(tenant string) stack.Key {
	w.t.Helper()
	key, err := stack.Decode[stack.Key](w.read(mount + "/tenants/" + tenant + "/keys/default"))
	require.NoError(w.t, err)
	return key
}

func (w *world) sign(label string) *stack.Response {
	w.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w.t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	require.NoError(w.t, err)
	csr := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	return w.write(mount+"/sign/tdemo", fields{"csr": string(csr), "labels": label})
}

// lastingCeremony gives the engine a CA that outlives the fixture's use, and returns the root.
func (w *world) lastingCeremony() string {
	lasting := func(c *x509.Certificate) {
		c.NotBefore, c.NotAfter = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2120, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	ca, err := siteca.New(stack.Domain, lasting)
	require.NoError(w.t, err)
	lasting(ca.Root)
	ca.Root.Raw, err = x509.CreateCertificate(rand.Reader, ca.Root, ca.Root, ca.Root.PublicKey, ca.RootKey)
	require.NoError(w.t, err)
	issuer, err := ca.Sign(w.write(mount+"/intermediate/generate/internal", fields{"key_type": "ec"}).Text("csr"), lasting)
	require.NoError(w.t, err)
	w.write(mount+"/intermediate/set-signed", fields{"certificate": siteca.PEM(issuer, ca.Site, ca.Root)})
	return siteca.PEM(ca.Root)
}

func (w *world) dump(rawPath, prefix string, storage map[string]string) {
	names, err := w.host.Root.List(w.t.Context(), rawPath+prefix)
	require.NoError(w.t, err)
	for _, name := range names {
		if strings.HasSuffix(name, "/") {
			w.dump(rawPath, prefix+name, storage)
		} else {
			storage[prefix+name] = w.read(rawPath + prefix + name).Text("value")
		}
	}
}

// TestRecordAFixture is how fixtureFile was made, and how to make one for a later release.
func TestRecordAFixture(t *testing.T) {
	if *recordTo == "" || *earlierBin == "" {
		t.Skip("it runs only with -earlier and -record")
	}
	w, rawPath := newRawWorld(t)
	require.NoError(t, w.site.Configure(t.Context()))
	stored := storedSite{Storage: map[string]string{}, Answers: map[string]fields{}, Zones: map[string]map[string][]string{}}
	stored.Root = w.lastingCeremony()
	var paths []string
	declare := func(path string, body fields) {
		w.write(mount+"/"+path, body)
		paths = append(paths, path)
	}
	declare("config", fields{"cert_ttl": "700000h", "acme": true, "base_url": "https://bao.example.net/v1/" + mount})
	declare("pools/default", fields{"hostmaster": "dns@example.net"})
	declare("tenants/tdemo", fields{"index": 1, "auto_ptr": true, "metadata": "owner=demo"})
	declare("tenants/tdemo/keys/default", nil)
	declare("tenants/tdemo/keys/acme", fields{"names": "_acme-challenge", "types": "TXT"})
	declare("tenants/tdemo/zones/child.tdemo."+stack.Domain, nil)
	declare("tenants/tdemo/roles/web", fields{"names": "www", "entity_ids": w.site.Operator.EntityID})
	declare("tenants/tlab", fields{"networks": "10.30.0.0/24,fd00:30::/48", "allow_wildcards": true})
	declare("tenants/tlab/keys/default", nil)
	w.write(mount+"/tenants/tgone", nil)
	stored.Revoked = w.sign("old").Text("serial_number")
	paths = append(paths, "tenants/tdemo/certs/"+stored.Revoked, "tenants/tdemo/certs/"+w.sign("www").Text("serial_number"))
	w.write(mount+"/tenants/tdemo/revoke", fields{"serial_number": stored.Revoked, "reason": "key_compromise"})

	server := w.earlierDNS()
	require.NoError(t, server.Start(t.Context()))
	require.NoError(t, server.WaitFirstPoll(t.Context()))
	for _, tenant := range []string{"tdemo", "tlab", "tgone"} {
		zone := tenant + "." + stack.Domain + "."
		client := tool.NSUpdate{Server: server.Addr(), Key: w.defaultKey(tenant)}
		for _, record := range []string{
			"www 60 A 10.20.129.1", "www 60 AAAA fd00:30::1", `txt 300 TXT "a b" "c"`, "* 60 CNAME www." + zone,
		} {
			client.Apply(t, "zone "+zone, "add "+strings.Replace(record, " ", "."+zone+" ", 1))
		}
	}
	require.NoError(t, w.host.Root.Delete(t.Context(), mount+"/tenants/tgone"))
	require.NoError(t, server.WaitPolls(t.Context(), stack.PollOK, 2))
	for tenant, zones := range map[string][]string{
		"tdemo": {demoZone, "child." + demoZone, "129.20.10.in-addr.arpa."},
		"tlab":  {"tlab." + stack.Domain + ".", "0.30.10.in-addr.arpa."},
	} {
		stored.Zones[tenant] = map[string][]string{}
		for _, zone := range zones {
			stored.Zones[tenant][zone] = tool.Transfer(t, server.Addr(), w.defaultKey(tenant), zone).Answer
		}
	}
	server.Process.Stop()
	for _, path := range paths {
		stored.Answers[path] = w.read(mount + "/" + path).Data
	}
	w.dump(rawPath, "", stored.Storage)

	text, err := json.MarshalIndent(stored, "", " ")
	require.NoError(t, err)
	require.NoError(t, stack.WriteFile(filepath.Join(server.DataDir, siteFile), string(text)))
	require.NoError(t, os.RemoveAll(filepath.Join(server.DataDir, "control")))
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	require.NoError(t, archive.AddFS(os.DirFS(server.DataDir)))
	require.NoError(t, archive.Close())
	require.NoError(t, stack.WriteFile(*recordTo, content.String()))
}
