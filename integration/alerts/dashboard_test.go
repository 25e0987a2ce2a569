package alerts

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title, Type string
		Datasource  struct{ UID string }
		Targets     []struct{ Expr, LegendFormat string }
	}
}

var (
	labelValues = regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`)
	legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)
)

func TestEveryQueryOfTheDashboardHasDataFromASiteThatUsesEverything(t *testing.T) {
	t.Parallel()
	repo, err := stack.Repo()
	require.NoError(t, err)
	var board dashboard
	require.NoError(t, json.Unmarshal([]byte(readFile(t, filepath.Join(repo, "deploy", "grafana"), "tenantzone.json")), &board))
	require.NotEmpty(t, board.Panels)

	s, dns, makeTraffic := busySite(t)
	server, address := scrape(t, s, dns)
	// A rate needs a counter that grows between two scrapes.
	requireData := func(title, query string) {
		t.Helper()
		require.NoError(t, server.WaitFor(t.Context(), title+": "+query, func(ctx context.Context) error {
			err := hasSeries(ctx, address, query)
			if err != nil {
				makeTraffic()
			}
			return err
		}))
	}

	chosen := map[string]string{"server": dns.MetricsAddr().String(), "engine": "tenant-pki"}
	variables := []string{"$__rate_interval", "5m"}
	for _, variable := range board.Templating.List {
		if variable.Type == "datasource" {
			continue
		}
		source := labelValues.FindStringSubmatch(variable.Query)
		require.NotNil(t, source, variable.Query)
		requireData(variable.Name, fmt.Sprintf("%s{%s=%q}", source[1], source[2], chosen[variable.Name]))
		variables = append(variables, "$"+variable.Name, chosen[variable.Name])
	}

	for _, panel := range board.Panels {
		if panel.Type == "row" {
			continue
		}
		assert.Equal(t, "${datasource}", panel.Datasource.UID, panel.Title)
		require.NotEmpty(t, panel.Targets, panel.Title)
		for _, target := range panel.Targets {
			query := strings.NewReplacer(variables...).Replace(target.Expr)
			requireData(panel.Title, query)
			for _, label := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
				// This drops the series that lack the label.
				requireData("the legend of "+panel.Title, fmt.Sprintf(`(%s) unless on (%s) vector(0)`, query, label[1]))
			}
		}
	}
}

// busySite has DNSSEC, etcd, a peer that never answers, a certificate, the HTTP API and a rate limit.
func busySite(t *testing.T) (s *stack.Site, dns *stack.CoreDNS, makeTraffic func()) {
	t.Helper()
	s = stacktest.Site(t, stacktest.SharedHost(t))
	tenant := stacktest.Onboard(t, s, "tdemo", stack.Fields{"max_certs": 10})
	csr := tool.OpenSSL(
		t, t.TempDir(), strings.Fields("req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -subj /")...,
	)
	_, err := tenant.Write(t.Context(), "sign", stack.Fields{"csr": csr, "labels": "api"})
	require.NoError(t, err)
	_, err = s.Operator.Write(t.Context(), "pools/default", stack.Fields{"dnssec": true})
	require.NoError(t, err)
	_, err = s.Operator.Write(t.Context(), "tenants/tdemo/peers/ns2", stack.Fields{"address": stacktest.Port(t).V4().String()})
	require.NoError(t, err)
	dns = stacktest.CoreDNS(t, s, stack.CoreDNSConfig{HTTP: stacktest.Port(t), Plugin: []string{stacktest.EtcdLine(t), "rate_limit 1000"}})

	updates := 0
	return s, dns, func() {
		updates++
		update := []string{"zone " + tenant.Zone, fmt.Sprintf("update add n%d.%s 60 TXT text", updates, tenant.Zone)}
		tool.NSUpdate{Server: dns.Addr(), Key: tenant.Key}.Apply(t, update...)
		require.Contains(t, tool.NSUpdate{Server: dns.Addr()}.Send(t, update...), "REFUSED")
		tool.Dig(t, dns.Addr(), tenant.Zone, "SOA")
		response, err := http.Get(dns.HTTPURL() + "/api/v1/servers/localhost/zones")
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
	}
}
