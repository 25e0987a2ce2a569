package airflow_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// airflow is an API server and a scheduler with local workers, on SQLite.
type airflow struct {
	// home has the database, every log, and what tenantctl was run with.
	home       string
	url, token string
	scheduler  *proc.Process
}

// recorder stands in front of tenantctl. It notes each command line, and the names in its environment.
const recorder = `#!/bin/sh
echo "$*" >>%[1]s/commands
env | cut -d= -f1 >>%[1]s/variables
exec %[2]s "$@"
`

func startAirflow(t *testing.T) *airflow {
	program, err := exec.LookPath("airflow")
	if err != nil {
		stacktest.Missing(t, fmt.Errorf("install Airflow 3.1 (conda-forge: apache-airflow and 'sqlalchemy<2.1'): %w", err))
	}
	port := stacktest.Port(t)
	a := &airflow{home: t.TempDir(), url: "http://" + port.V4().String()}
	a.install(t)
	env := a.environment()
	start := func(log string, args ...string) *proc.Process {
		cmd := exec.Command(program, args...)
		cmd.Dir = a.home
		cmd.Env = env
		process, err := proc.Start(cmd, filepath.Join(a.home, log+".log"))
		require.NoError(t, err)
		t.Cleanup(process.Kill)
		return process
	}

	migration := start("migration", "db", "migrate")
	require.NoError(t, migration.Wait(), migration.Log())
	server := start("server", "api-server", "--host", "127.0.0.1", "--port", strconv.Itoa(int(port.Number())), "--workers", "1")
	// The server for logs would listen on every address.
	a.scheduler = start("scheduler", "scheduler", "--skip-serve-logs")
	parser := start("parser", "dags", "reserialize")
	require.NoError(t, parser.Wait(), parser.Log())

	var login struct {
		Token string `json:"access_token"`
	}
	require.NoError(t, server.WaitFor(t.Context(), "Airflow's API", func(ctx context.Context) error {
		return a.call(ctx, http.MethodGet, "/auth/token", nil, &login)
	}))
	a.token = login.Token
	var imports struct {
		Errors []json.RawMessage `json:"import_errors"`
	}
	a.must(t, http.MethodGet, "/api/v2/importErrors", nil, &imports)
	require.Empty(t, imports.Errors, "%s", imports.Errors)
	return a
}

// install copies the DAGs, so that Python leaves no cache in the checkout.
func (a *airflow) install(t *testing.T) {
	repo, err := stack.Repo()
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(filepath.Join(a.home, "dags"), os.DirFS(filepath.Join(repo, "deploy/airflow/dags"))))
	script := fmt.Sprintf(recorder, stack.ShellQuote(a.home), stack.ShellQuote(stacktest.Built(t, stack.CLIBinary)))
	require.NoError(t, os.Mkdir(filepath.Join(a.home, "bin"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(a.home, "bin/tenantctl"), []byte(script), 0o755))
}

// environment takes none of the user's own settings, and keeps Airflow on loopback.
func (a *airflow) environment() []string {
	fernetKey := base64.URLEncoding.EncodeToString([]byte(rand.Text() + rand.Text())[:32])
	return []string{
		"PATH=" + filepath.Join(a.home, "bin") + ":" + os.Getenv("PATH"),
		"HOME=" + a.home,
		"AIRFLOW_HOME=" + a.home,
		"AIRFLOW__CORE__LOAD_EXAMPLES=False",
		"AIRFLOW__CORE__PARALLELISM=2",
		"AIRFLOW__CORE__FERNET_KEY=" + fernetKey,
		"AIRFLOW__CORE__HOSTNAME_CALLABLE=socket.gethostname", // The default asks the machine's resolver.
		"AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS=True",
		"AIRFLOW__CORE__EXECUTION_API_SERVER_URL=" + a.url + "/execution/",
		"AIRFLOW__API__BASE_URL=" + a.url,
		"AIRFLOW__API_AUTH__JWT_SECRET=" + rand.Text() + rand.Text() + rand.Text(),
		"AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME=0.25",
		"AIRFLOW__METRICS__STATSD_ON=False",
		"AIRFLOW__METRICS__OTEL_ON=False",
		"AIRFLOW__TRACES__OTEL_ON=False",
		"AIRFLOW__USAGE_DATA_COLLECTION__ENABLED=False",
		"SCARF_ANALYTICS=false",
		"AWS_EC2_METADATA_DISABLED=true",
		// A worker may have settings for other work. If one of these reached tenantctl, it would fail.
		"BAO_TOKEN=of-the-worker",
		"TENANTCTL_TENANT=of-the-worker",
		"AWS_PROFILE=of-the-worker",
	}
}

