package build_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	headingLine = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	linkTarget  = regexp.MustCompile(`\]\(([^)]*)\)`)
)

// link is where a page points: a file or directory, and maybe a heading in it.
type link struct{ path, anchor string }

func manualPages(t *testing.T) (pages []string) {
	for _, pattern := range []string{"README.md", "docs/*.md", "*/README.md", "deploy/*/README.md"} {
		found, err := filepath.Glob(filepath.Join(repo, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		pages = append(pages, found...)
	}
	return pages
}

func prose(t *testing.T, page string) string { return fencedCode.ReplaceAllString(read(t, page), "") }

// linksOf leaves out the links to other sites.
func linksOf(t *testing.T, page string) (links []link) {
	for _, match := range linkTarget.FindAllStringSubmatch(prose(t, page), -1) {
		switch path, anchor, _ := strings.Cut(match[1], "#"); {
		case strings.Contains(path, "://"):
		case path == "":
			links = append(links, link{page, anchor})
		default:
			links = append(links, link{filepath.Join(filepath.Dir(page), path), anchor})
		}
	}
	return links
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(t *testing.T, page string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range headingLine.FindAllStringSubmatch(prose(t, page), -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		anchor := name
		if seen[name] > 0 {
			anchor = fmt.Sprintf("%s-%d", name, seen[name])
		}
		seen[name]++
		anchors = append(anchors, anchor)
	}
	return anchors
}

func TestEveryLinkInTheManualFindsItsFileAndHeading(t *testing.T) {
	for _, page := range manualPages(t) {
		for _, l := range linksOf(t, page) {
			_, err := os.Stat(l.path)
			if assert.NoError(t, err, "a link in %s", page) && l.anchor != "" {
				assert.Contains(t, anchorsOf(t, l.path), l.anchor, "a link from %s to %s", page, l.path)
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	readme := filepath.Join(repo, "README.md")
	linked := []string{readme}
	for _, l := range linksOf(t, readme) {
		linked = append(linked, l.path)
	}
	assert.Subset(t, linked, manualPages(t))
}
