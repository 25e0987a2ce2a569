package zones_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestEachDoorMakesReadsListsAndDeletesZones(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	for door, login := range map[string]*stack.Login{"tenants/tdemo": s.Operator, "self": tenant.Login, "as/tdemo": tenant.Login} {
		path := door + "/zones/" + shop
		write(t, login, path, fields{"description": "The shop", "metadata": "owner=sales"})
		write(t, login, door+"/zones/"+child, nil)
		want := fields{"name": shop, "pools": []any{"default"}, "description": "The shop", "metadata": fields{"owner": "sales"}}
		require.Equal(t, want, write(t, login, path, nil).Data)
		require.Equal(t, want, read(t, login, path).Data)
		names, err := login.List(t.Context(), door+"/zones")
		require.NoError(t, err)
		require.Equal(t, []string{child, shop}, names)
		require.Equal(t, names, read(t, login, door).Strings("further_zones"))
		for range 2 {
			require.NoError(t, login.Delete(t.Context(), path))
		}
		_, err = login.Read(t.Context(), path)
		require.Equal(t, http.StatusNotFound, stack.Status(err))
		require.ErrorContains(t, login.Delete(t.Context(), door+"/zones/"+own), "not a further zone")
	}
}

func TestNoTenantTakesShadowsOrNestsInANameOfAnotherOrOfTheSite(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	rival := stacktest.Onboard(t, s, "rival", fields{"allowed_zones": "example.org"})
	write(t, rival.Login, "self/zones/hidden."+shop, nil)
	write(t, s.Operator, "config", fields{"base_url": "https://bao.example.org/v1/tenant-pki"})

	for entry, cause := range map[string]string{
		stack.Domain: "in the domain", "future." + stack.Domain: "in the domain", "example.net": "holds the site's domain",
		"20.10.in-addr.arpa": "networks", "arpa": "networks", "catalog.invalid": "reserves", "*.example.org": "only letters",
	} {
		refused(t, s.Operator, "tenants/tdemo", fields{"allowed_zones": entry}, cause)
	}
	for zone, cause := range map[string]string{
		own: "not a further zone", stack.Domain: "neither below", "a.rival." + stack.Domain: "neither below",
		"notexample.org":           "neither below",
		"0.129.20.10.in-addr.arpa": "neither below", "A.example.org": "write a.example.org", "a.example.org.": "write a.example.org",
		"hidden." + shop: "not free", "a.hidden." + shop: "not free", "dns.example.org": "not free", "bao.example.org": "not free",
	} {
		refused(t, tenant.Login, "self/zones/"+zone, nil, cause)
	}
	require.NotRegexp(t, "rival|hidden", refused(t, tenant.Login, "self/zones/"+shop, nil, "not free"))
	refused(t, s.Operator, "tenants/tdemo/zones/"+shop, nil, "tenant rival")
	_, err := tenant.Write(t.Context(), "as/rival/zones/a.example.org", nil)
	require.Equal(t, http.StatusForbidden, stack.Status(err))

	refused(t, s.Operator, "pools/edge", fields{"nameservers": "ns.hidden." + shop}, "tenant rival")
	refused(t, s.Operator, "config", fields{"crl_url": "http://crl.hidden." + shop + "/{{issuer_id}}.crl"}, "tenant rival")

	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/rival"))
	write(t, s.Operator, "tenants/tdemo", fields{"max_zones": 1})
	for range 2 {
		write(t, tenant.Login, "self/zones/"+shop, nil)
	}
	refused(t, tenant.Login, "self/zones/"+child, nil, "max_zones is 1")
}

func TestTakingAZonesPoolOrEntryNeedsForce(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	refused(t, tenant.Login, "self/zones/"+shop, fields{"pools": "edge"}, "not in pool")
	write(t, tenant.Login, "self/zones/"+shop, nil)
	write(t, s.Operator, "tenants/tdemo", fields{"pools": "default,edge"})
	require.Equal(t, []string{"default", "edge"}, read(t, tenant.Login, "self/zones/"+shop).Strings("pools"))
	refused(t, tenant.Login, "self/zones/"+shop, fields{"pools": "default"}, "out of pool edge")
	write(t, tenant.Login, "self/zones/"+shop, fields{"pools": "default", "force": true})
	write(t, tenant.Login, "self/zones/"+child, fields{"pools": "edge"})
	require.Equal(t, []string{own, shop, "129.20.10.in-addr.arpa"}, read(t, tenant.Login, "self/keys/default").Strings("zones"))

	write(t, s.Operator, "tenants/tdemo", fields{"allowed_zones": shop})
	refused(t, s.Operator, "tenants/tdemo", fields{"allowed_zones": ""}, "takes zone "+shop)
	require.Equal(t, []string{child}, write(t, s.Operator, "tenants/tdemo",
		fields{"allowed_zones": "", "force": true}).Strings("further_zones"))
	refused(t, s.Operator, "tenants/tdemo", fields{"pools": "default"}, "force=true")
	require.Empty(t, write(t, s.Operator, "tenants/tdemo", fields{"pools": "default", "force": true}).Strings("further_zones"))
}

func TestSigningInAZoneKeepsToTheGrantAndToTheCAsConstraints(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	require.NoError(t, err)
	ask := func(zone, labels string) fields {
		return fields{
			"csr": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})), "zone": zone, "labels": labels,
		}
	}
	for _, zone := range []string{child, "129.20.10.in-addr.arpa"} {
		refused(t, tenant.Login, "sign", ask(zone, "www"), "not one of the tenant's forward zones")
	}
	write(t, tenant.Login, "self/zones/"+child, nil)
	write(t, tenant.Login, "self/zones/"+shop, nil)
	refused(t, tenant.Login, "sign", ask(child, "www"), "allow_subdomains")
	refused(t, tenant.Login, "sign", ask(shop, "www"), "allow_subdomains")
	refused(t, tenant.Login, "sign", ask(shop, "www."+shop), "looks like a full name")
	refused(t, tenant.Login, "sign", ask(shop, "@"), "name constraints")
	require.Equal(t, write(t, tenant.Login, "sign", ask("", "lab")).Text("serial_number"),
		write(t, tenant.Login, "sign", ask(child, "@")).Text("serial_number"))

	write(t, s.Operator, "tenants/tdemo", fields{"allow_subdomains": true})
	require.Equal(t, []string{"www." + child}, write(t, tenant.Login, "sign", ask("LAB."+own+".", "www")).Strings("names"))
}
