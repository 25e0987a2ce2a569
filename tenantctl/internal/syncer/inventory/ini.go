package inventory

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

var (
	sectionLine = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$`)
	childLine   = regexp.MustCompile(`^([^:\]\s]+)\s*(?:#.*)?$`)
	// Ansible reads a value as a Python literal where it is one.
	literal = regexp.MustCompile(`^(?:"([^"\\]*)"|'([^'\\]*)'|([+-]?[0-9]+))\s*(?:#.*)?$`)
)

type iniReader struct {
	*inventory
	current *group
	kind    string
	// declared is false for a group that only vars or children have named.
	declared map[string]bool
}

func parseINI(text string) (*inventory, error) {
	if err := textfile.CheckFence(text); err != nil {
		return nil, err
	}
	r := iniReader{inventory: newInventory(), declared: map[string]bool{everything: true, ungrouped: true}}
	r.current = r.group(ungrouped)
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		failure := r.line(line)
		// A hidden character in a name would make a host seem gone. One in a value matters only if the line fails.
		checked := line
		if failure == nil {
			checked = r.namesIn(line)
		}
		if err := textfile.CheckCharacters(checked, i+1); err != nil {
			return nil, err
		}
		if failure != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, failure)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.groups)) {
		if !r.declared[name] {
			return nil, fmt.Errorf("group %q has no section of its own: add one, or mend the name", name)
		}
	}
	return r.inventory, nil
}

// namesIn returns a line that was read well, without its values and its comment.
func (r *iniReader) namesIn(line string) string {
	if r.kind == "vars" && !sectionLine.MatchString(line) {
		name, _, _ := strings.Cut(line, "=")
		return strings.TrimSpace(name)
	}
	words, _ := split(line)
	for i, word := range words {
		words[i], _, _ = strings.Cut(word, "=")
	}
	return strings.Join(words, " ")
}

func (r *iniReader) line(line string) error {
	if match := sectionLine.FindStringSubmatch(line); match != nil {
		r.current, r.kind = r.group(match[1]), match[2]
		switch r.kind {
		case "", "hosts", "children":
			r.declared[match[1]] = true
		case "vars":
		default:
			return fmt.Errorf("a section ends in :vars, :children or nothing, not in %q", r.kind)
		}
		return nil
	}
	if line[0] == '[' && line[len(line)-1] == ']' {
		return errors.New("write a section as [group], with no spaces in it")
	}
	switch r.kind {
	case "vars":
		name, text, found := strings.Cut(line, "=")
		if !found {
			return errors.New("write a variable as name=value")
		}
		return r.current.set(strings.TrimSpace(name), iniValue(text))
	case "children":
		match := childLine.FindStringSubmatch(line)
		if match == nil {
			return errors.New("list one group a line under :children")
		}
		r.group(match[1]).parents[r.current] = true
		return nil
	}
	return r.hostLine(line)
}

// hostLine never quotes a variable in an error, since it may be a password.
func (r *iniReader) hostLine(line string) error {
	words, err := split(line)
	if err != nil {
		return err
	}
	if len(words) == 0 || words[0] == "---" || (strings.HasSuffix(words[0], ":") && !strings.HasSuffix(words[0], "::")) {
		return errors.New("this is no host of an INI inventory: if the file is YAML, end its name in .yml")
	}
	if strings.Contains(words[0], "=") {
		return errors.New("a variable stands where a host should: put the host first, or use a [group:vars] section")
	}
	if strings.ContainsAny(words[0], ",;|") {
		return errors.New("this looks like a row of CSV or of a table: write each host as NAME ansible_host=ADDRESS")
	}
	own := variables{}
	for i, word := range words[1:] {
		name, text, found := strings.Cut(word, "=")
		if !found || name == "" {
			return fmt.Errorf("word %d is not name=value: put no spaces around =, quote a value that has some, and start a comment with #", i+2)
		}
		own.set(name, iniValue(text))
	}
	return r.add(words[0], r.current, own)
}

func iniValue(text string) value {
	text = strings.TrimSpace(text)
	if match := literal.FindStringSubmatch(text); match != nil {
		text = match[1] + match[2] + match[3]
	}
	return value{text: text}
}

// split follows Python's shlex, where # starts a comment even inside a word.
func split(line string) ([]string, error) {
	var (
		words           []string
		word            strings.Builder
		quote           rune
		inWord, escaped bool
	)
	end := func() {
		if inWord {
			words = append(words, word.String())
		}
		word.Reset()
		inWord = false
	}
	for _, c := range line {
		switch {
		case escaped:
			if quote != 0 && c != quote && c != '\\' {
				word.WriteByte('\\')
			}
			word.WriteRune(c)
			escaped = false
		case c == '\\' && quote != '\'':
			escaped, inWord = true, true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(c)
		case c == '"' || c == '\'':
			quote, inWord = c, true
		case c == '#':
			end()
			return words, nil
		case unicode.IsSpace(c):
			end()
		default:
			word.WriteRune(c)
			inWord = true
		}
	}
	if quote != 0 || escaped {
		return nil, errors.New("a quote is not closed, or the line ends in a backslash: keep each host on one line")
	}
	end()
	return words, nil
}
