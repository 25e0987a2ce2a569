package stacktest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

var codeBlock = regexp.MustCompile("(?s)```([a-z]*)\n(.*?)```")

// Recipes returns the code blocks of a page in docs/, from a heading such as "## lego" to the next below the title.
// A language that is not empty picks among them.
func Recipes(t *testing.T, page, heading, language string) (blocks []string) {
	t.Helper()
	repo, err := stack.Repo()
	require.NoError(t, err)
	text, err := os.ReadFile(filepath.Join(repo, "docs", page))
	require.NoError(t, err)
	_, section, found := strings.Cut(string(text), "\n"+heading+"\n")
	require.True(t, found, "%s has no heading %q", page, heading)
	section, _, _ = strings.Cut(section, "\n##")
	for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
		if language == "" || block[1] == language {
			blocks = append(blocks, block[2])
		}
	}
	return blocks
}
