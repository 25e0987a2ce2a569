package tool

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// Tofu returns the path of OpenTofu.
func Tofu(t *testing.T) string {
	t.Helper()
	program, err := exec.LookPath("tofu")
	if err != nil {
		stacktest.Missing(t, errors.New("tofu is not on PATH: install it (conda-forge: opentofu)"))
	}
	return program
}

// FindTofu returns OpenTofu, and the folder of a provider that conda-forge installs in the same prefix.
func FindTofu(t *testing.T, provider string) (program, folder string) {
	t.Helper()
	program = Tofu(t)
	pattern := filepath.Join(filepath.Dir(program), "../plugins/*/hashicorp", provider, "*", runtime.GOOS+"_"+runtime.GOARCH)
	found, err := filepath.Glob(pattern)
	require.NoError(t, err)
	if len(found) == 0 {
		stacktest.Missing(t, fmt.Errorf("nothing is at %s: install it (conda-forge: terraform-provider-%s)", pattern, provider))
	}
	return program, found[0]
}

// TofuSettings returns a file for TF_CLI_CONFIG_FILE that has the provider in bin/, and some of hashicorp's by name.
// With overrides and no other way to install, tofu needs no init and asks no registry.
func TofuSettings(t *testing.T, others ...string) string {
	t.Helper()
	overrides := fmt.Sprintf("%q = %q\n", "tenantzone/tenantzone", filepath.Dir(stacktest.Built(t, stack.ProviderBinary)))
	for _, name := range others {
		_, folder := FindTofu(t, name)
		overrides += fmt.Sprintf("%q = %q\n", "hashicorp/"+name, folder)
	}
	return "provider_installation {\ndev_overrides {\n" + overrides + "}\n}\n"
}
