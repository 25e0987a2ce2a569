package build_test

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var programs = []string{"bao-plugin", "coredns-plugin", "tenantctl", "terraform-provider"}

// dnsLayers has every package of the DNS server, from the top down. A package may import only those in the rows below its
// own. Names are relative to coredns-plugin/internal, but for the first two.
var dnsLayers = [][]string{
	{"cmd/coredns"},
	{"."},
	{"caddyhook", "command"},
	{"transport", "httpapi", "control"},
	{"fastpath"},
	{"standin"},
	{"guard", "datagram", "render"},
	{"authority"},
	{"restore"},
	{"intake", "provision", "expiry", "resign"},
	{"peers", "dnsrequest"},
	{"views"},
	{"keyring"},
	{"quota", "derived", "history", "coretest"},
	{"commit"},
	{"zoneset"},
	{"store/etcdstore", "store/pebblestore", "store/storetest", "backup", "catalog", "feedcache", "notify", "poller"},
	{"store", "metrics", "openbao", "revoked", "durable"},
	{"update", "signer", "autoptr", "journal", "lineage", "tsig", "cookie", "ratelimit", "dnstest"},
	{"zone", "wire", "refusal", "serverlog", "connlimit"},
	{"packedmap", "namemap", "memory"},
}

// purePackages decide things from their arguments alone, so they can be tested without a server, a disk or a network.
var purePackages = []string{
	"api/rrtype", "api/scope", "bao-plugin/internal/profile", "internal/reverse",
	"coredns-plugin/internal/render", "coredns-plugin/internal/signer", "coredns-plugin/internal/update", "coredns-plugin/internal/zone",
}

// goPackage is what `go list` says of one of our packages, without its tests. Our own paths have lost the module's name.
type goPackage struct {
	ImportPath, Dir        string
	GoFiles, Imports, Deps []string
}

func listPackages(t *testing.T) map[string]goPackage {
	listing := run(t, repo, "go", "list", "-json=ImportPath,Dir,GoFiles,Imports,Deps", "./...")
	decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(listing, `"`+module+"/", `"`)))
	packages := map[string]goPackage{}
	for decoder.More() {
		var p goPackage
		require.NoError(t, decoder.Decode(&p))
		packages[p.ImportPath] = p
	}
	return packages
}

func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func TestNothingImportsAnotherProgram(t *testing.T) {
	packages := listPackages(t)
	for _, program := range programs {
		users := 0
		for path, p := range packages {
			for _, imported := range p.Imports {
				if within(imported, program) {
					users++
					assert.True(t, within(path, program), "%s imports %s: move what they share to api or internal", path, imported)
				}
			}
		}
		assert.NotZero(t, users, "%s is not a program's folder", program)
	}
}

func TestEachFrameworkIsLinkedOnlyByItsOwnProgram(t *testing.T) {
	packages := listPackages(t)
	for framework, owners := range map[string][]string{
		"github.com/coredns/coredns":                      {"coredns-plugin"},
		"github.com/coredns/caddy":                        {"coredns-plugin"},
		"github.com/openbao/openbao/sdk/v2/logical":       {"bao-plugin"},
		"github.com/openbao/openbao/sdk/v2/plugin":        {"bao-plugin"},
		"github.com/hashicorp/go-plugin":                  {"bao-plugin", "terraform-provider"},
		"github.com/hashicorp/terraform-plugin-framework": {"terraform-provider"},
		"github.com/aws/aws-sdk-go-v2":                    {"tenantctl"},
		"github.com/aws/smithy-go":                        {"tenantctl"},
		"github.com/jcmturner/gokrb5":                     {"tenantctl"},
		"github.com/cloudflare/cloudflare-go":             {"tenantctl"},
	} {
		users := 0
		for path, p := range packages {
			if slices.ContainsFunc(p.Deps, func(dep string) bool { return within(dep, framework) }) {
				users++
				program, _, _ := strings.Cut(path, "/")
				assert.Contains(t, owners, program, "%s depends on %s, which only %s may", path, framework, owners)
			}
		}
		assert.NotZero(t, users, "nothing uses %s: bring this rule up to date", framework)
	}
}

