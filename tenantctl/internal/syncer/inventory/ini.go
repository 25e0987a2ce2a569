package inventory

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/google/shlex"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

// Ansible's format only looks like INI. Its sections hold shell words and not keys, and the host [2001:db8::7]:22 is no
// section, so a library for INI misreads it.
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

func readINI(inv *inventory, text string) error {
	if err := textfile.CheckFence(text); err != nil {
		return err
	}
	r := iniReader{inventory: inv, current: inv.rest, declared: map[string]bool{allGroup: true, ungrouped: true}}
	for number, line := range textfile.Lines(text) {
		line = strings.TrimSpace(line)
		if isBlankOrComment(line) {
			continue
		}
		// A hidden character in a name would make a host seem gone. One in a value matters only if the line fails.
		names, lineErr := r.readLine(line)
		if lineErr != nil {
			names = line
		}
		if err := textfile.CheckCharacters(names, number); err != nil {
			return err
		}
		if lineErr != nil {
			return fmt.Errorf("line %d: %w", number, lineErr)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.groups)) {
		if !r.declared[name] {
			return fmt.Errorf("group %q has no section of its own: add one, or mend the name", name)
		}
	}
	return nil
}

// readLine returns the names of the line's group, host and variables.
func (r *iniReader) readLine(line string) (names string, err error) {
	if match := sectionLine.FindStringSubmatch(line); match != nil {
		r.current, err = r.group(match[1], nil)
		if err != nil {
			return "", err
		}
		r.kind = match[2]
		if !slices.Contains([]string{"", "hosts", "children", "vars"}, r.kind) {
			return "", fmt.Errorf("a section ends in :vars, :children or nothing, not in %q", r.kind)
		}
		r.declared[match[1]] = r.declared[match[1]] || r.kind != "vars"
		return strings.Join(strings.Fields(match[1]), " "), nil
	}
	switch {
	case line[0] == '[' && line[len(line)-1] == ']':
		return "", errors.New("write a section as [group], with no spaces in it")
	case r.kind == "vars":
		name, text, found := strings.Cut(line, "=")
		if !found {
			return "", errors.New("write a variable as name=value")
		}
		name = strings.TrimSpace(name)
		var given variables
		given.set(name, iniValue(text))
		return name, r.current.set(given)
	case r.kind == "children":
		match := childLine.FindStringSubmatch(line)
		if match == nil {
			return "", errors.New("list one group a line under :children")
		}
		_, err = r.group(match[1], r.current)
		return strings.Join(strings.Fields(match[1]), " "), err
	}
	return r.readHost(line)
}

// readHost never quotes a variable in an error, since it may be a password.
func (r *iniReader) readHost(line string) (names string, err error) {
	words, err := splitWords(line)
	switch {
	case err != nil:
		return "", errors.New("a quote is not closed, or the line ends in a backslash: keep each host on one line")
	case len(words) == 0 || words[0] == "---" || (strings.HasSuffix(words[0], ":") && !strings.HasSuffix(words[0], "::")):
		return "", errors.New("this is no host of an INI inventory: if the file is YAML, end its name in .yml")
	case strings.Contains(words[0], "="):
		return "", errors.New("a variable stands where a host should: put the host first, or use a [group:vars] section")
	case strings.ContainsAny(words[0], ",;|"):
		return "", errors.New("this looks like a row of CSV or of a table: " + useHostLine)
	}
	var own variables
	for i, word := range words[1:] {
		name, text, found := strings.Cut(word, "=")
		if !found || name == "" {
			return "", fmt.Errorf(
				"word %d is not name=value: put no spaces around =, quote a value that has some, and start a comment with #", i+2)
		}
		own.set(name, iniValue(text))
		words[i+1] = name
	}
	return strings.Join(words, " "), r.addPattern(words[0], r.current, own)
}

// splitWords cuts a line as a shell would. Most lines need none of its rules, and are cut ten times faster without them.
func splitWords(line string) ([]string, error) {
	special := func(r rune) bool { return r == '"' || r == '\'' || r == '\\' || r == '#' || r > unicode.MaxASCII }
	if !strings.ContainsFunc(line, special) {
		return strings.Fields(line), nil
	}
	return shlex.Split(pythonSyntax.ReplaceAllStringFunc(line, toShellSyntax))
}

var (
	// pythonSyntax matches an escape, quoted text, a comment, or any kind of space.
	pythonSyntax  = regexp.MustCompile(`\\.|'[^']*'|"(?:\\.|[^"\\])*"|#.*|[\pZ\v\f\x{85}]`)
	keepBackslash = strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `\`, `\\`)
)

// toShellSyntax makes up for the ways in which Python's shlex, which Ansible uses, differs from Go's. There a # starts a
// comment even inside a word, and within double quotes a backslash escapes only itself and the quote.
func toShellSyntax(match string) string {
	switch match[0] {
	case '"':
		return keepBackslash.Replace(match)
	case '\'', '\\':
		return match
	}
	return " "
}

func iniValue(text string) value {
	text = strings.TrimSpace(text)
	if match := literal.FindStringSubmatch(text); match != nil {
		text = match[1] + match[2] + match[3]
	}
	return value{text: text}
}
