package backend

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
)

// faultFindings collects the messages of failed assertions, so that a test can also require that there are some.
type faultFindings []string

func (f *faultFindings) Errorf(format string, args ...any) {
	*f = append(*f, fmt.Sprintf(format, args...))
}

// violations is the one invariant checker. It holds the running backend, and a fresh one over a copy of its storage, to
// what the clients were told.
func (s *faultSite) violations() string {
	fresh := *s
	fresh.storage = &faultStorage{}
	keys, err := logical.CollectKeys(s.t.Context(), s.storage)
	require.NoError(s.t, err)
	for _, key := range keys {
		entry, err := s.storage.Get(s.t.Context(), key)
		require.NoError(s.t, err)
		require.NoError(s.t, fresh.storage.Put(s.t.Context(), entry))
	}
	fresh.backend = mount(s.t, fresh.storage, 0)
	fresh.follower.entries = maps.Clone(s.follower.entries)

	var findings faultFindings
	check := assert.New(&findings)
	for _, name := range slices.Sorted(maps.Keys(s.exists)) {
		check.Equal(s.describe(name), fresh.describe(name), "a fresh backend agrees about %s", name)
	}
	check.Equal(s.listing(), fresh.listing(), "a fresh backend agrees about the feed")
	check.ElementsMatch(s.crl().RevokedCertificateEntries, fresh.crl().RevokedCertificateEntries, "a fresh backend agrees about the CRL")
	for _, site := range []*faultSite{s, &fresh} {
		check.Equal(s.bystander, site.describe(faultBystander), "the bystander is untouched")
		site.checkTenants(check)
		site.checkFeed(check)
		site.checkServers(check)
		site.checkCRL(check)
		site.checkCertificates(check) // Last, because it signs.
	}
	return strings.Join(findings, "\n")
}

// describe is all that can be read about a tenant.
func (s *faultSite) describe(name string) string {
	path := "tenants/" + name
	tenant, err := s.call(logical.ReadOperation, path, nil)
	if err != nil {
		return err.Error()
	}
	parts := []string{tenant.whole}
	for _, folder := range []string{"/keys/", "/roles/", "/certs/"} {
		for _, item := range s.list(path + folder) {
			parts = append(parts, s.must(logical.ReadOperation, path+folder+item, nil).whole)
		}
	}
	return strings.Join(parts, "\n")
}

// list returns nothing for a tenant that is not there.
func (s *faultSite) list(path string) []string {
	answer, _ := s.call(logical.ListOperation, path, nil)
	return answer.Keys
}

func (s *faultSite) checkTenants(check *assert.Assertions) {
	for name, exists := range s.exists {
		check.Equal(exists, s.has(name), "whether %s exists", name)
		check.ElementsMatch(s.roles[name], s.list("tenants/"+name+"/roles/"), "the roles of %s", name)
		var serials []string
		for _, cert := range s.certs {
			if cert.tenant == name && !cert.tenantDeleted {
				serials = append(serials, cert.serial)
			}
		}
		check.ElementsMatch(serials, s.list("tenants/"+name+"/certs/"), "%s lists the certificates that it was given, and no others", name)
	}
}

func (s *faultSite) checkCertificates(check *assert.Assertions) {
	seen := map[string]bool{}
	for _, cert := range s.certs {
		check.False(seen[cert.serial], "serial %s is repeated", cert.serial)
		seen[cert.serial] = true
		if !cert.tenantDeleted {
			stored, _ := s.call(logical.ReadOperation, "tenants/"+cert.tenant+"/certs/"+cert.serial, nil)
			check.Equal(cert.text, stored.Certificate, "a certificate that was returned is stored")
		}
		again, err := s.askToSign(cert.tenant, cert.csr)
		if cert.revoked {
			check.NotEqual(cert.serial, again.Serial, "a revoked certificate is not reused")
		} else if check.NoError(err) {
			check.Equal(cert.text, again.Certificate, "the same request gets the same certificate")
		}
	}
}

func (s *faultSite) crl() *x509.RevocationList {
	list, err := x509.ParseRevocationList(s.must(logical.ReadOperation, "crl", nil).Raw)
	require.NoError(s.t, err)
	require.NoError(s.t, list.CheckSignatureFrom(s.issuer))
	return list
}

func (s *faultSite) checkCRL(check *assert.Assertions) {
	var revoked, listed []string
	for _, cert := range s.certs {
		if cert.revoked {
			revoked = append(revoked, cert.serial)
		}
	}
	list := s.crl()
	for _, entry := range list.RevokedCertificateEntries {
		listed = append(listed, profile.Serial(entry.SerialNumber))
	}
	check.ElementsMatch(revoked, listed, "the CRL holds what was revoked, and no more")
	order := list.Number.Cmp(s.lastCRL.Number)
	check.True(order > 0 || order == 0 && slices.Equal(list.RawTBSRevocationList, s.lastCRL.RawTBSRevocationList),
		"CRL number %s follows %s", list.Number, s.lastCRL.Number)
}

// faultFollower holds what a DNS server would.
type faultFollower struct {
	version string
	entries map[string]feed.Tenant
	resets  int
}

func (s *faultSite) follow(f *faultFollower) {
	if f.entries == nil {
		f.entries = map[string]feed.Tenant{}
	}
	for more := true; more; {
		page := s.must(logical.ReadOperation, "dns/feed/default", map[string]any{"version": f.version})
		if page.Reset == string(feed.UnknownHistory) {
			f.resets++
		}
		for _, entry := range page.Tenants {
			f.entries[entry.Name] = entry
		}
		f.version, more = page.Version, page.More
	}
}

func (s *faultSite) listing() map[string]feed.Tenant {
	var full faultFollower
	s.follow(&full)
	return full.entries
}

func (s *faultSite) checkFeed(check *assert.Assertions) {
	s.follow(&s.follower)
	full := s.listing()
	check.Zero(s.follower.resets, "the feed knows its follower's version")
	check.Equal(full, s.follower.entries, "the feed, as followed, equals a full listing")
	for name, exists := range s.exists {
		entry := full[name]
		if !exists {
			check.Empty(entry.Keys, "the keys of a deleted tenant")
			check.Empty(entry.Zones, "the zones of a deleted tenant")
			check.NotZero(entry.DeletedAt, "the notice of a deleted tenant")
			continue
		}
		check.NotEmpty(entry.Zones, "the zones of %s", name)
		key, err := s.call(logical.ReadOperation, "tenants/"+name+"/keys/default", nil)
		check.NoError(err)
		for _, secret := range append([]string{key.Secret}, s.secrets[name]...) {
			check.Contains(s.encoded(entry.Keys), secret, "a key of %s is in the feed", name)
		}
		for _, secret := range s.deadSecrets {
			check.NotContains(s.encoded(entry.Keys), secret, "a deleted tenant's key is in the feed")
		}
	}
}

func (s *faultSite) checkServers(check *assert.Assertions) {
	page := s.must(logical.ReadOperation, "dns/feed/default", map[string]any{"server": "ns1", "stamp": s.stamp})
	check.False(page.Mark.At.Before(s.mark.At), "a mark that was sent is stored")
	check.Empty(s.must(logical.ReadOperation, "restored", nil).whole, "a stamp that was sent is stored")
}

func (s *faultSite) encoded(keys []feed.Key) string {
	text, err := json.Marshal(keys)
	require.NoError(s.t, err)
	return string(text)
}
