package certs

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

type page struct {
	Keys []string        `json:"keys"`
	Info map[string]cert `json:"key_info"`
}

func TestTheInventoryShowsWhatIsReplacedRevokedAndDue(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	none, err := tenant.List(t.Context(), "self/certs")
	require.NoError(t, err)
	require.Empty(t, none)

	old := sign(t, tenant.Login, fields{"labels": "api", "ttl": "10d"})
	renewed := sign(t, tenant.Login, fields{"labels": "api"})
	due := sign(t, tenant.Login, fields{"labels": "www,web", "ttl": "50d"})
	revoked := sign(t, tenant.Login, fields{"labels": "db", "ttl": "5d"})
	write(t, tenant.Login, "self/revoke", fields{"serial_number": revoked.Serial})

	list := [2]string{"list", "true"}
	first := read[page](t, tenant.Login, "self/certs", list, [2]string{"limit", "3"})
	require.Len(t, first.Keys, 3)
	second := read[page](t, s.Operator, "tenants/tdemo/certs", list, [2]string{"after", first.Keys[2]})
	all := read[page](t, tenant.Login, "as/tdemo/certs", list)
	require.Equal(t, slices.Concat(first.Keys, second.Keys), all.Keys)
	require.ElementsMatch(t, []string{old.Serial, renewed.Serial, due.Serial, revoked.Serial}, all.Keys)
	require.Equal(t, cert{
		Serial: old.Serial, Names: old.Names, Expiration: old.Expiration, State: "valid", ReplacedBy: renewed.Serial,
	}, all.Info[old.Serial])
	require.Equal(t, "revoked", all.Info[revoked.Serial].State)

	for _, form := range []string{":", "-", ""} {
		require.Equal(t, due.PEM, read[cert](t, tenant.Login, "self/certs/"+strings.ToUpper(strings.ReplaceAll(due.Serial, ":", form))).PEM)
	}
	for within, want := range map[string][]string{"30d": {}, "60d": {due.Serial}, "": {due.Serial}, "400d": {due.Serial, renewed.Serial}} {
		require.Equal(t, want, read[page](t, tenant.Login, "self/expiring", [2]string{"within", within}).Keys, within)
	}
	for _, query := range [][2]string{{"within", "soon"}, {"within", "-1d"}, {"after", "xyz"}, {"limit", "-1"}} {
		_, err := tenant.Read(t.Context(), "self/expiring", query)
		require.Equal(t, http.StatusBadRequest, stack.Status(err), "%v: %v", query, err)
		require.ErrorContains(t, err, query[0])
	}
}

func TestAWorkloadHasATenthOfMaxCertsAndTheTenantTheRest(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	workload, err := s.NewLogin(t.Context(), "vm", s.TenantPolicy, nil)
	require.NoError(t, err)
	write(t, s.Operator, "tenants/tdemo", fields{"max_certs": 2})
	write(t, s.Operator, "tenants/tdemo/roles/vm", fields{"entity_ids": workload.EntityID, "names": "vm"})
	_, csr := newKey(t)
	sign(t, workload, fields{"labels": "vm"})
	_, err = workload.Write(t.Context(), "sign", fields{"labels": "vm", "csr": csr})
	require.ErrorContains(t, err, "a tenth of max_certs")
	sign(t, tenant.Login, fields{"labels": "api"})
	_, err = tenant.Write(t.Context(), "sign", fields{"labels": "www", "csr": csr})
	require.ErrorContains(t, err, "max_certs is 2")
	require.Equal(t, http.StatusBadRequest, stack.Status(err))
}

func TestAScraperReadsTheMetricsAndNothingElse(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	stacktest.Onboard(t, s, "idle", fields{"max_certs": 0})
	sign(t, tenant.Login, fields{"labels": "api", "ttl": "1d"})
	last := sign(t, tenant.Login, fields{"labels": "api"})
	soonest := sign(t, tenant.Login, fields{"labels": "www", "ttl": "3d"})
	revoked := sign(t, tenant.Login, fields{"labels": "db", "ttl": "2d"})
	issuer := write(t, tenant.Login, "self/revoke", fields{"serial_number": revoked.Serial}).Text("issuer_id")

	policy, err := s.Host.LoadPolicy(t.Context(), s.Mount, "metrics")
	require.NoError(t, err)
	scraper, err := s.NewLogin(t.Context(), "scraper", policy, nil)
	require.NoError(t, err)
	text, err := scraper.File(t.Context(), "metrics")
	require.NoError(t, err)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	require.NoError(t, err)
	got := map[string]int64{}
	for name, family := range families {
		for _, series := range family.GetMetric() {
			key := strings.TrimPrefix(name, "tenant_pki_")
			for _, label := range series.GetLabel() {
				key += " " + label.GetValue()
			}
			got[key] = int64(series.GetGauge().GetValue())
		}
	}
	require.Equal(t, map[string]int64{
		"tenants": 2, "restored": 0, "certificates_limit tdemo": 10_000,
		"certificates tdemo valid": 3, "certificates tdemo revoked": 1, "certificates tdemo expired": 0,
		"certificates idle valid": 0, "certificates idle revoked": 0, "certificates idle expired": 0,
		"certificate_soonest_expiry_timestamp_seconds tdemo":  soonest.Expiration,
		"issuer_expiry_timestamp_seconds " + issuer + " true": s.Issuer.NotAfter.Unix(),
		"issuer_last_leaf_expiry_timestamp_seconds " + issuer: last.Expiration,
		"issuer_info " + issuer + " server":                   1,
		"crl_entries " + issuer:                               1,
	}, got)

	_, err = scraper.Read(t.Context(), "tenants/tdemo")
	require.Equal(t, http.StatusForbidden, stack.Status(err))
	_, err = tenant.File(t.Context(), "metrics")
	require.Equal(t, http.StatusForbidden, stack.Status(err))
}
