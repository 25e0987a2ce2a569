package provider_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func inRepo(t *testing.T, path string) string {
	t.Helper()
	repo, err := stack.Repo()
	require.NoError(t, err)
	return filepath.Join(repo, path)
}

// filesIn returns the text of each file below a folder, by its path there.
func filesIn(t *testing.T, folder string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(folder, path))
		files[path] = string(text)
		return err
	}))
	return files
}

func TestTheReferencePagesAreCurrent(t *testing.T) {
	t.Parallel()
	tool.Tofu(t)
	bin, fresh := filepath.Dir(stacktest.Built(t, stack.ProviderBinary)), t.TempDir()
	out, err := exec.CommandContext(t.Context(), inRepo(t, "scripts/provider-docs.sh"), bin, fresh).CombinedOutput()
	require.NoError(t, err, "%s", out)

	pages := filesIn(t, fresh)
	require.Equal(t, pages, filesIn(t, inRepo(t, "docs/reference/provider")), "run make docs")
	for name, text := range pages {
		if name != "index.md" {
			assert.Contains(t, pages["index.md"], "("+name+")", "link it in terraform-provider/templates/index.md.tmpl")
		}
		assert.Contains(t, text, "## Example Usage", name)
		assert.Equal(t, strings.HasPrefix(name, "resources/"), strings.Contains(text, "## Import"), "whether %s says how to import", name)
	}
}

func TestTheReferencesExamplesAreValid(t *testing.T) {
	t.Parallel()
	for name, text := range filesIn(t, inRepo(t, "terraform-provider/examples")) {
		if filepath.Ext(name) != ".tf" {
			continue
		}
		t.Run(filepath.Dir(name), func(t *testing.T) {
			w := &workspace{t: t, program: tool.Tofu(t), dir: t.TempDir()}
			w.write("tofurc", tool.TofuSettings(t, "dns"))
			w.write("main.tf", text)
			if !strings.Contains(text, "required_providers") {
				w.write("versions.tf", requiredProviders)
			}
			w.newHostKey()
			w.write("api.csr", w.read("host.csr"))
			w.write("worker.csr", w.read("host.csr"))
			w.tofu("validate")
		})
	}
}
