package ctl_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// undoer runs tenantctl as tdemo's administrator.
type undoer struct {
	t   *testing.T
	env []string
}

// exits splits the command at its spaces, and returns what was printed.
func (u undoer) exits(code int, command string) string {
	u.t.Helper()
	cmd := exec.CommandContext(u.t.Context(), stacktest.Built(u.t, stack.CLIBinary), strings.Fields("dns "+command)...)
	cmd.Env = u.env
	out, _ := cmd.CombinedOutput() // The exit code tells.
	require.Equal(u.t, code, cmd.ProcessState.ExitCode(), "%s: %s", command, out)
	return string(out)
}

type historyEvent struct {
	ID, Time string
	Changes  []struct{ Action, Name string }
}

// change runs a command, and returns the history's account of it.
func (u undoer) change(command string) historyEvent {
	u.t.Helper()
	u.exits(0, command)
	var found struct{ Events []historyEvent }
	require.NoError(u.t, json.Unmarshal([]byte(u.exits(0, "history --json")), &found))
	var last historyEvent
	for _, e := range found.Events {
		if e.ID != "" {
			last = e
		}
	}
	return last
}

// records is all that a tenant can change.
func (u undoer) records() string {
	u.t.Helper()
	var kept []string
	for line := range strings.Lines(u.exits(0, "list")) {
		if !strings.Contains(line, " SOA ") {
			kept = append(kept, strings.Join(strings.Fields(line), " "))
		}
	}
	return strings.Join(kept, "\n")
}

// beforeFirstUpdate returns the address of a relay to a DNS server, which holds the first update back while do runs.
func beforeFirstUpdate(t *testing.T, server string, do func()) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	once := sync.OnceFunc(do)
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := new(net.Dialer).DialContext(t.Context(), "tcp", server)
		if err != nil {
			return // The client reports that.
		}
		defer upstream.Close()
		// An update has a connection of its own. Its opcode follows the length and the ID.
		in := bufio.NewReader(client)
		start, err := in.Peek(5)
		if err == nil && start[4]>>3 == dns.OpcodeUpdate {
			once()
		}
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, in)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

