package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// source is one place to get a host from.
type source struct {
	name   string
	dir    string // below .tools
	binary string // below dir
	// fetch creates dir and puts binary in it.
	fetch func(ctx context.Context, dir string, log io.Writer) error
}

// sources lists them in order of preference.
func sources() []source {
	const platform = runtime.GOOS + "_" + runtime.GOARCH
	return []source{
		{"OpenBao's release", "openbao_" + releaseVersion + "_" + platform, "bao", fetchRelease},
		{"conda-forge's vault", "vault_" + condaVersion + "_" + platform, "bin/vault", fetchConda},
	}
}

func install(ctx context.Context, log io.Writer) (Host, error) {
	tools, err := toolsDir()
	if err != nil {
		return Host{}, fmt.Errorf("%w, and %w. %s", ErrNotFound, err, advice)
	}
	for _, s := range sources() {
		h, err := s.install(ctx, tools, log)
		switch {
		case err == nil:
			return h, nil
		case ctx.Err() != nil:
			return Host{}, ctx.Err()
		case errors.Is(err, ErrChecksum):
			return Host{}, err
		}
		fmt.Fprintf(log, "Cannot use %s: %v\n", s.name, err)
	}
	return Host{}, fmt.Errorf("%w. %s", ErrNotFound, advice)
}

// install works in a scratch directory and renames it last, so .tools holds a
// whole, working host or none, also when several processes install at once.
func (s source) install(ctx context.Context, tools string, log io.Writer) (Host, error) {
	if err := os.MkdirAll(tools, 0o755); err != nil {
		return Host{}, err
	}
	scratch, err := os.MkdirTemp(tools, "partial-")
	if err != nil {
		return Host{}, err
	}
	defer os.RemoveAll(scratch)

	staged, final := filepath.Join(scratch, s.dir), filepath.Join(tools, s.dir)
	if err := s.fetch(ctx, staged, log); err != nil {
		return Host{}, err
	}
	if _, err := identify(ctx, filepath.Join(staged, s.binary)); err != nil {
		return Host{}, err
	}
	if os.Rename(staged, final) != nil {
		// Either another process was quicker, or a damaged copy is in the way.
		if h, err := identify(ctx, filepath.Join(final, s.binary)); err == nil {
			return h, nil
		}
		if err := os.RemoveAll(final); err != nil {
			return Host{}, err
		}
		if err := os.Rename(staged, final); err != nil {
			return Host{}, err
		}
	}
	return identify(ctx, filepath.Join(final, s.binary))
}

// toolsDir returns .tools in the repository that holds the working directory.
func toolsDir() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "integration", "go.mod")); err == nil {
			return filepath.Join(dir, ".tools"), nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("%s is outside the repository, where a download would be kept", start)
		}
	}
}
