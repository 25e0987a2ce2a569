// Package stack runs Tenantzone on loopback, out of the real programs, for the tests and the demo.
//
// A Host is one OpenBao or Vault server with the plugin registered. A Site is one mount of the engine on it, with its
// own policies, logins, CA and DNS port; sites are cheap and share nothing. A CoreDNS serves a site.
package stack

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/integration/internal/host"
)

// The programs that `make build` makes.
const (
	PluginBinary   = "openbao-plugin-secrets-tenant-pki"
	CoreDNSBinary  = "coredns"
	CLIBinary      = "tenantctl"
	ProviderBinary = "terraform-provider-tenantzone"
)

// ErrNotBuilt is wrapped by the error for a program that `make build` has not made yet.
var ErrNotBuilt = errors.New("run `make build`, or set TENANTZONE_BIN to the folder that holds it")

// Repo is the root of the source tree that holds the working directory.
func Repo() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "integration", "go.mod")); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("run this from inside the Tenantzone source tree")
		}
		dir = parent
	}
}

// Binary is the path of a built program: in $TENANTZONE_BIN, or else in the repository's bin.
func Binary(name string) (string, error) {
	dir := os.Getenv("TENANTZONE_BIN")
	if dir == "" {
		repo, err := Repo()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(repo, "bin")
	}
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s is missing: %w", path, ErrNotBuilt)
	}
	return path, nil
}

// Environ is the environment for a child. It has none of the user's own OpenBao or Vault settings, which could aim it
// at a real server, and it turns off what the hosts would do beyond loopback.
func Environ(extra ...string) []string {
	var env []string
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "BAO_") && !strings.HasPrefix(entry, "VAULT_") && !strings.HasPrefix(entry, "TENANTCTL_") {
			env = append(env, entry)
		}
	}
	return slices.Concat(env, loopbackOnly, extra)
}

// NoResolver keeps tenantctl from asking the machine's resolver. A test that wants one asked starts its own, and names it.
const NoResolver = "TENANTCTL_RESOLVER=none"

var loopbackOnly = append(host.QuietEnv(),
	"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "TENANTCTL_CONFIG="+os.DevNull, NoResolver)

// WriteFile replaces a private file in one step, so that a server which watches it never reads half.
func WriteFile(path, text string) error {
	temporary := path + ".new"
	if err := os.WriteFile(temporary, []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
