package backup_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// nowhere is an address of OpenBao's at which nothing listens.
func nowhere(t *testing.T) string { return "http://" + stacktest.Port(t).V4().String() }

func (w *world) start() {
	w.t.Helper()
	require.NoError(w.t, w.server.Start(w.t.Context()))
}

// requireHeldBack does not wait: there must be no moment at which the server answers.
func (w *world) requireHeldBack(reason string) {
	w.t.Helper()
	t, address := w.t, w.server.Addr()
	for _, args := range [][]string{{"www." + zone}, {"+tcp", zone, "SOA"}, {"-x", "10.20.129.1"}} {
		reply := tool.Dig(t, address, args...)
		require.Equal(t, "SERVFAIL", reply.Status, args)
		require.Contains(t, reply.Text, "the server holds back")
	}
	require.Equal(t, "SERVFAIL", tool.Transfer(t, address, w.key, zone).Status)
	require.Equal(t, "update failed: SERVFAIL", tool.NSUpdate{Server: address, Key: w.key}.Send(t, "zone "+zone, "add "+www))
	require.Equal(t, "REFUSED", tool.Dig(t, address, "example.org").Status)

	held, err := w.server.Metric(t.Context(), "coredns_tenantzone_held_back", stack.Labels{"pool": "default", "reason": reason})
	require.NoError(t, err)
	require.EqualValues(t, 1, held)
	require.Contains(t, w.server.Process.OwnLog(), "`coredns tenantzone start-empty`")
	require.Contains(t, w.run(1, "backup", filepath.Join(t.TempDir(), "empty")), "held back")
}

func (w *world) requireServing(addresses ...string) {
	w.t.Helper()
	reply := tool.Dig(w.t, w.server.Addr(), "www."+zone)
	require.Contains(w.t, reply.Flags, "aa")
	require.Equal(w.t, addresses, reply.Values())
}

// copyData stops the server to copy its data_dir, and starts it again.
func (w *world) copyData() (dir string) {
	w.t.Helper()
	w.server.Process.Stop()
	dir = filepath.Join(w.t.TempDir(), "copy")
	require.NoError(w.t, os.CopyFS(dir, os.DirFS(w.server.DataDir)))
	w.start()
	return dir
}

// putBack replaces a part of the stopped server's data_dir with that of a copy.
func (w *world) putBack(copied, part string) {
	w.t.Helper()
	require.NoError(w.t, os.RemoveAll(filepath.Join(w.server.DataDir, part)))
	require.NoError(w.t, os.CopyFS(filepath.Join(w.server.DataDir, part), os.DirFS(filepath.Join(copied, part))))
}

type listedServer struct {
	Name, Version, State, Reason string
	LastPoll                     string `json:"last_poll"`
}

func (w *world) servers() []listedServer {
	w.t.Helper()
	response, err := w.site.Operator.Read(w.t.Context(), "pools/default/servers")
	require.NoError(w.t, err)
	list, err := stack.Decode[struct{ Servers []listedServer }](response)
	require.NoError(w.t, err)
	return list.Servers
}

