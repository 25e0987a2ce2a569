package ctl_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// command returns tenantctl as a script would start it, with more variables if given.
func (w *world) command(variables []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), stacktest.Built(w.t, stack.CLIBinary), args...)
	cmd.Env = slices.Concat(w.environment(w.t.TempDir()), variables)
	return cmd
}

// lines returns a file of so many lines, each made from its number.
func lines(t *testing.T, name, head string, count int, line func(i int) string) string {
	t.Helper()
	var text strings.Builder
	text.WriteString(head)
	for i := range count {
		text.WriteString(line(i) + "\n")
	}
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}

func numberedAddress(i int) string { return fmt.Sprintf("10.%d.%d.%d", 64+i>>16, i>>8&255, i&255) }

// The long form logs the time that the manual gives.
func TestSoakARepeatedApplyMakesOneRequestForEachTenant(t *testing.T) {
	t.Parallel()
	tenants := 30
	if stacktest.Soak() {
		tenants = 10_000
	}
	w := newWorld(t)
	var requests atomic.Int64
	proxy := inFrontOf(t, w.site.Host, func(http.ResponseWriter, *http.Request, http.Handler) bool {
		requests.Add(1)
		return false
	})
	file := lines(t, "site.yaml", "tenants:\n", tenants, func(i int) string {
		return fmt.Sprintf("- {name: t%d, networks: [10.%d.%d.0/24]}", i, 64+i>>8, i&255)
	})
	onboarder := asOnboarder(t, w.site)
	variables := append(slices.Clip(onboarder), "BAO_ADDR="+proxy)
	out, err := w.command(variables, "apply", file).CombinedOutput()
	require.NoError(t, err, string(out))

	requests.Store(0)
	out, err = w.command(variables, "apply", file).CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Contains(t, string(out), "no change")
	// The others are for the pools, the config, the pages of the list of tenants, and the two tenants that the file lacks.
	assert.LessOrEqual(t, requests.Load(), int64(tenants+15+tenants/100))

	direct := w.command(onboarder, "apply", file)
	began := time.Now()
	require.NoError(t, direct.Run())
	t.Logf("%d tenants, with no proxy: %s", tenants, time.Since(began))
}

func TestTheListOfTenantsHasDetailsInPages(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var groups []string
	for i := range 1000 {
		groups = append(groups, fmt.Sprintf("00000000-0000-0000-0000-%012d", i))
	}
	for _, name := range []string{"a", "b"} {
		_, err := w.site.Operator.Write(t.Context(), "tenants/"+name, stack.Fields{"group_ids": strings.Join(groups, ",")})
		require.NoError(t, err)
	}
	page := func(after string) (keys []string, entityNames map[string]map[string]string) {
		answer, err := w.site.Operator.Read(t.Context(), "tenants", [2]string{"list", "true"}, [2]string{"details", "true"},
			[2]string{"after", after})
		require.NoError(t, err)
		listed, err := stack.Decode[struct {
			Info map[string]struct {
				EntityNames map[string]string `json:"entity_names"`
			} `json:"key_info"`
		}](answer)
		require.NoError(t, err)
		entityNames = map[string]map[string]string{}
		for name, info := range listed.Info {
			entityNames[name] = info.EntityNames
		}
		return answer.Strings("keys"), entityNames
	}
	keys, _ := page("")
	assert.Equal(t, []string{"a", "b"}, keys)
	keys, entityNames := page("b")
	assert.Equal(t, []string{"tdemo", "tother"}, keys)
	entity, err := w.site.Host.Root.API.Logical().ReadWithContext(t.Context(), "identity/entity/id/"+w.demo.EntityID)
	require.NoError(t, err)
	assert.Equal(t, entity.Data["name"], entityNames["tdemo"][w.demo.EntityID])
}

func TestSIGTERMEndsACommandThatWaitsForItsInput(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, args := range [][]string{{"dns", "import", "-"}, {"sync", "inventory", "-", "--owner", "o"}, {"apply", "-"}} {
		cmd := w.command(nil, args...)
		input, err := cmd.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		// This is more than a pipe holds, so the command is reading by the time that it is written.
		_, err = input.Write([]byte(strings.Repeat("\n", 2<<20)))
		require.NoError(t, err)
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		require.Error(t, cmd.Wait())
		assert.Equal(t, 1, cmd.ProcessState.ExitCode(), args)
	}
}

func TestSyncStopsSendingNewNamesOnceTheTenantIsFull(t *testing.T) {
	t.Parallel()
	const hosts = 2000
	w := newWorld(t)
	_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", stack.Fields{"max_records": 20})
	require.NoError(t, err)
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	file := lines(t, "hosts", "", hosts, func(i int) string { return fmt.Sprintf("h%d ansible_host=%s", i, numberedAddress(i)) })
	cmd := w.command(nil, "sync", "inventory", file)
	out, _ := cmd.CombinedOutput()
	assert.Equal(t, 3, cmd.ProcessState.ExitCode())
	assert.Equal(t, 20, strings.Count(string(out), "add h"))
	assert.Equal(t, hosts-10, strings.Count(string(out), "max_records"))
	updates, err := w.server.Metric(t.Context(), "coredns_tenantzone_updates_total", nil)
	require.NoError(t, err)
	assert.Less(t, updates, 100.0)
	assert.Positive(t, updates)
}
