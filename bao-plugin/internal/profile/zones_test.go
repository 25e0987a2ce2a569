package profile

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

func under(name, zone string) bool { return strings.HasSuffix("."+name, "."+zone) }

// A name is signed exactly if it is in a zone that the tenant holds, and a label from a granted name could ask for it.
func TestNoZoneThatATenantMakesWidensItsGrant(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		require.NoError(t, seed.Value.Set("1"))
	}
	config, plain := catest.Site(t)
	csr, issuer := catest.CSR(t), catest.Issuer(t)
	var zones []string
	for _, base := range []string{"tdemo.example.net", "other.example.net", "example.org", "example.com"} {
		zones = append(zones, base, "a."+base, "b."+base, "a.a."+base)
	}
	outcomes := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		tenant := plain
		tenant.OptIns = site.OptIns{
			AllowSubdomains: rapid.Bool().Draw(t, "deep"), AllowWildcards: rapid.Bool().Draw(t, "wild"),
			AllowApex: rapid.Bool().Draw(t, "apex"),
		}
		grants := rapid.SliceOfN(rapid.SampledFrom(zones[8:12]), 0, 3).Draw(t, "allowed_zones")
		for _, entry := range grants {
			tenant.AllowedZones = append(tenant.AllowedZones, hostname.Must(entry))
		}
		owned := []string{"tdemo.example.net"}
		grants = append(grants, owned[0])
		for _, zone := range rapid.SliceOfN(rapid.SampledFrom(zones), 4, 12).Draw(t, "zones") {
			may := zone != owned[0] && slices.ContainsFunc(grants, func(grant string) bool { return under(zone, grant) })
			require.Equal(t, may, tenant.PutZone(site.Zone{Name: hostname.Must(zone)}) == nil, zone)
			if may {
				owned = append(owned, zone)
			}
		}
		for _, zone := range zones {
			for _, label := range []string{"@", "www", "*"} {
				name := strings.TrimPrefix(label+"."+zone, "@.")
				_, above, _ := strings.Cut(name, ".")
				allowed := slices.ContainsFunc(owned, func(z string) bool { return under(name, z) }) &&
					(label != "*" || tenant.AllowWildcards) &&
					slices.ContainsFunc(grants, func(grant string) bool {
						return above == grant || name == grant && tenant.AllowApex || under(above, grant) && tenant.AllowSubdomains
					}) && name != "*.tdemo.example.net" // The CA excludes a name that this matches.
				outcomes[allowed]++
				request, err := Validate(Input{CSR: csr, CommonName: name}, config, tenant, issuer)
				require.Equal(t, allowed, err == nil, "%s: %v", name, err)
				if allowed {
					require.NoError(t, request.lastCheckName(name))
				}
				_, err = Validate(Input{CSR: csr, Labels: []string{label}, Zone: hostname.Must(zone)}, config, tenant, issuer)
				require.Equal(t, allowed && slices.Contains(owned, zone), err == nil, "%s in %s: %v", label, zone, err)
			}
		}
	})
	require.Len(t, outcomes, 2, "the generator must reach both outcomes")
}

func TestAWrongEntryInATenantsRecordGetsNoNameOfTheSiteOrAnotherTenant(t *testing.T) {
	config, tenant := catest.Site(t)
	tenant.OptIns = allOptIns
	for name, entry := range map[string]string{
		"bao.example.net": "example.net", "example.net": "net", "*.net": "net", "api.other.example.net": "other.example.net",
	} {
		tenant.AllowedZones, tenant.FurtherZones = []hostname.Name{hostname.Must(entry)}, []site.Zone{{Name: hostname.Must(entry)}}
		request, err := Validate(Input{CSR: catest.CSR(t), CommonName: name}, config, tenant, catest.Issuer(t))
		require.NoError(t, err)
		_, err = request.Issue(catest.Now)
		require.ErrorContains(t, err, "failed the last check", name)
	}
}
