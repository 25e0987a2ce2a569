package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

// Anchors let a short file stand for a huge one, or for an endless one.
const (
	maxEntries = 5_000_000
	maxNesting = 100
)

// yamlReader walks the library's nodes. Decoding them into maps would lose their order, which decides between a host's
// entries, and would refuse a repeated key, which Ansible allows.
type yamlReader struct {
	*inventory
	entries int
}

// entry is one key of a mapping, and its value.
type entry struct{ key, node *yaml.Node }

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func readYAML(inv *inventory, text string) error {
	documents, err := textfile.ParseYAML(text)
	documents = slices.DeleteFunc(documents, func(document *yaml.Node) bool { return isNull(document.Content[0]) })
	if err != nil || len(documents) == 0 {
		return err
	}
	root := documents[0].Content[0]
	if root.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: an inventory maps groups to their hosts: begin with \"all:\"", root.Line)
	}
	if len(documents) > 1 {
		return fmt.Errorf("line %d: a second YAML document begins: join the two", documents[1].Content[0].Line)
	}
	return (&yamlReader{inventory: inv}).readGroups(root, nil, 0)
}

// mapping returns a node's entries with those of its merge keys. Of two with one key, the later wins.
func (r *yamlReader) mapping(node *yaml.Node, nesting int) ([]entry, error) {
	node = followAlias(node)
	r.entries += 1 + len(node.Content)/2
	switch {
	case r.entries > maxEntries || nesting > maxNesting:
		return nil, fmt.Errorf("line %d: the inventory nests too deep or repeats too much: check its anchors", node.Line)
	case isNull(node):
		return nil, nil
	case node.Kind != yaml.MappingNode:
		return nil, fmt.Errorf("line %d: expected \"name:\" entries here, not a list or a text", node.Line)
	}
	var merged, own []entry
	for pair := range slices.Chunk(node.Content, 2) {
		key, item := followAlias(pair[0]), followAlias(pair[1])
		if key.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a name is not plain text: put it, or the {{ template }} around it, in quotes", key.Line)
		}
		// Quotes do not make such a character harmless in a name.
		if err := textfile.CheckInvisible(key.Value, key.Line); err != nil {
			return nil, err
		}
		if key.ShortTag() != "!!merge" {
			own = append(own, entry{key, item})
			continue
		}
		sources := []*yaml.Node{item}
		if item.Kind == yaml.SequenceNode {
			sources = item.Content
		}
		for _, source := range slices.Backward(sources) { // The first of a list wins.
			entries, err := r.mapping(source, nesting+1)
			if err != nil {
				return nil, err
			}
			merged = append(merged, entries...)
		}
	}
	var entries []entry
	position := map[string]int{}
	for _, e := range append(merged, own...) {
		if i, seen := position[e.key.Value]; seen {
			entries[i] = e
			continue
		}
		position[e.key.Value] = len(entries)
		entries = append(entries, e)
	}
	return entries, nil
}

// members returns hosts or children, where one name may stand alone.
func (r *yamlReader) members(node *yaml.Node) ([]entry, error) {
	if node.Kind != yaml.ScalarNode || node.ShortTag() != "!!str" {
		return r.mapping(node, 0)
	}
	if strings.ContainsAny(node.Value, " \n") {
		return nil, fmt.Errorf("line %d: several names run together: end each with a colon", node.Line)
	}
	return []entry{{node, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: node.Line}}}, nil
}

func (r *yamlReader) variables(node *yaml.Node) (variables, error) {
	entries, err := r.mapping(node, 0)
	var given variables
	for _, e := range entries {
		switch {
		case strings.HasPrefix(e.node.Tag, "!vault"):
			given.set(e.key.Value, encrypted)
		case e.node.Kind != yaml.ScalarNode:
			given.set(e.key.Value, collection)
		case isNull(e.node):
			given.set(e.key.Value, value{})
		default:
			given.set(e.key.Value, value{text: e.node.Value})
		}
	}
	return given, err
}

func (r *yamlReader) readGroups(node *yaml.Node, parent *group, nesting int) error {
	if nesting > maxNesting {
		return fmt.Errorf("line %d: groups nest more than %d deep: check the anchors", node.Line, maxNesting)
	}
	children, err := r.members(node)
	if err != nil {
		return err
	}
	for _, child := range children {
		g, err := r.group(child.key.Value, parent)
		if err != nil {
			return fmt.Errorf("line %d: %w", child.key.Line, err)
		}
		if parent == nil && g.name == "plugin" && child.node.ShortTag() == "!!str" {
			return errors.New("this configures an inventory plugin: " + useList + " instead")
		}
		sections, err := r.mapping(child.node, 0)
		if err != nil {
			return err
		}
		for _, section := range sections {
			if err := r.readSection(g, section, nesting); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *yamlReader) readSection(g *group, section entry, nesting int) error {
	switch section.key.Value {
	case "children":
		return r.readGroups(section.node, g, nesting+1)
	case "hosts":
		return r.readHosts(g, section.node)
	case "vars":
		given, err := r.variables(section.node)
		return errors.Join(err, g.set(given))
	}
	// Ansible only warns, but the hosts that a typo hides would lose their names.
	return fmt.Errorf("line %d: group %q has %q, where only hosts, children and vars belong: mend the word or its indentation",
		section.node.Line, g.name, section.key.Value)
}

func (r *yamlReader) readHosts(g *group, node *yaml.Node) error {
	hosts, err := r.members(node)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		own, err := r.variables(host.node)
		if err != nil {
			return err
		}
		if err := textfile.CheckCharacters(host.key.Value, host.key.Line); err != nil {
			return err
		}
		if err := r.addPattern(host.key.Value, g, own); err != nil {
			return fmt.Errorf("line %d: %w", host.node.Line, err)
		}
	}
	return nil
}
