package build_test

import (
	"debug/buildinfo"
	"debug/elf"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestBinariesAreStaticAndLinkNoOtherModuleOfOurs(t *testing.T) {
	for _, binary := range []string{stack.PluginBinary, stack.CoreDNSBinary, stack.CLIBinary, stack.ProviderBinary} {
		t.Run(binary, func(t *testing.T) {
			path := stacktest.Built(t, binary)
			info, err := buildinfo.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, module, info.Main.Path)
			require.Contains(t, info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"})
			for _, dep := range info.Deps {
				require.NotContains(t, dep.Path, module)
			}
			if runtime.GOOS == "linux" {
				requireStatic(t, path)
			}
		})
	}
}

func requireStatic(t *testing.T, path string) elf.Machine {
	t.Helper()
	file, err := elf.Open(path)
	require.NoError(t, err)
	defer file.Close()
	for _, segment := range file.Progs {
		require.NotEqual(t, elf.PT_INTERP, segment.Type, "%s needs a dynamic loader", path)
	}
	return file.Machine
}

func TestCoreDNSLinksNoCloudSDK(t *testing.T) {
	const cloud = `(?i)^(github\.com/(aws|azure|azuread|aliyun|oracle|datadog|googleapis)/|` +
		`cloud\.google\.com/|google\.golang\.org/api$|k8s\.io/)`
	info, err := buildinfo.ReadFile(stacktest.Built(t, "coredns"))
	require.NoError(t, err)
	var linked []string
	for _, dep := range info.Deps {
		linked = append(linked, dep.Path)
		assert.NotRegexp(t, cloud, dep.Path)
	}
	require.Contains(t, linked, "github.com/coredns/coredns")
}
