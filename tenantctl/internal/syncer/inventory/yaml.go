package inventory

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

// Anchors let a short file stand for a huge one, or for an endless one.
const (
	maxEntries = 5_000_000
	maxNesting = 100
)

type yamlReader struct {
	*inventory
	entries int
}

type entry struct {
	key  string
	line int // of the key
	node *yaml.Node
}

func parseYAML(text string) (*inventory, error) {
	r := yamlReader{inventory: newInventory()}
	documents, err := textfile.ParseYAML(text)
	if err != nil {
		return nil, err
	}
	read := false
	for _, document := range documents {
		root := document.Content[0]
		if root.ShortTag() == "!!null" {
			continue
		}
		if read {
			return nil, fmt.Errorf("line %d: a second YAML document begins: join the two", root.Line)
		}
		read = true
		if root.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("line %d: an inventory maps groups to their hosts: begin with \"all:\"", root.Line)
		}
		if err := r.children(root, nil, 0); err != nil {
			return nil, err
		}
	}
	return r.inventory, nil
}

func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// mapping returns a node's entries with those of its merge keys. Of two with
// one key, the later wins.
func (r *yamlReader) mapping(node *yaml.Node, nesting int) ([]entry, error) {
	node = target(node)
	if r.entries += 1 + len(node.Content)/2; r.entries > maxEntries || nesting > maxNesting {
		return nil, fmt.Errorf("line %d: the inventory nests too deep or repeats too much: check its anchors", node.Line)
	}
	if node.ShortTag() == "!!null" {
		return nil, nil
	}
	if node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: expected \"name:\" entries here, not a list or a text", node.Line)
	}
	var merged, own []entry
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, item := target(node.Content[i]), target(node.Content[i+1])
		if key.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a name is not plain text: put it, or the {{ template }} around it, in quotes", key.Line)
		}
		// Quotes do not make such a character harmless in a name.
		if err := textfile.CheckInvisible(key.Value, key.Line); err != nil {
			return nil, err
		}
		if key.ShortTag() != "!!merge" {
			own = append(own, entry{key.Value, key.Line, item})
			continue
		}
		sources := []*yaml.Node{item}
		if item.Kind == yaml.SequenceNode {
			sources = item.Content
		}
		for j := len(sources) - 1; j >= 0; j-- {
			entries, err := r.mapping(sources[j], nesting+1)
			if err != nil {
				return nil, err
			}
			merged = append(merged, entries...)
		}
	}
	var entries []entry
	place := map[string]int{}
	for _, e := range append(merged, own...) {
		if i, seen := place[e.key]; seen {
			entries[i] = e
			continue
		}
		place[e.key] = len(entries)
		entries = append(entries, e)
	}
	return entries, nil
}

// members reads hosts or children, where one name may stand alone.
func (r *yamlReader) members(node *yaml.Node) ([]entry, error) {
	if node.Kind != yaml.ScalarNode || node.ShortTag() != "!!str" {
		return r.mapping(node, 0)
	}
	if strings.ContainsAny(node.Value, " \n") {
		return nil, fmt.Errorf("line %d: several names run together: end each with a colon", node.Line)
	}
	return []entry{{node.Value, node.Line, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: node.Line}}}, nil
}

func (r *yamlReader) children(node *yaml.Node, parent *group, nesting int) error {
	if nesting > maxNesting {
		return fmt.Errorf("line %d: groups nest more than %d deep: check the anchors", node.Line, maxNesting)
	}
	children, err := r.members(node)
	if err != nil {
		return err
	}
	for _, child := range children {
		if parent == nil && child.key == "plugin" && child.node.ShortTag() == "!!str" {
			return errors.New("this configures an inventory plugin: give the output of ansible-inventory --list instead")
		}
		g := r.group(child.key)
		if parent != nil {
			g.parents[parent] = true
		}
		sections, err := r.mapping(child.node, 0)
		if err != nil {
			return err
		}
		for _, section := range sections {
			if err := r.section(g, section, nesting); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *yamlReader) section(g *group, section entry, nesting int) error {
	switch section.key {
	case "children":
		return r.children(section.node, g, nesting+1)
	case "hosts":
		return r.hostsOf(g, section.node)
	case "vars":
		entries, err := r.mapping(section.node, 0)
		for _, e := range entries {
			err = errors.Join(err, g.set(e.key, yamlValue(e.node)))
		}
		return err
	}
	// Ansible only warns, but hosts that a slip hides would lose their names.
	return fmt.Errorf("line %d: group %q has %q, where only hosts, children and vars belong: mend the word or its indentation",
		section.node.Line, g.name, section.key)
}

func (r *yamlReader) hostsOf(g *group, node *yaml.Node) error {
	hosts, err := r.members(node)
	if err != nil {
		return err
	}
	for _, h := range hosts {
		entries, err := r.mapping(h.node, 0)
		if err != nil {
			return err
		}
		if err := textfile.CheckCharacters(h.key, h.line); err != nil {
			return err
		}
		own := variables{}
		for _, e := range entries {
			own.set(e.key, yamlValue(e.node))
		}
		if err := r.add(h.key, g, own); err != nil {
			return fmt.Errorf("line %d: %w", h.node.Line, err)
		}
	}
	return nil
}

func yamlValue(node *yaml.Node) value {
	switch {
	case strings.HasPrefix(node.Tag, "!vault"):
		return value{opaque: encrypted}
	case node.Kind != yaml.ScalarNode:
		return value{opaque: notText}
	case node.ShortTag() == "!!null":
		return value{}
	}
	return value{text: node.Value}
}
