package build_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	headingLine = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	// A link or a picture is written as [text](target), as an HTML attribute, or as the definition "[name]: target".
	linkTarget = regexp.MustCompile(`(?m)(?:\]\(|\b(?:src|href)="|^\[[^\]]+\]: +)([^)"\s]+)`)

	readme = filepath.Join(repo, "README.md")
)

// link is where a page points: a file or directory, and maybe a heading in it.
type link struct{ path, anchor string }

// manualPages lists every Markdown file that git tracks or would track, but for the inputs of tests.
func manualPages(t *testing.T) (pages []string) {
	if _, err := os.Stat(filepath.Join(repo, ".git")); err != nil {
		t.Skip("the pages are listed by git, so this test needs a checkout")
	}
	listing := run(t, repo, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.md", ":!*/testdata/*")
	for _, name := range strings.FieldsFunc(listing, func(r rune) bool { return r == 0 }) {
		pages = append(pages, filepath.Join(repo, name))
	}
	require.Contains(t, pages, readme)
	return pages
}

func prose(t *testing.T, page string) string { return fencedCode.ReplaceAllString(read(t, page), "") }

// linksOf returns the links and pictures of a page. It leaves out the links to other sites.
func linksOf(t *testing.T, page string) (links []link) {
	for _, match := range linkTarget.FindAllStringSubmatch(prose(t, page), -1) {
		path, anchor, _ := strings.Cut(match[1], "#")
		switch {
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

func TestEveryPageAndPictureCanBeReachedFromTheReadme(t *testing.T) {
	reached := []string{readme}
	for i := 0; i < len(reached); i++ {
		if filepath.Ext(reached[i]) != ".md" {
			continue
		}
		for _, l := range linksOf(t, reached[i]) {
			if !slices.Contains(reached, l.path) {
				reached = append(reached, l.path)
			}
		}
	}
	files := manualPages(t)
	for _, picture := range strings.Fields(run(t, repo, "git", "ls-files", "--cached", "--others", "docs/*.svg")) {
		files = append(files, filepath.Join(repo, picture))
	}
	for _, file := range files {
		assert.True(t, slices.Contains(reached, file), "no chain of links leads from README.md to %s", file)
	}
}

func TestEveryPageThatCodeNamesExists(t *testing.T) {
	pages := manualPages(t)
	mentions := run(t, repo, "git", "grep", "--only-matching", "-E", `docs/[a-z/-]+\.md`, "--", ":!*.md")
	for mention := range strings.Lines(mentions) {
		file, page, _ := strings.Cut(strings.TrimSpace(mention), ":")
		assert.True(t, slices.Contains(pages, filepath.Join(repo, page)), "%s names %s, which does not exist", file, page)
	}
}