// call makes one request of the REST API. The error for a refusal has its status and its body.
func (a *airflow) call(ctx context.Context, method, path string, body stack.Fields, answer any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	if body == nil {
		encoded = nil
	}
	request, err := http.NewRequestWithContext(ctx, method, a.url+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	case answer == nil:
		return nil
	}
	return json.Unmarshal(text, answer)
}

func (a *airflow) must(t *testing.T, method, path string, body stack.Fields, answer any) {
	t.Helper()
	require.NoError(t, a.call(t.Context(), method, path, body, answer))
}

// connection is one of Airflow's connections.
type connection struct {
	host, login, password string
	extra                 stack.Fields
}

// connect saves a connection in Airflow's database, in place of any with that ID.
func (a *airflow) connect(t *testing.T, id string, c connection) {
	t.Helper()
	body := stack.Fields{"connection_id": id, "conn_type": "generic", "host": c.host, "login": c.login, "password": c.password}
	if c.extra != nil {
		extra, err := json.Marshal(c.extra)
		require.NoError(t, err)
		body["extra"] = string(extra)
	}
	err := a.call(t.Context(), http.MethodDelete, "/api/v2/connections/"+id, nil, nil)
	if err != nil {
		require.ErrorContains(t, err, "404 Not Found")
	}
	a.must(t, http.MethodPost, "/api/v2/connections", body, nil)
}

func (a *airflow) unpause(t *testing.T, dag string) {
	t.Helper()
	a.must(t, http.MethodPatch, "/api/v2/dags/"+dag, stack.Fields{"is_paused": false}, nil)
}

// dagRun is one run of a DAG, as the API has it.
type dagRun struct {
	DAG   string `json:"dag_id"`
	ID    string `json:"dag_run_id"`
	State string `json:"state"`
}

func (r dagRun) path() string { return "/api/v2/dags/" + r.DAG + "/dagRuns/" + url.PathEscape(r.ID) }

func (a *airflow) trigger(t *testing.T, dag string, params stack.Fields) (run dagRun, err error) {
	err = a.call(t.Context(), http.MethodPost, "/api/v2/dags/"+dag+"/dagRuns", stack.Fields{"logical_date": nil, "conf": params}, &run)
	return run, err
}

// poll is slower than other waits, since each request costs Airflow much.
func (a *airflow) poll(t *testing.T, what string, check func(context.Context) error) {
	t.Helper()
	require.NoError(t, a.scheduler.WaitFor(t.Context(), what, func(ctx context.Context) error {
		time.Sleep(200 * time.Millisecond)
		return check(ctx)
	}))
}

// await returns the state of each task, once all have been tried.
func (a *airflow) await(t *testing.T, run dagRun) map[string]string {
	t.Helper()
	states := map[string]string{}
	a.poll(t, run.path(), func(ctx context.Context) error {
		var list struct {
			Tasks []struct {
				ID    string `json:"task_id"`
				State string `json:"state"`
			} `json:"task_instances"`
		}
		err := a.call(ctx, http.MethodGet, run.path()+"/taskInstances", nil, &list)
		for _, task := range list.Tasks {
			states[task.ID] = task.State
			if !slices.Contains([]string{"success", "failed", "skipped", "up_for_retry"}, task.State) {
				return fmt.Errorf("%s is %q", task.ID, task.State)
			}
		}
		return err
	})
	return states
}

// log is what the tasks of a run have logged.
func (a *airflow) log(t *testing.T, run dagRun) string {
	t.Helper()
	var all strings.Builder
	for _, text := range readTree(t, filepath.Join(a.home, "logs", "dag_id="+run.DAG, "run_id="+run.ID)) {
		all.WriteString(text)
	}
	return all.String()
}

// xcom decodes what a task returned.
func xcom[T any](t *testing.T, a *airflow, run dagRun, task string) T {
	t.Helper()
	var entry struct{ Value T }
	a.must(t, http.MethodGet, run.path()+"/taskInstances/"+task+"/xcomEntries/return_value?deserialize=true", nil, &entry)
	return entry.Value
}

// readTree returns the contents of all files below dir, by path. SQLite's journal may go meanwhile.
func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(path)
		if os.IsNotExist(err) {
			return nil
		}
		files[path] = string(text)
		return err
	}))
	return files
}