func TestThePublicAPINeedsNoPartOfThePluginSDK(t *testing.T) {
	packages := listPackages(t)
	require.Contains(t, packages, "api")
	for path, p := range packages {
		if within(path, "api") {
			assert.NotRegexp(t, `github\.com/openbao/openbao/sdk\S*`, strings.Join(p.Deps, " "), path)
		}
	}
}

func TestOnlyTheCommandLineImportsCobra(t *testing.T) {
	var users []string
	for path, p := range listPackages(t) {
		if slices.Contains(p.Imports, "github.com/spf13/cobra") {
			users = append(users, path)
		}
	}
	assert.Equal(t, []string{"tenantctl/internal/cli"}, users)
}

func TestTheDNSServersPackagesImportOnlyDownward(t *testing.T) {
	packages := listPackages(t)
	rows := map[string]int{}
	for row, names := range dnsLayers {
		folder := "coredns-plugin/internal"
		if row < 2 {
			folder = "coredns-plugin"
		}
		for _, name := range names {
			path := filepath.ToSlash(filepath.Join(folder, name))
			_, exists := packages[path]
			assert.True(t, exists, "%s is in dnsLayers, and does not exist", path)
			rows[path] = row
		}
	}
	for path, p := range packages {
		if !within(path, "coredns-plugin") {
			continue
		}
		row, listed := rows[path]
		if !assert.True(t, listed, "%s is new: give it a place in dnsLayers", path) {
			continue
		}
		for _, imported := range p.Imports {
			if importedRow, ours := rows[imported]; ours {
				assert.Greater(t, importedRow, row, "%s imports %s, which is not below it", path, imported)
			}
		}
	}
}

var (
	// ioPackages are of no use but for I/O. ioNames are the I/O of packages that have other uses too, such as net.IP.
	ioPackages = regexp.MustCompile(`^(os|os/.*|syscall|io/fs|io/ioutil|log|log/.*|database/.*|golang\.org/x/sys/.*|internal/textfile)$`)
	ioNames    = regexp.MustCompile(`^(fmt\.(Print|Scan).*|time\.(Sleep|After|Tick|NewTi).*|` +
		`(net|tls|dns)\.(Dial|Listen|Lookup|Resolve|DefaultResolver|Exchange|Client|Server|Transfer|Conn).*|` +
		`http\.(Get|Head|Post|PostForm|Client|Default.*|Transport|Serve.*|Listen.*)|api\.(New.*|(Tenant)?Client|Read|Write|Fetch))$`)
)

func TestThePurePackagesDoNoIO(t *testing.T) {
	packages := listPackages(t)
	// What a pure package imports of ours must be pure too. They use api for its error codes, and ioNames has its client.
	queue := slices.Clone(purePackages)
	for i := 0; i < len(queue); i++ {
		p, exists := packages[queue[i]]
		require.True(t, exists, "%s is in purePackages, and does not exist", queue[i])
		for _, imported := range p.Imports {
			assert.NotRegexp(t, ioPackages, imported, "imported by %s", p.ImportPath)
			if _, ours := packages[imported]; ours && imported != "api" && !slices.Contains(queue, imported) {
				queue = append(queue, imported)
			}
		}
		for _, file := range p.GoFiles {
			for _, name := range qualifiedNames(t, filepath.Join(p.Dir, file)) {
				assert.NotRegexp(t, ioNames, name, "used in %s/%s", p.ImportPath, file)
			}
		}
	}
}

// qualifiedNames lists what a file writes as x.Y.
func qualifiedNames(t *testing.T, path string) (names []string) {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	require.NoError(t, err)
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if qualifier, ok := selector.X.(*ast.Ident); ok {
				names = append(names, qualifier.Name+"."+selector.Sel.Name)
			}
		}
	}
	return names
}
