package build_test

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Compiling for another system takes minutes. Checking the types finds the same mistakes in seconds.
func TestTenantctlAndTheProviderTypeCheckForMacOSAndWindows(t *testing.T) {
	for system, architecture := range map[string]string{"darwin": "arm64", "windows": "amd64"} {
		t.Run(system, func(t *testing.T) {
			// Each package comes after those that it imports.
			listing := run(t, repo, "env", "GOOS="+system, "GOARCH="+architecture,
				"go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap", "./tenantctl/cmd/...", "./terraform-provider/cmd/...")
			checked := map[string]*types.Package{}
			decoder := json.NewDecoder(strings.NewReader(listing))
			for decoder.More() {
				source := sourcePackage{checked: checked}
				require.NoError(t, decoder.Decode(&source))
				checked[source.ImportPath] = source.check(t, architecture)
			}
			require.Contains(t, checked, module+"/internal/platform")
		})
	}
}

// sourcePackage is what `go list` says of a package, and the packages that it can import.
type sourcePackage struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	checked         map[string]*types.Package
}

// Import implements types.Importer.
func (p sourcePackage) Import(path string) (*types.Package, error) {
	if path == "unsafe" {
		return types.Unsafe, nil
	}
	return p.checked[cmp.Or(p.ImportMap[path], path)], nil
}

// check reads all of a package of ours, and only the declarations of any other.
func (p sourcePackage) check(t *testing.T, architecture string) *types.Package {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		files = append(files, file)
	}
	config := types.Config{Importer: p, Sizes: types.SizesFor("gc", architecture), IgnoreFuncBodies: !within(p.ImportPath, module)}
	checked, err := config.Check(p.ImportPath, positions, files, nil)
	require.NoError(t, err)
	return checked
}
