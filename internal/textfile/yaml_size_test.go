package textfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.yaml.in/yaml/v3"
)

func TestYAMLOfTooManyEntriesIsRefusedUnparsed(t *testing.T) {
	for _, entry := range []string{"a,", "- a\n", "a:\n", "? a\n", `"a":`, "a #\n", "---\n"} {
		_, err := ParseYAML("@" + strings.Repeat(entry, maxYAMLEntries+1))
		assert.ErrorContains(t, err, "more than 1500000 keys", entry)
	}
	assert.Equal(t, 1, countYAMLEntries("web-1-a: fd00::1#2"))
}

func FuzzNoYAMLHasManyMoreNodesThanEntries(f *testing.F) {
	for _, seed := range []string{"a: b", "{a,b,c}", `["a":1,"b":2]`, "- - - a", "? a\n? b", "[a: ,b: ]", "- &x a\n- {*x: b}"} {
		f.Add(seed)
	}
	var count func(*yaml.Node) int
	count = func(node *yaml.Node) int {
		nodes := 1
		for _, child := range node.Content {
			nodes += count(child)
		}
		return nodes
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := ParseYAML(text)
		nodes := 0
		for _, document := range documents {
			nodes += count(document)
		}
		assert.LessOrEqual(t, nodes, 3*countYAMLEntries(text)+2)
	})
}
