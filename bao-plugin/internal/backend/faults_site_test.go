package backend

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

type faultKind string

const (
	faultLost    faultKind = "lost"
	faultApplied faultKind = "applied but reported failed"
	// faultDropsAll breaks the storage's contract: from then on, writes are lost and reported done.
	faultDropsAll faultKind = "dropped"
)

// faultStorage is the host's storage, with one write that fails.
type faultStorage struct {
	logical.InmemStorage
	writes atomic.Int64
	failAt int64
	kind   faultKind
}

// fail makes the nth write from now fail.
func (s *faultStorage) fail(n int64, kind faultKind) { s.failAt, s.kind = s.writes.Load()+n, kind }

func (s *faultStorage) Put(ctx context.Context, entry *logical.StorageEntry) error {
	return s.write(func() error { return s.InmemStorage.Put(ctx, entry) })
}

func (s *faultStorage) Delete(ctx context.Context, key string) error {
	return s.write(func() error { return s.InmemStorage.Delete(ctx, key) })
}

func (s *faultStorage) write(apply func() error) error {
	n := s.writes.Add(1)
	switch {
	case s.kind == faultDropsAll && n >= s.failAt:
		return nil
	case n != s.failAt:
		return apply()
	case s.kind == faultApplied:
		return errors.Join(apply(), storetest.ErrInjected)
	}
	return storetest.ErrInjected
}

const (
	faultTenant    = "tdemo"
	faultBystander = "tother"
)

// faultCert is a certificate that a client was given.
type faultCert struct {
	tenant, csr, serial, text string
	revoked                   bool
	tenantDeleted             bool
}

// faultSite is a mount, and all that its clients have been told.
type faultSite struct {
	t       *testing.T
	storage *faultStorage
	backend *backend
	issuer  *x509.Certificate

	certs       []*faultCert
	exists      map[string]bool
	secrets     map[string][]string // The keys that were made for each tenant that exists.
	roles       map[string][]string
	deadSecrets []string
	follower    faultFollower
	// mark and stamp are the last that the DNS server was sent.
	mark      feed.Mark
	stamp     string
	lastCRL   *x509.RevocationList
	bystander string
}

// newFaultSite has two tenants, each with keys, a role, and certificates of which one is revoked.
func newFaultSite(t *testing.T) *faultSite {
	s := &faultSite{t: t, storage: &faultStorage{}, exists: map[string]bool{}, secrets: map[string][]string{}, roles: map[string][]string{}}
	s.backend = mount(t, s.storage, 0)
	s.must(logical.UpdateOperation, "config", map[string]any{"domain": "example.net", "organization": "Example", "site": "Mobile"})
	s.must(logical.UpdateOperation, "pools/default", map[string]any{"nameservers": "ns1.example.net", "addresses": "192.0.2.1"})
	s.ceremony()
	for _, name := range []string{faultBystander, faultTenant} {
		require.NoError(t, s.onboard(name))
		for _, path := range []string{"/keys/default", "/keys/acme", "/creds"} {
			s.secrets[name] = append(s.secrets[name], s.must(logical.UpdateOperation, "tenants/"+name+path, nil).Secret)
		}
		s.must(logical.UpdateOperation, "tenants/"+name+"/roles/web", map[string]any{"entity_ids": name + "-vm", "names": "www"})
		s.roles[name] = []string{"web"}
		for range 3 {
			require.NoError(t, s.sign(name, catest.CSR(t)))
		}
		require.NoError(t, s.revoke(s.certs[len(s.certs)-1], "superseded"))
	}
	s.report("a.1")
	s.follow(&s.follower)
	s.lastCRL, s.bystander = s.crl(), s.describe(faultBystander)
	return s
}

func (s *faultSite) ceremony() {
	block, _ := pem.Decode([]byte(s.must(logical.UpdateOperation, "intermediate/generate/internal", map[string]any{"key_type": "ec"}).CSR))
	request, err := x509.ParseCertificateRequest(block.Bytes)
	require.NoError(s.t, err)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		RawSubject: request.RawSubject, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(5, 0, 0),
		BasicConstraintsValid: true, IsCA: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}, &x509.Certificate{Subject: pkix.Name{CommonName: "Root"}}, request.PublicKey, catest.Key(s.t))
	require.NoError(s.t, err)
	s.issuer, err = x509.ParseCertificate(der)
	require.NoError(s.t, err)
	s.must(logical.UpdateOperation, "intermediate/set-signed", map[string]any{"certificate": pemfile.EncodeCertificate(der)})
}