func TestUndo(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t), t.TempDir()
	env := w.environment(dir)
	run := func(name string, test func(*testing.T, undoer)) {
		t.Run(name, func(t *testing.T) { test(t, undoer{t, env}) })
	}
	setTenant := func(t *testing.T, fields stack.Fields) {
		_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", fields)
		require.NoError(t, err)
		require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	}

	run("TheLastChangeGoesWithItsPTRsAndItsTTL", func(t *testing.T, u undoer) {
		u.exits(0, "add api 10.20.129.10 --ptr")
		before := u.records()
		u.exits(0, "set api 10.20.129.11 --ptr --ttl 60")
		after := u.records()
		assert.Regexp(t, `(?s)undoing change \w+ .*entity=.*add api\S+ 300 A 10.20.129.10.*would change`, u.exits(0, "undo --dry-run"))
		assert.Equal(t, after, u.records())
		u.exits(0, "undo")
		assert.Equal(t, before, u.records())
		u.exits(0, "undo --key-file "+filepath.Join(dir, "tdemo.key")+" --zone "+w.demo.Zone+" --server "+w.server.Addr().String())
		assert.Equal(t, after, u.records())
	})

	run("ALaterChangeIsOverwrittenOnlyByForce", func(t *testing.T, u undoer) {
		u.exits(0, "add db 10.20.129.20")
		before := u.records()
		removal := u.change("remove db")
		later := u.change("add-cname db api")
		u.exits(0, "add bystander 10.20.129.21")
		after := u.records()
		assert.Contains(t, u.exits(3, "undo --change "+removal.ID), "changed later, by change "+later.ID)
		assert.Equal(t, after, u.records())
		assert.Contains(t, u.exits(0, "undo --force --change "+removal.ID), "overwriting")
		assert.Contains(t, u.exits(0, "undo --change "+removal.ID), "no change")
		assert.Contains(t, u.exits(0, "remove bystander"), "changed")
		assert.Equal(t, before, u.records())
	})

	run("AChangeThatComesJustBeforeTheUpdateIsNotOverwritten", func(t *testing.T, u undoer) {
		u.exits(0, "add raced 10.20.129.50")
		u.exits(0, "set raced 10.20.129.51")
		slow := beforeFirstUpdate(t, w.server.Addr().String(), func() {
			cmd := exec.CommandContext(t.Context(), stacktest.Built(t, stack.CLIBinary), "dns", "set", "raced", "10.20.129.52")
			cmd.Env = env
			assert.NoError(t, cmd.Run())
		})
		assert.Contains(t, u.exits(3, "undo --server "+slow), "changed later")
		assert.Regexp(t, `^raced.* 10.20.129.52\n$`, u.exits(0, "list raced"))
	})

	run("AnImportOfManyUpdatesIsOneChange", func(t *testing.T, u undoer) {
		const hosts = 1500
		var file strings.Builder
		for i := range hosts {
			fmt.Fprintf(&file, "host%d 300 TXT \"text %d\"\n", i, i)
		}
		file.WriteString("sub 300 NS ns.sub\nns.sub 300 A 192.0.2.1\nsub 300 DS 1 13 2 " + strings.Repeat("ab", 32) + "\n")
		file.WriteString("odd 300 CAA 0 issue \"a\\\\b\"\nodd 300 TYPE65280 \\# 0\n")
		path := filepath.Join(dir, "large.zone")
		require.NoError(t, stack.WriteFile(path, file.String()))
		before := u.records()
		assert.Len(t, u.change("import "+path).Changes, hosts+5)
		assert.Equal(t, hosts, strings.Count(u.exits(0, "history --name host7"), "\n  add host"))
		after := u.records()
		u.exits(0, "undo")
		assert.Equal(t, before, u.records())
		u.exits(0, "undo")
		assert.Equal(t, after, u.records())
	})

	run("AKeyKeepsToItsScopeAndOffChangesThatItCannotSee", func(t *testing.T, u undoer) {
		for name, transfer := range map[string]bool{"narrow": false, "reader": true} {
			_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo/keys/"+name, stack.Fields{"names": "box", "transfer": transfer})
			require.NoError(t, err)
		}
		u.exits(0, "add box 10.20.129.30 --key narrow")
		u.exits(0, "remove box --key narrow")
		u.exits(0, "add box 10.20.129.31")
		foreign := u.change("add foreign 10.20.129.32")
		assert.Contains(t, u.exits(3, "undo --key reader"), "outside the key's names")
		assert.Contains(t, u.exits(3, "undo --key narrow --change "+foreign.ID), "there is no change")

		// The administrator is the same entity, so only a key file leaves its change unseen.
		exported := filepath.Join(dir, "narrow.key")
		key, err := w.site.Operator.Read(t.Context(), "tenants/tdemo/keys/narrow")
		require.NoError(t, err)
		require.NoError(t, stack.WriteFile(exported, fmt.Sprint(key.Data["key_file"])))
		keyFile := " --key-file " + exported + " --zone " + w.demo.Zone + " --server " + w.server.Addr().String()
		assert.NotContains(t, u.exits(0, "history"+keyFile), "10.20.129.31")
		assert.Contains(t, u.exits(3, "undo"+keyFile), "a change that this key may not see")
	})

	run("AllSinceATimeGoesAndTheServersOwnStays", func(t *testing.T, u undoer) {
		setTenant(t, stack.Fields{"auto_ptr": true})
		kept := u.change("add kept 10.20.129.40")
		before := u.records()
		u.exits(0, "set kept 10.20.129.41")
		u.exits(0, "add more 10.20.129.42")
		u.exits(0, "remove kept")
		assert.NotContains(t, u.exits(0, "undo --to "+kept.Time), "PTR")
		assert.Equal(t, before, u.records())

		setTenant(t, stack.Fields{"auto_ptr": false})
		assert.NotContains(t, u.records(), "PTR kept", "the PTR came back as an automatic one")
		assert.Contains(t, u.exits(3, "undo --change "+u.change("list").ID), "made by the server")
		assert.Regexp(t, `(?s)leaving the server's own .*by=auto_ptr.*no change`, u.exits(0, "undo --to "+kept.Time))
	})

	run("BadInputChangesNothing", func(t *testing.T, u undoer) {
		before := u.records()
		for _, command := range []string{"undo --change=", "undo --to=", "undo --to soon", "undo --to 1h --change 1", "undo 1"} {
			u.exits(2, command)
		}
		assert.Equal(t, before, u.records())
	})
}
