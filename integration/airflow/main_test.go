// Package airflow_test runs the DAGs of deploy/airflow in a real Airflow, against the real stack.
package airflow_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

const (
	zone = "tdemo." + stack.Domain

	hostDAG      = "tenantzone_host"
	syncDAG      = "tenantzone_sync"
	openShiftDAG = "tenantzone_openshift"
)

// Good parameters.
var (
	web     = stack.Fields{"name": "web", "addresses": []string{"10.20.129.10"}}
	cluster = stack.Fields{"cluster": "ocp4", "api_addresses": []string{"10.20.129.5"}, "ingress_addresses": []string{"10.20.129.6"}}
)

func with(params stack.Fields, name string, value any) stack.Fields {
	changed := maps.Clone(params)
	changed[name] = value
	return changed
}

// Airflow starts slowly, so the cases share one. They run in turn, because each sets its connections.
func TestDAGs(t *testing.T) {
	a := startAirflow(t)
	a.unpause(t, hostDAG)
	a.unpause(t, openShiftDAG)
	for _, c := range []struct {
		name string
		run  func(*world)
	}{
		{"AHostComesAndGoes", aHostComesAndGoes},
		{"TheScheduleSyncsAndRenews", theScheduleSyncsAndRenews},
		{"AClusterGetsItsNamesAndCertificates", aClusterGetsItsNamesAndCertificates},
		{"AClusterAtRoute53", aClusterAtRoute53},
		{"BadParametersRunNothing", badParametersRunNothing},
		{"BadConnectionsRunNothing", badConnectionsRunNothing},
		{"OnlyAnOutageIsRetried", onlyAnOutageIsRetried},
		{"ASecretThatAServerQuotesIsHidden", aSecretThatAServerQuotesIsHidden},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, a)
			c.run(w)
			w.keptItsSecrets()
		})
	}
}

// world is a site with the tenant tdemo, whose AppRole Airflow has.
type world struct {
	t        *testing.T
	airflow  *airflow
	site     *stack.Site
	dns      *stack.CoreDNS
	tenant   *stack.Tenant
	stateDir string
	secrets  []string
}

func newWorld(t *testing.T, a *airflow) *world {
	w := &world{t: t, airflow: a, site: stacktest.Site(t, stacktest.SharedHost(t)), stateDir: t.TempDir()}
	w.tenant = stacktest.Onboard(t, w.site, "tdemo", stack.Fields{"index": 1})
	w.dns = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	w.secrets = []string{w.tenant.SecretID, w.tenant.Token(), w.tenant.Key.Secret, "PRIVATE KEY"}
	for _, record := range []string{"commands", "variables"} {
		require.NoError(t, os.WriteFile(filepath.Join(a.home, record), nil, 0o600))
	}
	w.connect(nil)
	return w
}

// connection has the tenant's AppRole, and these further extras.
func (w *world) connection(extra stack.Fields) connection {
	all := stack.Fields{"mount": w.site.Mount, "state_dir": w.stateDir}
	maps.Copy(all, extra)
	return connection{host: w.site.Host.Addr, login: w.tenant.RoleID, password: w.tenant.SecretID, extra: all}
}

func (w *world) connect(extra stack.Fields) {
	w.t.Helper()
	w.airflow.connect(w.t, "tenantzone", w.connection(extra))
}

func (w *world) configure(path string, fields stack.Fields) {
	w.t.Helper()
	_, err := w.site.Operator.Write(w.t.Context(), path, fields)
	require.NoError(w.t, err)
}

// run triggers a DAG, and requires that its tasks end in these states.
func (w *world) run(dag string, params stack.Fields, states map[string]string) dagRun {
	w.t.Helper()
	run, err := w.airflow.trigger(w.t, dag, params)
	require.NoError(w.t, err)
	w.ends(run, states)
	return run
}

func (w *world) ends(run dagRun, states map[string]string) {
	w.t.Helper()
	reached := w.airflow.await(w.t, run)
	require.Equal(w.t, states, reached, w.airflow.log(w.t, run))
}

// logs waits, because a worker may write the end of a log after it has reported the task's state.
func (w *world) logs(run dagRun, text string) {
	w.t.Helper()
	stacktest.Eventually(w.t, text, func() error {
		log := w.airflow.log(w.t, run)
		if !strings.Contains(log, text) {
			return fmt.Errorf("the log is:\n%s", log)
		}
		return nil
	})
}

// recorded returns what the recorder has noted in a file during this case.
func (w *world) recorded(name string) string {
	w.t.Helper()
	text, err := os.ReadFile(filepath.Join(w.airflow.home, name))
	require.NoError(w.t, err)
	return string(text)
}

// keptItsSecrets searches Airflow's database, its logs and outputs, and tenantctl's command lines.
func (w *world) keptItsSecrets() {
	files := readTree(w.t, w.airflow.home)
	database := filepath.Join(w.airflow.home, "airflow.db")
	require.True(w.t, strings.Contains(files[database]+files[database+"-wal"], hostDAG), "the search must see into the database")
	for path, text := range files {
		for i, secret := range w.secrets {
			assert.False(w.t, strings.Contains(text, secret), "%s has secret %d", path, i)
		}
	}
	assert.NotRegexp(w.t, `AIRFLOW|BAO_TOKEN|TENANTCTL_TENANT|AWS_PROFILE|HOME`, w.recorded("variables"))
}

// answers takes a label or an address.
func (w *world) answers(name, kind string, values ...string) {
	w.t.Helper()
	full, err := dns.ReverseAddr(name)
	if err != nil {
		full = name + "." + zone + "."
	}
	require.ElementsMatch(w.t, values, tool.Dig(w.t, w.dns.Addr(), full, kind).Values(), "%s %s", name, kind)
}

// serves requires that a folder of the state directory has a key and a trusted chain for just these names, and returns the leaf.
func (w *world) serves(folder string, names ...string) *x509.Certificate {
	w.t.Helper()
	chain, err := os.ReadFile(filepath.Join(w.stateDir, folder, "fullchain.pem"))
	require.NoError(w.t, err)
	key, err := os.ReadFile(filepath.Join(w.stateDir, folder, "key.pem"))
	require.NoError(w.t, err)
	w.secrets = append(w.secrets, strings.Split(string(key), "\n")[2])
	pair, err := tls.X509KeyPair(chain, key)
	require.NoError(w.t, err)
	trust := x509.VerifyOptions{Roots: w.site.CA.Roots(), Intermediates: x509.NewCertPool()}
	trust.Intermediates.AppendCertsFromPEM(chain)
	_, err = pair.Leaf.Verify(trust)
	require.NoError(w.t, err)
	require.ElementsMatch(w.t, names, pair.Leaf.DNSNames)
	return pair.Leaf
}

func (w *world) revoked(leaf *x509.Certificate) bool {
	w.t.Helper()
	answer, err := w.tenant.Read(w.t.Context(), fmt.Sprintf("self/certs/%x", leaf.SerialNumber.Bytes()))
	require.NoError(w.t, err)
	return answer.Text("state") == "revoked"
}