func (s *faultSite) restart() {
	s.backend.Cleanup(s.t.Context())
	s.backend = mount(s.t, s.storage, 0)
}

// periodic is what the host calls once a minute.
func (s *faultSite) periodic() { s.must(logical.RollbackOperation, "", nil) }

// faultAnswer has the fields that these tests read from any answer.
type faultAnswer struct {
	CSR, Certificate, Secret, Version, Reset string
	Serial                                   string `json:"serial_number"`
	Raw                                      []byte `json:"http_raw_body"`
	Keys                                     []string
	More                                     bool
	Tenants                                  []feed.Tenant
	Mark                                     feed.Mark
	Stamp                                    string

	whole string
}

func (s *faultSite) call(operation logical.Operation, path string, data map[string]any) (answer faultAnswer, err error) {
	response, err := s.backend.HandleRequest(s.t.Context(),
		&logical.Request{Operation: operation, Path: path, Data: data, Storage: s.storage})
	if err != nil || response == nil {
		return answer, err
	}
	if response.IsError() {
		return answer, response.Error()
	}
	text, err := json.Marshal(response.Data)
	require.NoError(s.t, err)
	require.NoError(s.t, json.Unmarshal(text, &answer))
	answer.whole = string(text)
	return answer, nil
}

func (s *faultSite) must(operation logical.Operation, path string, data map[string]any) faultAnswer {
	s.t.Helper()
	answer, err := s.call(operation, path, data)
	require.NoError(s.t, err, path)
	return answer
}

// report polls as a DNS server whose store is at a position. A write that fails must not cost it the page.
func (s *faultSite) report(position string) {
	report := map[string]any{"server": "ns1", "store": "a", "position": position, "follows": s.mark.Position, "stamp": s.stamp}
	page := s.must(logical.ReadOperation, "dns/feed/default", report)
	require.NotEmpty(s.t, page.Tenants)
	s.mark, s.stamp = page.Mark, page.Stamp
}

func (s *faultSite) onboard(name string) error {
	_, err := s.call(logical.UpdateOperation, "tenants/"+name, map[string]any{"entity_ids": name + "-admin"})
	if err == nil {
		s.exists[name] = true
	}
	return err
}

func (s *faultSite) askToSign(tenant, csr string) (faultAnswer, error) {
	return s.call(logical.UpdateOperation, "sign/"+tenant, map[string]any{"csr": csr, "labels": "api"})
}

func (s *faultSite) sign(tenant, csr string) error {
	answer, err := s.askToSign(tenant, csr)
	if err == nil {
		s.certs = append(s.certs, &faultCert{tenant: tenant, csr: csr, serial: answer.Serial, text: answer.Certificate})
	}
	return err
}

func (s *faultSite) revoke(cert *faultCert, reason string) error {
	_, err := s.call(logical.UpdateOperation, "tenants/"+cert.tenant+"/revoke",
		map[string]any{"serial_number": cert.serial, "reason": reason})
	cert.revoked = cert.revoked || err == nil
	return err
}

func (s *faultSite) delete(name string) error {
	_, err := s.call(logical.DeleteOperation, "tenants/"+name, nil)
	if err == nil {
		s.noteDeleted(name)
	}
	return err
}

// learnOfDeletion asks how a deletion that reported failure has ended.
func (s *faultSite) learnOfDeletion(name string) {
	if !s.has(name) {
		s.noteDeleted(name)
	}
}

func (s *faultSite) has(name string) bool {
	_, err := s.call(logical.ReadOperation, "tenants/"+name, nil)
	if coded, ok := errors.AsType[logical.HTTPCodedError](err); ok && coded.Code() == http.StatusNotFound {
		return false
	}
	require.NoError(s.t, err)
	return true
}

func (s *faultSite) noteDeleted(name string) {
	s.deadSecrets = append(s.deadSecrets, s.secrets[name]...)
	s.exists[name], s.secrets[name], s.roles[name] = false, nil, nil
	for _, cert := range s.certs {
		if cert.tenant == name {
			cert.revoked, cert.tenantDeleted = true, true
		}
	}
}
