package provider_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const requiredProviders = `terraform {
  required_providers {
    tenantzone = { source = "tenantzone/tenantzone" }
  }
}
`

// workspace is a folder in which tofu runs.
type workspace struct {
	t            *testing.T
	program, dir string
	// env has the login. Of two entries with one name, the later wins.
	env []string
}

// newWorkspace gives the provider its address, mount and token by the environment, so a configuration needs no provider block.
func newWorkspace(t *testing.T, site *stack.Site, token string) *workspace {
	t.Helper()
	w := &workspace{t: t, program: tool.Tofu(t), dir: t.TempDir()}
	w.env = []string{"BAO_ADDR=" + site.Host.Addr, "TENANTCTL_MOUNT=" + site.Mount, "BAO_TOKEN=" + token}
	w.write("tofurc", tool.TofuSettings(t))
	w.write("versions.tf", requiredProviders)
	return w
}

func (w *workspace) write(name, text string) {
	w.t.Helper()
	require.NoError(w.t, os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600))
}

func (w *workspace) read(name string) string {
	w.t.Helper()
	text, err := os.ReadFile(filepath.Join(w.dir, name))
	require.NoError(w.t, err)
	return string(text)
}

// configure replaces main.tf.
func (w *workspace) configure(format string, args ...any) {
	w.t.Helper()
	w.write("main.tf", fmt.Sprintf(format, args...))
}

// try runs tofu, and returns all that it printed and its exit code.
func (w *workspace) try(args ...string) (string, int) {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), w.program, args...)
	cmd.Dir = w.dir
	own := []string{"HOME=" + w.dir, "TF_CLI_CONFIG_FILE=tofurc", "CHECKPOINT_DISABLE=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color"}
	cmd.Env = stack.Environ(slices.Concat(own, w.env)...)
	out, err := cmd.CombinedOutput()
	require.NotNil(w.t, cmd.ProcessState, "%v", err)
	return string(out), cmd.ProcessState.ExitCode()
}

// tofu runs a command that must succeed, and returns what it printed.
func (w *workspace) tofu(args ...string) string {
	w.t.Helper()
	out, code := w.try(args...)
	require.Zero(w.t, code, out)
	return out
}

// fails runs a command that must fail. It returns what that printed on one line, since tofu wraps its errors.
func (w *workspace) fails(args ...string) string {
	w.t.Helper()
	out, code := w.try(args...)
	require.Equal(w.t, 1, code, out)
	return strings.Join(strings.Fields(out), " ")
}

// apply requires a summary such as "1 added, 0 changed, 0 destroyed".
func (w *workspace) apply(summary string) {
	w.t.Helper()
	require.Contains(w.t, w.tofu("apply", "-auto-approve"), " "+summary)
}

func (w *workspace) applyFails() string {
	w.t.Helper()
	return w.fails("apply", "-auto-approve")
}

func (w *workspace) planIsEmpty() {
	w.t.Helper()
	w.tofu("plan", "-detailed-exitcode")
}

func (w *workspace) importAs(address, id string) {
	w.t.Helper()
	w.tofu("import", address, id)
}

func (w *workspace) destroy() {
	w.t.Helper()
	w.tofu("destroy", "-auto-approve")
}

// state is the text of the state file.
func (w *workspace) state() string {
	w.t.Helper()
	return w.read("terraform.tfstate")
}

// attributes is what the state has of a resource without count or for_each, such as data.tenantzone_tenant.own.
func (w *workspace) attributes(address string) stack.Fields {
	w.t.Helper()
	var state struct {
		Resources []struct {
			Mode, Type, Name string
			Instances        []struct{ Attributes stack.Fields }
		}
	}
	require.NoError(w.t, json.Unmarshal([]byte(w.state()), &state))
	for _, r := range state.Resources {
		if strings.TrimPrefix(r.Mode+"."+r.Type+"."+r.Name, "managed.") == address && len(r.Instances) == 1 {
			return r.Instances[0].Attributes
		}
	}
	require.FailNow(w.t, "the state has no "+address)
	return nil
}
