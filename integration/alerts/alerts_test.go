// Package alerts runs deploy/alerts and the queries of deploy/grafana through Prometheus's own programs.
package alerts

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/etcd"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// install copies deploy/alerts to a new folder, with a token beside it.
func install(t *testing.T, token string) string {
	t.Helper()
	repo, err := stack.Repo()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(repo, "deploy", "alerts"))))
	require.NoError(t, stack.WriteFile(filepath.Join(dir, "tenant-pki.token"), token+"\n"))
	return dir
}

func readFile(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(text)
}

func TestPromtoolTakesTheExampleAndEveryAlertPassesATest(t *testing.T) {
	t.Parallel()
	dir := install(t, "unused")
	for _, args := range []string{"check config prometheus.yml", "test rules rules_test.yml"} {
		cmd := exec.CommandContext(t.Context(), stacktest.Tool(t, "promtool", "prometheus"), strings.Fields(args)...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readFile(t, dir, "rules.yml"), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		require.Contains(t, readFile(t, dir, "rules_test.yml"), "alertname: "+alert[1]+"\n")
		require.Contains(t, readFile(t, dir, "README.md"), "`"+alert[1]+"`")
	}
}

func TestPrometheusScrapesEveryMetricOfTheRulesAndSeesACertificateThatEndsSoon(t *testing.T) {
	t.Parallel()
	s := stacktest.Site(t, stacktest.SharedHost(t))
	csr := tool.OpenSSL(
		t, t.TempDir(), strings.Fields("req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -subj /")...,
	)
	for name, ttl := range map[string]string{"late": "24h", "fine": "720h"} {
		_, err := stacktest.Onboard(t, s, name, nil).Write(t.Context(), "sign", stack.Fields{"csr": csr, "labels": "api", "ttl": ttl})
		require.NoError(t, err)
	}
	_, err := s.Operator.Write(t.Context(), "pools/default", stack.Fields{"dnssec": true})
	require.NoError(t, err)
	cluster, err := etcd.Start(t.Context(), t.TempDir(), 1, nil)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	dns := stacktest.CoreDNS(t, s, stack.CoreDNSConfig{Plugin: []string{"etcd " + cluster.Members[0].URL()}})
	server, address := scrape(t, s, dns)

	rules := readFile(t, install(t, "unused"), "rules.yml")
	queries := regexp.MustCompile(`(tenant_pki|coredns)_\w+(\{.*?\})?`).FindAllString(rules, -1)
	require.NotEmpty(t, queries)
	for _, query := range append(queries, `ALERTS{alertname="TenantzoneCertificateExpiring",tenant="late"}`, `count(ALERTS) == 1`) {
		require.NoError(t, server.WaitFor(t.Context(), query, func(ctx context.Context) error { return hasSeries(ctx, address, query) }))
	}
}

// scrape starts Prometheus with the example's configuration, and returns it with its address.
func scrape(t *testing.T, s *stack.Site, dns *stack.CoreDNS) (*proc.Process, string) {
	t.Helper()
	prometheus := stacktest.Tool(t, "prometheus", "prometheus")
	policy, err := s.Host.LoadPolicy(t.Context(), s.Mount, "metrics")
	require.NoError(t, err)
	login, err := s.NewLogin(t.Context(), "prometheus", policy, nil)
	require.NoError(t, err)

	dir := install(t, login.Token())
	config := strings.NewReplacer(
		"scrape_interval: 1m", "scrape_interval: 2s\n  evaluation_interval: 500ms",
		"scheme: https", "scheme: http",
		"/v1/"+stack.PluginName, "/v1/"+s.Mount,
		"bao.mobile.example.net:8200", strings.TrimPrefix(s.Host.Addr, "http://"),
		"ns1.mobile.example.net:9153", dns.MetricsAddr().String(),
	).Replace(readFile(t, dir, "prometheus.yml"))
	require.Equal(t, strings.Count(config, "targets:"),
		len(regexp.MustCompile(`targets: \["127\.0\.0\.1:\d+"\]`).FindAllString(config, -1)), "a target is not on loopback")
	require.NoError(t, stack.WriteFile(filepath.Join(dir, "prometheus.yml"), config))

	address := stacktest.Port(t).V4().String()
	cmd := exec.Command(prometheus, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	cmd.Dir = dir
	server, err := proc.Start(cmd, filepath.Join(dir, "log"))
	require.NoError(t, err)
	t.Cleanup(server.Kill)
	return server, address
}

// hasSeries fails unless a query has a value that could be drawn.
func hasSeries(ctx context.Context, address, query string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/api/v1/query?query="+url.QueryEscape(query), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Value [2]json.RawMessage } // the time, and the number as a string
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return err
	}
	for _, series := range answer.Data.Result {
		if string(series.Value[1]) != `"NaN"` {
			return nil
		}
	}
	return fmt.Errorf("%s, with no number: %s", response.Status, answer.Error)
}
