package acme

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// machine is where a client runs: a directory, and an environment with none of the user's own settings.
type machine struct {
	*world
	dir string
	env []string
	// functions come before each script.
	functions string
}

func (w *world) machine() *machine {
	w.t.Helper()
	m := &machine{world: w, dir: w.t.TempDir()}
	require.NoError(w.t, w.site.Host.WriteCLI(m.path("bin")))
	m.save("bao-ca.pem", siteca.PEM(w.front.Certificate()))
	// Nothing listens at the proxy, so a request for any other host fails here.
	nowhere := "http://" + stacktest.Port(w.t).V4().String()
	m.env = []string{
		"PATH=" + m.path("bin") + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + m.dir, "LC_ALL=C.UTF-8",
		"http_proxy=" + nowhere, "https_proxy=" + nowhere, "no_proxy=127.0.0.1",
		"BAO_ADDR=" + w.site.Host.Addr, "BAO_TOKEN=" + w.demo.Token(), "BAO_CACERT=" + m.path("bao-ca.pem"),
	}
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m *machine) save(name, text string) {
	m.t.Helper()
	require.NoError(m.t, stack.WriteFile(m.path(name), text))
}

func (m *machine) load(name string) []byte {
	m.t.Helper()
	text, err := os.ReadFile(m.path(name))
	require.NoError(m.t, err)
	return text
}

// confine gives a program further arguments in the shell, which keep it to this machine's files and ports.
func (m *machine) confine(program, arguments string) {
	m.t.Helper()
	m.functions += program + "() { " + stack.ShellQuote(stacktest.Tool(m.t, program, program)) + " " + arguments + ` "$@"; }` + "\n"
}

// shell runs commands that must all succeed.
func (m *machine) shell(script string) string {
	m.t.Helper()
	cmd := exec.CommandContext(m.t.Context(), "sh", "-ec", m.functions+script)
	cmd.Dir, cmd.Env = m.dir, m.env
	out, err := cmd.CombinedOutput()
	require.NoError(m.t, err, "%s\n%s", script, out)
	return string(out)
}

// recipes returns the code blocks right under a heading of docs/guides/acme.md, for this world's mount.
func (m *machine) recipes(heading string, count int) (blocks []string) {
	m.t.Helper()
	for _, block := range stacktest.Recipes(m.t, "guides/acme.md", heading, "") {
		blocks = append(blocks, strings.ReplaceAll(block, stack.PluginName+"/", m.site.Mount+"/"))
	}
	require.Len(m.t, blocks, count, "the code blocks under %q in docs/guides/acme.md", heading)
	return blocks
}

// enrol sets the variables that the recipes use, as the page does.
func (m *machine) enrol() {
	m.t.Helper()
	stacktest.Tool(m.t, "jq", "jq")
	printed := m.shell(m.recipes("## Clients", 1)[0] + "env | grep ^ACME_")
	variables := strings.Fields(printed)
	require.Contains(m.t, variables, "ACME_DIRECTORY="+m.directoryURL(), "a client with no directory would turn to a public CA")
	m.env = append(m.env, variables...)
}

// edit replaces a part that text must have.
func (m *machine) edit(text, old, replacement string) string {
	m.t.Helper()
	require.Contains(m.t, text, old)
	return strings.ReplaceAll(text, old, replacement)
}
