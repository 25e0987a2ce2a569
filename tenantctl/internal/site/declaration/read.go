package declaration

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

const (
	// maxSize is the most bytes in a site file.
	maxSize = 4 << 20
	// maxNodes bounds what aliases can make of a small file.
	maxNodes = 2_000_000
	// maxExpanded bounds their text likewise.
	maxExpanded = 64 << 20
	maxErrors   = 20
)

// endMarker matches a last line of three dots, after which only comments may come.
var endMarker = regexp.MustCompile(`\n\.\.\.([ \t]+#.*)?(\s*\n[ \t]*#.*)*\s*$`)

// ReadFile reads a site file from disk. Its error has one line for each mistake, which starts with the path.
func ReadFile(path string) (*Site, error) {
	text, err := textfile.Read(path, maxSize)
	if err != nil {
		return nil, err
	}
	site, err := Parse(text)
	if err != nil {
		return nil, fault.Usage("%s: %s", path, strings.ReplaceAll(err.Error(), "\n", "\n"+path+": "))
	}
	return site, nil
}

// Parse reads the text of a site file. Its error has one line for each mistake.
func Parse(text string) (*Site, error) {
	documents, err := textfile.ParseYAML(text)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 || isNull(documents[0].Content[0]) {
		return nil, errors.New("it is empty: declare config, pools or tenants")
	}
	if len(documents) > 1 {
		return nil, fmt.Errorf("line %d: a second document starts here: put the whole site in one", documents[1].Line)
	}
	r := &reader{}
	site := &Site{Complete: endMarker.MatchString(text)}
	site.Object = r.object(documents[0].Content[0], siteSchema, "config", func(node *yaml.Node) {
		config := r.object(node, configSchema, "", nil)
		site.Config = &config
	})
	if len(r.errors) > 0 {
		return nil, errors.Join(r.errors...)
	}
	return site, nil
}

// reader walks the nodes itself, because a decoder would take 010 for 8, and name no line for most mistakes.
type reader struct {
	errors []error
	// nodes and text count what has been read, each time that an alias leads to it.
	nodes, text int
}

func (r *reader) fail(node *yaml.Node, format string, args ...any) {
	if len(r.errors) < maxErrors {
		r.errors = append(r.errors, fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...)))
	}
}

// children returns what a node holds, with aliases followed.
func (r *reader) children(node *yaml.Node) []*yaml.Node {
	if r.nodes > maxNodes || r.text > maxExpanded {
		return nil
	}
	r.nodes += len(node.Content)
	if r.nodes > maxNodes {
		r.fail(node, "aliases make more than %d values of this file: use fewer", maxNodes)
		return nil
	}
	children := slices.Clone(node.Content)
	for i, child := range children {
		if child.Kind == yaml.AliasNode {
			children[i] = child.Alias
		}
		r.text += len(children[i].Value)
	}
	if r.text > maxExpanded {
		r.fail(node, "aliases make more than %d MiB of this file: use fewer", maxExpanded>>20)
		return nil
	}
	return children
}

// each calls visit for the entries of a mapping, and refuses a key that is repeated.
func (r *reader) each(node *yaml.Node, visit func(key, value *yaml.Node)) {
	lines := map[string]int{}
	for entry := range slices.Chunk(r.children(node), 2) {
		key := entry[0]
		if _, err := scalar(key); err != nil {
			r.fail(key, "a key: %v", err)
		} else if first, repeated := lines[key.Value]; repeated {
			r.fail(key, "%.80q is given on line %d too: keep one", key.Value, first)
		} else {
			lines[key.Value] = key.Line
			visit(key, entry[1])
		}
	}
}

// object reads a mapping. It may have one key beyond its schema's, which goes to readOther.
func (r *reader) object(node *yaml.Node, s *schema, other string, readOther func(*yaml.Node)) Object {
	o := Object{Line: node.Line, Fields: Fields{}, Lists: map[string][]Object{}}
	if node.Kind != yaml.MappingNode {
		r.fail(node, "%s needs lines of key: value, and has %s", s.noun, describe(node))
		return o
	}
	r.each(node, func(key, value *yaml.Node) {
		switch name := key.Value; {
		case s.fields[name] != nil:
			parsed, err := s.fields[name](r, value)
			if err != nil {
				r.fail(key, "%s: %v", name, err)
			}
			o.Fields[name] = parsed
		case s.lists[name] != nil:
			o.Lists[name] = r.objects(key, value, s.lists[name])
		case name == other && readOther != nil:
			readOther(value)
		default:
			known := slices.AppendSeq(slices.Collect(maps.Keys(s.fields)), maps.Keys(s.lists))
			if readOther != nil {
				known = append(known, other)
			}
			slices.Sort(known)
			r.fail(key, "%s has no key %.80q: its keys are %s", s.noun, name, strings.Join(known, ", "))
		}
	})
	return o
}

// objects reads a list whose entries each have a name.
func (r *reader) objects(key, node *yaml.Node, s *schema) []Object {
	if node.Kind != yaml.SequenceNode {
		r.fail(key, "%s needs a list, and has %s: start each %s with \"- name:\", or write [] for none",
			key.Value, describe(node), s.noun)
		return nil
	}
	var objects []Object
	lines := map[string]int{}
	for _, entry := range r.children(node) {
		var name Value
		named := false
		o := r.object(entry, s, "name", func(value *yaml.Node) {
			var err error
			name, err = text(s.name)(r, value)
			if err != nil {
				r.fail(value, "name: %v", err)
			}
			named = true
		})
		o.Name = name.Text()
		if first, repeated := lines[o.Name]; repeated && o.Name != "" {
			r.fail(entry, "%s %s is declared on line %d too: keep one", s.noun, o.Name, first)
		} else if !named && entry.Kind == yaml.MappingNode {
			r.fail(entry, "this %s has no name: give it one", s.noun)
		}
		lines[o.Name] = o.Line
		objects = append(objects, o)
	}
	return objects
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "lines of key: value"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(node):
		return "no value"
	case node.Tag == "!!str":
		return fmt.Sprintf("the text %.80q", node.Value)
	}
	return fmt.Sprintf("%.80q", node.Value)
}
