// Package host finds the program that runs the secrets engine: OpenBao or Vault.
package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// Kind says which product a host is.
type Kind string

// The products that can load the plugin.
const (
	OpenBao Kind = "openbao"
	Vault   Kind = "vault"
)

// Host is a program that was run and identified itself.
type Host struct {
	Path    string // absolute
	Kind    Kind
	Version string // without a leading "v"
}

// String names the product, its version and its path.
func (h Host) String() string {
	name := "OpenBao"
	if h.Kind == Vault {
		name = "Vault"
	}
	return fmt.Sprintf("%s %s at %s", name, h.Version, h.Path)
}

// ErrNotFound means that no source had a host. A $BAO that does not work and
// a download that fails its checksum are different errors.
var ErrNotFound = errors.New("found neither OpenBao nor Vault")

const advice = "Install OpenBao (https://openbao.org/docs/install/) so that `bao` is on PATH, " +
	"or set BAO to the path of a bao or vault binary"

// Installed returns the host that Find would use, if that needs no download.
// It tries $BAO, bao and vault on PATH, and what Find left in .tools.
func Installed() (Host, error) {
	h, err := installed(context.Background(), io.Discard)
	if errors.Is(err, ErrNotFound) {
		return Host{}, fmt.Errorf("%w. %s, or run `make host` to fetch one", err, advice)
	}
	return h, err
}

// Find returns an installed host, or else puts one into the repository's .tools
// directory: OpenBao's official release, failing that conda-forge's vault.
// It tells log what it passed over and what it chose.
func Find(ctx context.Context, log io.Writer) (Host, error) {
	h, err := installed(ctx, log)
	if errors.Is(err, ErrNotFound) {
		h, err = install(ctx, log)
	}
	if err != nil {
		return Host{}, err
	}
	fmt.Fprintf(log, "Plugin host: %s\n", h)
	return h, nil
}

func installed(ctx context.Context, log io.Writer) (Host, error) {
	if name := os.Getenv("BAO"); name != "" {
		h, err := identify(ctx, name)
		if err != nil {
			return Host{}, fmt.Errorf("BAO=%q: %w; point it at a bao or vault binary, or unset it", name, err)
		}
		return h, nil
	}
	candidates := []string{"bao", "vault"}
	if tools, err := toolsDir(); err == nil {
		for _, s := range sources() {
			candidates = append(candidates, filepath.Join(tools, s.dir, s.binary))
		}
	}
	for _, name := range candidates {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		// Unrelated programs go by both names.
		h, err := identify(ctx, path)
		if err == nil {
			return h, nil
		}
		if ctx.Err() != nil {
			return Host{}, ctx.Err()
		}
		fmt.Fprintf(log, "Passing over %s: %v\n", path, err)
	}
	return Host{}, ErrNotFound
}

// QuietEnv is for the environment of every run of a host. Without it, libraries
// in Vault probe cloud metadata addresses and start a D-Bus daemon as it loads.
func QuietEnv() []string {
	return []string{"SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true", "DBUS_SESSION_BUS_ADDRESS=disabled:"}
}

var versionLine = regexp.MustCompile(`(?m)^(OpenBao|Vault) v(\d+\.\d+\.\d+[-+.\w]*)`)

// identify asks the program what it is: a file's name proves nothing.
func identify(ctx context.Context, name string) (Host, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return Host{}, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return Host{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "version")
	cmd.Env = append(os.Environ(), QuietEnv()...)
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	said := strings.TrimSpace(string(out))
	if err != nil {
		return Host{}, fmt.Errorf("its `version` command failed (%w) and printed %.200q", err, said)
	}
	m := versionLine.FindStringSubmatch(said)
	if m == nil {
		return Host{}, fmt.Errorf("it is neither OpenBao nor Vault: its `version` command printed %.200q", said)
	}
	return Host{Path: path, Kind: Kind(strings.ToLower(m[1])), Version: m[2]}, nil
}
