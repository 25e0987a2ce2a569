package textfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestYAMLThatWouldFailOrBeMisreadNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\u00a0\u00a0b: 1\n":                  "line 2: there is a no-break space", // b would move to the top
		"a: 1\u00a0# one\n":                       "line 1: there is a no-break space", // the comment would join the value
		"a:\u00a01\n":                             "line 1: there is a no-break space",
		"a: 1\nb:\u00a02\nc: 3\n":                 "line 2: there is a no-break space",
		"a: 1\n  \u00a0\n":                        "line 2: there is a no-break space",
		"# \u00a0\na: '\u00a0'\nb: \"x\"\u00a0\n": "line 3: there is a no-break space",
		"a: [x,\u00a0y]\n":                        "line 1: there is a no-break space",
		"a: x\u200b\n":                            "line 1: there is a zero-width space",
		"a: “x”\n":                                "line 1: there is a typographic quote",
		"a:\n  – b: 1\n":                          "line 2: there is a typographic dash",
		"a:\n  – b: 1\n    c: 2\n":                "line 2: there is a typographic dash",
		"a: 1\nb\uff1a2\nc: 3\n":                  "line 2: there is a full-width character",
		"a: Bob’s\n\tb: 1\n":                      "no tabs",
		"a: Z\xfcrich\n":                          "not UTF-8",
		"```yaml\na: 1\n```\n":                    "line 1: this is a Markdown fence",
		"a: 1\n```\n":                             "line 2: this is a Markdown fence",
		"# site\n[config]\na = \"b\"\n":           "line 2: this looks like TOML or INI",
		"[[tenants]]\nname = \"a\"\n":             "line 1: this looks like TOML or INI",
		"tenant \"a\" {\n  index = 1\n}\n":        "line 1: this looks like HCL",
		"addr = \"https://a:8200\"\n":             "line 1: this looks like TOML, HCL or a shell's variables",
		"export BAO_ADDR=https://a\n":             "line 1: this looks like TOML, HCL or a shell's variables",
	} {
		_, err := ParseYAML(text)
		assert.ErrorContains(t, err, want, "%q", text)
	}
}

func TestCommentsQuotedValuesAndProseMayHoldAnyCharacter(t *testing.T) {
	for text, want := range map[string]string{
		"# x\u00a0y\na: b # \u200b\n": "b",
		"a: \"x\u00a0y\"\n":           "x\u00a0y",
		"a: 'x\n  y\u00a0z'\n":        "x y\u00a0z",
		"a: |\n  ```\u00a0\n":         "```\u00a0\n",
		"a: Bob’s “lab” – east\n":     "Bob’s “lab” – east",
	} {
		documents, err := ParseYAML(text)
		require.NoError(t, err, "%q", text)
		assert.Equal(t, want, documents[0].Content[0].Content[1].Value)
	}
}

func FuzzEveryYAMLDocumentHasATop(f *testing.F) {
	f.Add("a: [b, \"\u00a0\"] # c\n---\n- d\u200b\n")
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := ParseYAML(text)
		for _, document := range documents {
			require.Len(t, document.Content, 1)
		}
	})
}
