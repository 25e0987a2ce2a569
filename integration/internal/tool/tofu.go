package tool

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// FindTofu returns OpenTofu, and the folder of a provider that conda-forge installs in the same prefix.
func FindTofu(t *testing.T, provider string) (program, folder string) {
	t.Helper()
	program, err := exec.LookPath("tofu")
	if err != nil {
		stacktest.Missing(t, errors.New("tofu is not on PATH: install it (conda-forge: opentofu)"))
	}
	pattern := filepath.Join(filepath.Dir(program), "../plugins/*/hashicorp", provider, "*", runtime.GOOS+"_"+runtime.GOARCH)
	found, err := filepath.Glob(pattern)
	require.NoError(t, err)
	if len(found) == 0 {
		stacktest.Missing(t, fmt.Errorf("nothing is at %s: install it (conda-forge: terraform-provider-%s)", pattern, provider))
	}
	return program, found[0]
}
