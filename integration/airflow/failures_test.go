package airflow_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

var applyFails = map[string]string{"apply": "failed"}

func badParametersRunNothing(w *world) {
	refused := func(dag string, params stack.Fields) {
		w.t.Helper()
		_, err := w.airflow.trigger(w.t, dag, params)
		require.ErrorContains(w.t, err, "400 Bad Request", "%v", params)
		require.ErrorContains(w.t, err, "Invalid input for param", "%v", params)
	}
	touch := "touch " + filepath.Join(w.stateDir, "touched")
	for _, text := range []string{
		"", "web; " + touch, "$(" + touch + ")", "--exec=" + touch, "-n", "{{ conn.tenantzone.password }}",
		"..", "../outside", w.stateDir, "web\n", "10.20.129.10\n", "web,db", "*", "wéb", "fe80::1%x", strings.Repeat("a", 64),
	} {
		refused(hostDAG, with(web, "name", text))
		refused(hostDAG, with(web, "state", text))
		refused(hostDAG, with(web, "addresses", []string{text}))
		refused(hostDAG, with(web, "sans", []string{text}))
		refused(openShiftDAG, with(cluster, "cluster", text))
		for _, list := range []string{"api_addresses", "api_int_addresses", "ingress_addresses"} {
			refused(openShiftDAG, with(cluster, list, []string{text}))
		}
	}
	refused(hostDAG, nil)
	refused(hostDAG, with(web, "addresses", "10.20.129.10"))
	refused(openShiftDAG, with(cluster, "ingress_addresses", []string{}))

	// Airflow accepts parameters that a DAG does not declare.
	undeclared := with(with(web, "conn_id", "{{ conn.tenantzone.password }}"), "exec", touch)
	w.logs(w.run(hostDAG, undeclared, applyFails), "unknown parameters ['conn_id', 'exec']")
	w.logs(w.run(hostDAG, stack.Fields{"name": "web"}, applyFails), "addresses is empty: give at least one")

	require.Empty(w.t, w.recorded("commands"))
	files, err := os.ReadDir(w.stateDir)
	require.NoError(w.t, err)
	require.Empty(w.t, files)
}

func badConnectionsRunNothing(w *world) {
	for message, extra := range map[string]stack.Fields{
		"state_dir is no directory on this worker": {"state_dir": filepath.Join(w.stateDir, "unmounted")},
		"inventory needs an owner":                 {"inventory": filepath.Join(w.stateDir, "hosts.ini")},
		"'secret_id' is not known":                 {"secret_id": w.tenant.SecretID},
	} {
		w.connect(extra)
		w.logs(w.run(hostDAG, web, applyFails), "connection tenantzone: "+message)
	}
	require.Empty(w.t, w.recorded("commands"))
}

func onlyAnOutageIsRetried(w *world) {
	wrong := w.connection(nil)
	wrong.password = "a-secret-id-that-has-ended"
	w.secrets = append(w.secrets, wrong.password)
	w.airflow.connect(w.t, "tenantzone", wrong)
	w.logs(w.run(hostDAG, web, applyFails), "tenantctl host up ended with code 3")

	w.connect(stack.Fields{"timeout": "0s"})
	w.dns.Process.Stop()
	run := w.run(hostDAG, web, map[string]string{"apply": "up_for_retry"})
	w.logs(run, "tenantctl host up ended with code 4")

	// Clearing the task spares the wait for the next try.
	w.connect(nil)
	require.NoError(w.t, w.dns.Start(w.t.Context()))
	w.airflow.must(w.t, http.MethodPost, run.path()+"/clear", stack.Fields{"dry_run": false}, nil)
	w.ends(run, map[string]string{"apply": "success"})
	w.answers("web", "A", "10.20.129.10")
	w.serves("hosts/web."+zone, "web."+zone)
}

// Airflow masks a connection's password by itself, but not once the space around it is gone.
func aSecretThatAServerQuotesIsHidden(w *world) {
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		response.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(response, `{"errors": ["the proxy does not know %s."]}`, request.Header.Get("X-Vault-Token"))
	}))
	defer server.Close()
	w.airflow.connect(w.t, "tenantzone", connection{host: server.URL, password: w.tenant.Token() + "\n", extra: w.connection(nil).extra})
	w.logs(w.run(hostDAG, web, applyFails), "the proxy does not know ***.")
}