func TestALostStoreHoldsBackUntilTheOperatorStartsItEmpty(t *testing.T) {
	t.Parallel()
	readyAt := stacktest.Port(t).V4().String()
	w := newWorld(t, stack.CoreDNSConfig{Block: []string{"ready " + readyAt + " {", "monitor continuously", "}"}})
	ready := func() int {
		response, err := http.Get("http://" + readyAt + "/ready")
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	assert.Contains(t, w.run(0, "start-empty"), "nothing was changed")
	w.requireServing("10.20.129.1")
	serial := w.serial()

	w.server.Process.Kill()
	require.NoError(t, os.RemoveAll(w.server.DataDir))
	w.start()
	require.NoError(t, w.server.WaitFirstPoll(t.Context()))
	w.requireHeldBack("new_store")
	assert.Equal(t, http.StatusServiceUnavailable, ready())
	servers := w.servers()
	require.Len(t, servers, 1)
	assert.Equal(t, []string{"held_back", "new_store"}, []string{servers[0].State, servers[0].Reason})
	assert.Regexp(t, `^v\d+\.\d+\.\d+\S* \d{4}-`, servers[0].Version+" "+servers[0].LastPoll)

	doctor := exec.CommandContext(t.Context(), stacktest.Built(t, stack.CLIBinary), "doctor", "--mount", w.site.Mount,
		"--resolver", w.server.Addr().String(), "--timeout", "2s")
	doctor.Env = stack.Environ("BAO_ADDR="+w.site.Host.Addr, "BAO_TOKEN="+w.site.Operator.Token())
	diagnosis, _ := doctor.CombinedOutput()
	assert.Regexp(t, `failed +servers .*\n.*start-empty`, string(diagnosis))

	// Neither a restart nor the absence of OpenBao ends it.
	w.server.Process.Kill()
	w.server.Config.OpenBao = nowhere(t)
	w.start()
	w.requireHeldBack("new_store")
	w.server.Config.OpenBao = ""
	require.NoError(t, w.server.Reload(t.Context()))

	assert.Equal(t, "pool default: no longer held back\n", w.run(0, "start-empty"))
	w.requireServing()
	assert.Greater(t, w.serial(), serial+900_000)
	assert.Equal(t, "serving", w.servers()[0].State)
	w.update("add " + www)
	w.server.Process.Kill()
	w.start()
	w.requireServing("10.20.129.1")
	assert.Equal(t, http.StatusOK, ready())
}

func TestLostOrOldRecordsAreNoticedWithOpenBaoAway(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	older := w.copyData()
	w.update("delete www." + zone)
	w.server.Process.Stop()
	w.server.Config.OpenBao = nowhere(t)

	w.putBack(older, "records")
	w.start()
	w.requireHeldBack("behind")

	w.server.Process.Stop()
	require.NoError(t, os.RemoveAll(filepath.Join(w.server.DataDir, "records")))
	w.start()
	w.requireHeldBack("new_store")
}

func TestAnOlderCopyHoldsBackAndItsSecondaryKeepsTheNewerRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	port := stacktest.Port(t)
	peer := w.write("pools/default/peers/bind", stack.Fields{"address": port.V4().String()})
	secondary := tool.StartNamed(t, tool.NamedConfig{Port: port, Options: peer.Text("bind_options"), Body: peer.Text("bind_config")})
	backup, older := w.backUp(), w.copyData()
	w.update("delete www."+zone, "add www."+zone+" 60 A 10.20.129.99")
	w.awaitAddress(secondary, "10.20.129.99")
	w.server.Process.Stop()

	// With OpenBao away it cannot know, and makes more commits than the lost store had.
	w.putBack(older, ".")
	secondary.Process.Stop()
	w.server.Config.OpenBao = nowhere(t)
	w.start()
	for i := range 5 {
		w.update(fmt.Sprintf("add n%d.%s 60 TXT new", i, zone))
	}
	w.server.Process.Stop()
	w.server.Config.OpenBao = ""
	w.start()
	require.NoError(t, w.server.WaitFirstPoll(t.Context()))
	w.requireHeldBack("behind")

	w.run(0, "restore", backup, "-tenant", "tdemo")
	w.run(0, "restore", backup, "-all", "-dry-run")
	w.requireHeldBack("behind")
	secondary.Start(t)
	assert.Contains(t, w.run(0, "restore", backup, "-all"), "pool default: no longer held back")
	w.requireServing("10.20.129.1")
	w.awaitAddress(secondary, "10.20.129.1")
}

func TestASecondStandaloneServerGivesNoOtherAnswers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	second := *w
	second.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{Port: stacktest.Port(t)})
	second.requireHeldBack("new_store")
	w.update("add other." + zone + " 60 TXT other")
	w.requireServing("10.20.129.1")
	require.Len(t, w.servers(), 2)

	// The pool moves to the second, and then it is the first that must not answer.
	backup := w.backUp()
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	second.run(0, "restore", backup, "-all")
	second.requireServing("10.20.129.1")
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	w.requireHeldBack("new_store")
}

func TestARestoreThatLeavesAZoneEmptyDoesNotEndTheHoldingBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	backup := w.backUp()
	w.onboardAgain()
	w.server.Process.Kill()
	require.NoError(t, os.RemoveAll(w.server.DataDir))
	w.start()

	assert.Contains(t, w.run(1, "restore", backup, "-all"), "pool default: still held back")
	w.requireHeldBack("new_store")
	w.run(0, "restore", backup, "-all", "-adopt")
	w.requireServing("10.20.129.1")
}
