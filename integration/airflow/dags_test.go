package airflow_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// result is what the tests read of tenantctl's JSON.
type result struct {
	Changed     bool
	Certificate struct {
		Directory string
		RenewAt   time.Time `json:"renew_at"`
	}
}

// host runs the DAG for one name, which must succeed.
func (w *world) host(params stack.Fields) result {
	w.t.Helper()
	run := w.run(hostDAG, params, map[string]string{"apply": "success"})
	return xcom[result](w.t, w.airflow, run, "apply")
}

func aHostComesAndGoes(w *world) {
	const folder = "hosts/web." + zone
	full := stack.Fields{"name": "web", "addresses": []string{"10.20.129.10", "2001:db8::10"}, "sans": []string{"www", "shop"}}
	added := w.host(full)
	require.True(w.t, added.Changed)
	require.Equal(w.t, filepath.Join(w.stateDir, folder), added.Certificate.Directory)
	w.answers("web", "A", "10.20.129.10")
	w.answers("web", "AAAA", "2001:db8::10")
	w.answers("10.20.129.10", "PTR", "web."+zone+".")
	leaf := w.serves(folder, "web."+zone, "www."+zone, "shop."+zone)

	// Another spelling of the name, and a token that was pasted with its newline.
	byToken := w.connection(nil)
	byToken.login = ""
	byToken.password = w.tenant.Token() + "\n"
	w.airflow.connect(w.t, "tenantzone", byToken)
	require.False(w.t, w.host(with(full, "name", "WEB."+zone+".")).Changed)

	removal := stack.Fields{"name": "web", "state": "absent"}
	require.True(w.t, w.host(removal).Changed)
	w.answers("web", "A")
	w.answers("10.20.129.10", "PTR")
	require.True(w.t, w.revoked(leaf))
	require.False(w.t, w.host(removal).Changed)
}

func theScheduleSyncsAndRenews(w *world) {
	// A certificate of another DAG, which is soon due.
	w.configure("config", stack.Fields{"cert_ttl": "20s"})
	due := w.host(stack.Fields{"name": "brief", "addresses": []string{"10.20.129.9"}}).Certificate.RenewAt
	w.configure("config", stack.Fields{"cert_ttl": "24h"})

	inventory := filepath.Join(w.t.TempDir(), "hosts {{ 7*7 }} $HOME.ini")
	require.NoError(w.t, stack.WriteFile(inventory, "db ansible_host=10.20.129.1\nmail ansible_host=10.20.129.2\n"))
	w.connect(stack.Fields{"inventory": inventory, "owner": "lab"})
	w.airflow.unpause(w.t, syncDAG)
	var scheduled struct {
		Runs []dagRun `json:"dag_runs"`
	}
	w.airflow.poll(w.t, "a scheduled run", func(ctx context.Context) error {
		err := w.airflow.call(ctx, http.MethodGet, "/api/v2/dags/"+syncDAG+"/dagRuns?run_type=scheduled", nil, &scheduled)
		if err == nil && len(scheduled.Runs) == 0 {
			return errors.New("there is none")
		}
		return err
	})
	bothSucceed := map[string]string{"sync_inventory": "success", "renew": "success"}
	w.ends(scheduled.Runs[0], bothSucceed)
	w.answers("db", "A", "10.20.129.1")
	w.answers("mail", "TXT", `"tenantctl-sync=1" "owner=lab" "addr=10.20.129.2" "ptr=10.20.129.2"`)
	db := w.serves("inventory/db", "db."+zone)
	mail := w.serves("inventory/mail", "mail."+zone)

	require.NoError(w.t, stack.WriteFile(inventory, "db ansible_host=10.20.129.1\n"))
	w.run(syncDAG, nil, bothSucceed)
	w.answers("mail", "A")
	require.True(w.t, w.revoked(mail))
	require.Equal(w.t, db.SerialNumber, w.serves("inventory/db", "db."+zone).SerialNumber)

	// A lost inventory fails its own task, deletes nothing, and stops no renewal.
	require.NoError(w.t, os.Remove(inventory))
	require.NoError(w.t, os.Remove(filepath.Join(w.stateDir, "inventory/db/fullchain.pem")))
	stacktest.Eventually(w.t, "the time to renew", func() error {
		if time.Now().Before(due) {
			return fmt.Errorf("it is at %s", due)
		}
		return nil
	})
	w.run(syncDAG, nil, map[string]string{"sync_inventory": "failed", "renew": "success"})
	w.answers("db", "A", "10.20.129.1")
	w.serves("inventory/db", "db."+zone)
	require.Greater(w.t, time.Until(w.serves("hosts/brief."+zone, "brief."+zone).NotAfter), time.Hour)

	w.connect(nil)
	w.run(syncDAG, nil, map[string]string{"sync_inventory": "skipped", "renew": "success"})
}

func aClusterGetsItsNamesAndCertificates(w *world) {
	refused := w.run(openShiftDAG, cluster, map[string]string{"prepare": "failed"})
	w.logs(refused, "allow_subdomains")

	w.configure("tenants/tdemo", stack.Fields{"allow_subdomains": true, "allow_wildcards": true})

	// The guide's role is enough.
	login, err := w.site.NewLogin(w.t.Context(), "airflow", w.site.TenantPolicy, nil)
	require.NoError(w.t, err)
	const names = "*.ocp4,*.apps.ocp4,*.129.20.10.in-addr.arpa."
	require.Contains(w.t, stacktest.Recipes(w.t, "guides/airflow.md", "## An OpenShift cluster", "sh")[0], "names='"+names+"'")
	w.configure("tenants/tdemo/roles/ocp4", stack.Fields{"entity_ids": login.EntityID, "names": names})
	w.secrets = append(w.secrets, login.SecretID)
	byRole := w.connection(nil)
	byRole.login = login.RoleID
	byRole.password = login.SecretID
	w.airflow.connect(w.t, "tenantzone", byRole)
	succeeds := map[string]string{"prepare": "success"}
	w.run(openShiftDAG, cluster, succeeds)
	w.answers("api.ocp4", "A", "10.20.129.5")
	w.answers("api-int.ocp4", "A", "10.20.129.5")
	w.answers("console-openshift-console.apps.ocp4", "A", "10.20.129.6")
	w.answers("10.20.129.5", "PTR", "api.ocp4."+zone+".", "api-int.ocp4."+zone+".")
	w.answers("10.20.129.6", "PTR")
	w.serves("openshift/ocp4/api", "api.ocp4."+zone)
	w.serves("openshift/ocp4/apps", "*.apps.ocp4."+zone)

	// A repeat changes only what differs.
	repeat := w.run(openShiftDAG, with(cluster, "api_int_addresses", []string{"10.20.129.7"}), succeeds)
	changed := map[string]bool{}
	for step, done := range xcom[map[string]result](w.t, w.airflow, repeat, "prepare") {
		changed[step] = done.Changed
	}
	require.Equal(w.t, map[string]bool{"api": false, "api_int": true, "apps": false, "apps_certificate": false}, changed)
	w.answers("api-int.ocp4", "A", "10.20.129.7")
	w.answers("10.20.129.5", "PTR", "api.ocp4."+zone+".")
}
