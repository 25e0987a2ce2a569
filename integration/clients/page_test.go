package clients_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

var dnsPort = regexp.MustCompile(`\b53\b`)

// configuration is the first code block under a heading of docs/guides/clients.md, with this world's server and a key in it.
func (w *world) configuration(heading string, key stack.Key) string {
	w.t.Helper()
	blocks := stacktest.Recipes(w.t, "guides/clients.md", "## "+heading, "")
	require.NotEmpty(w.t, blocks, "docs/guides/clients.md has no configuration under %q", heading)

	// A client that is left with its default server or port would not be talking to this test's.
	text := edit(w.t, blocks[0], "10.20.99.30", w.server.Addr().Addr().String())
	require.Regexp(w.t, dnsPort, text)
	text = dnsPort.ReplaceAllString(text, strconv.Itoa(int(w.server.Addr().Port())))
	return strings.NewReplacer("SECRET", key.Secret, `"tdemo."`, strconv.Quote(key.Name)).Replace(text)
}

// edit replaces a part that text must have.
func edit(t *testing.T, text, old, replacement string) string {
	t.Helper()
	require.Contains(t, text, old)
	return strings.ReplaceAll(text, old, replacement)
}

func (w *world) write(name, text string) {
	w.t.Helper()
	require.NoError(w.t, stack.WriteFile(filepath.Join(w.dir, name), text))
}

// environ has none of the user's own settings, which could aim a client at a real server.
func (w *world) environ(extra ...string) []string {
	return append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "LC_ALL=C.UTF-8"}, extra...)
}

// try runs a client, and returns all that it printed.
func (w *world) try(env []string, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(w.t.Context(), program, args...)
	cmd.Dir, cmd.Env = w.dir, w.environ(env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// run is try for a client that must succeed.
func (w *world) run(env []string, program string, args ...string) string {
	w.t.Helper()
	out, err := w.try(env, program, args...)
	require.NoError(w.t, err, out)
	return out
}
