package build_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// copyOfCheckout makes dir a git repository with no tag and no remote, whose one commit has this checkout's files.
func copyOfCheckout(t *testing.T, dir string) string {
	if _, err := os.Stat(filepath.Join(repo, ".git")); err != nil {
		t.Skip("the files are listed by git, so this test needs a checkout")
	}
	git := stacktest.Tool(t, "git", "git")
	listing := run(t, repo, git, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for _, name := range strings.FieldsFunc(listing, func(r rune) bool { return r == 0 }) {
		content, err := os.ReadFile(filepath.Join(repo, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // It is deleted, and that is not committed yet.
		}
		require.NoError(t, err)
		write(t, dir, name, string(content))
	}
	run(t, dir, git, "init")
	run(t, dir, git, "add", ".")
	run(t, dir, git, "-c", "user.name=test", "-c", "user.email=test@example.net", "-c", "commit.gpgsign=false", "commit", "-m", "test")
	return dir
}

// inPlaceOf returns the first words of a command line whose program, and no other, sees dir at path. Go's build cache
// goes by a package's path, so a copy that is seen at the original's path needs nothing compiled again.
func inPlaceOf(t *testing.T, path, dir string) []string {
	const script = `mount --bind "$1" "$2" && shift 2 && exec "$@"`
	words := []string{"--user", "--map-root-user", "--mount", "sh", "-c", script, "sh", dir, path}
	out, err := command(t, dir, "unshare", append(words, "true")...).CombinedOutput()
	if err != nil {
		stacktest.Missing(t, fmt.Errorf("this test needs Linux with user namespaces: %w: %s", err, out))
	}
	return append([]string{"unshare"}, words...)
}
