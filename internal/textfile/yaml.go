package textfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// ParseYAML returns the documents in text. Its error names the cause where that is a Markdown fence, another format, or a
// character that CheckCharacters knows. YAML takes a no-break space for a letter, so one in unquoted text is refused even
// where the file parses: it would change the nesting, or draw a comment into a value.
func ParseYAML(text string) ([]*yaml.Node, error) {
	if err := checkYAMLSize(text); err != nil {
		return nil, err
	}
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		document := new(yaml.Node)
		err := decoder.Decode(document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, explainSyntax(text, err)
		}
		if err := checkDocument(text, document); err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

func checkDocument(text string, document *yaml.Node) error {
	if err := checkUnquoted(text, document); err != nil {
		return err
	}
	// To YAML, lines of key = value are one long string, and a TOML table's header is a list.
	top := document.Content[0]
	if top.Kind == yaml.MappingNode || top.Tag == "!!null" {
		return nil
	}
	return checkFormat(text)
}

// checkUnquoted looks at the unquoted keys and values under node.
func checkUnquoted(text string, node *yaml.Node) error {
	for _, child := range node.Content {
		if err := checkUnquoted(text, child); err != nil {
			return err
		}
	}
	const quoted = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle | yaml.LiteralStyle | yaml.FoldedStyle
	if node.Kind != yaml.ScalarNode || node.Style&quoted != 0 {
		return nil
	}
	// Only at the start does a quote or a dash mean something to YAML. Further on it is prose.
	first, _ := utf8.DecodeRuneInString(node.Value)
	if err := CheckCharacters(string(first), node.Line); err != nil {
		return err
	}
	if !strings.ContainsFunc(node.Value, invisible) {
		return nil
	}
	// A value can span lines, which YAML has joined, so the character's own line is looked up in the text.
	for range node.Line - 1 {
		_, text, _ = strings.Cut(text, "\n")
	}
	if err := CheckInvisible(withoutCommentsAndQuotes(text), node.Line); err != nil {
		return err
	}
	return CheckInvisible(node.Value, node.Line)
}

var commentOrQuote = regexp.MustCompile(`(?m)(^|[ \t])#.*|(^|[ \t\[{,:])("(\\.|[^"\\\n])*"|'[^'\n]*')`)

// withoutCommentsAndQuotes keeps the line numbers. It is a rough cut, which only ever chooses between messages.
func withoutCommentsAndQuotes(text string) string {
	return commentOrQuote.ReplaceAllString(text, " ")
}

// syntaxLike finds a look-alike that begins a word, or a full-width character: what YAML would have taken for syntax.
var syntaxLike = regexp.MustCompile(`(?m)^[ \t]*[^\x00-\x7f]|[:,\[{-][ \t]+[^\x00-\x7f]|[\x{ff00}-\x{ff5e}]`)

// maxLookAlikes bounds the search in a file that is all one line.
const maxLookAlikes = 10_000

// explainSyntax prefers a cause that the user cannot see in the parser's own message.
func explainSyntax(text string, parserErr error) error {
	if err := checkFormat(text); err != nil {
		return err
	}
	bare := withoutCommentsAndQuotes(text)
	if err := CheckInvisible(bare, 1); err != nil {
		return err
	}
	for number, line := range Lines(bare) {
		if err := CheckCharacters(strings.Join(syntaxLike.FindAllString(line, maxLookAlikes), ""), number); err != nil {
			return err
		}
	}
	if !utf8.ValidString(text) {
		return errors.New("it is not UTF-8: save it as UTF-8")
	}
	return fmt.Errorf("%s: mend the YAML: indent with spaces and no tabs, and quote text that starts with * or @",
		strings.TrimPrefix(parserErr.Error(), "yaml: "))
}

var (
	fence = regexp.MustCompile("(?m)^ {0,3}(```|~~~)")
	// otherFormats are told by how the first line that is no comment begins.
	otherFormats = []struct {
		name  string
		start *regexp.Regexp
	}{
		{"TOML or INI", regexp.MustCompile(`^\[\[?[\w."-]+\]\]?\s*(#.*)?$`)},
		{"HCL", regexp.MustCompile(`^[\w-]+(\s+"[^"]*")*\s*\{`)},
		{"TOML, HCL or a shell's variables", regexp.MustCompile(`^(export\s+)?[\w.-]+\s*=`)},
	}
)

// CheckFence refuses text that was copied from Markdown together with its fence.
func CheckFence(text string) error {
	// The expression takes a second for a large file, and this does not.
	if !strings.Contains(text, "```") && !strings.Contains(text, "~~~") {
		return nil
	}
	at := fence.FindStringIndex(text)
	if at == nil {
		return nil
	}
	line := 1 + strings.Count(text[:at[0]], "\n")
	return fmt.Errorf("line %d: this is a Markdown fence: keep only what is between the fences", line)
}

func checkFormat(text string) error {
	if err := CheckFence(text); err != nil {
		return err
	}
	for number, line := range Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") {
			continue
		}
		for _, format := range otherFormats {
			if format.start.MatchString(line) {
				return fmt.Errorf("line %d: this looks like %s: write the file as YAML, in lines of key: value", number, format.name)
			}
		}
		break
	}
	return nil
}
