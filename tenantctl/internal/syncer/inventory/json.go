package inventory

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tenantzone/tenantzone/internal/textfile"
)

// jsonGroup has values for names, because an inventory plugin's names are wrapped as its values are.
type jsonGroup struct {
	Hosts    []value              `json:"hosts"`
	Children []value              `json:"children"`
	Vars     variables            `json:"vars"`
	HostVars map[string]variables `json:"hostvars"` // Only _meta has these.
}

// UnmarshalJSON takes any JSON, and unwraps what Ansible marks as unsafe or encrypted.
func (v *value) UnmarshalJSON(raw []byte) error {
	var wrapped struct {
		Unsafe string `json:"__ansible_unsafe"`
		Vault  string `json:"__ansible_vault"`
	}
	*v = value{}
	switch {
	case json.Unmarshal(raw, &v.text) == nil, json.Unmarshal(raw, (*json.Number)(&v.text)) == nil:
	case json.Unmarshal(raw, &wrapped) != nil || wrapped.Unsafe+wrapped.Vault == "":
		*v = collection
	case wrapped.Vault != "":
		*v = encrypted
	default:
		v.text = wrapped.Unsafe
	}
	return nil
}

// readJSON reads what ansible-inventory --list prints, with or without --export, or else a YAML inventory in JSON's syntax.
func readJSON(inv *inventory, text string) error {
	lineAt := func(offset int) int { return 1 + strings.Count(text[:offset], "\n") }
	var groups map[string]json.RawMessage
	err := json.Unmarshal([]byte(text), &groups)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := lineAt(int(syntax.Offset))
		culprit, _ := utf8.DecodeRuneInString(text[max(syntax.Offset-1, 0):])
		return cmp.Or(textfile.CheckFence(text), textfile.CheckCharacters(string(culprit), line),
			fmt.Errorf("line %d: %w: save the whole output of ansible-inventory --list and nothing else; "+
				"JSON allows no comment, and no comma before a closing bracket", line, err))
	}
	if err != nil {
		return errors.New("the JSON is not an object of groups: " + useList)
	}
	if groups["_meta"] == nil {
		if err := readYAML(inv, text); err != nil {
			return fmt.Errorf("it has no _meta, as the output of ansible-inventory --list has, and is no YAML inventory either: %w", err)
		}
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		if err := inv.addJSON(inv.group(name), groups[name]); err != nil {
			return fmt.Errorf("group %q: %w", name, err)
		}
	}
	// A hidden character in a name would make its host seem gone. Ansible may have written the character as an escape.
	for _, name := range slices.Sorted(maps.Keys(inv.hosts)) {
		if textfile.CheckCharacters(name, 1) != nil {
			at := max(strings.Index(text, name), strings.Index(text, strconv.QuoteToASCII(name)), 0)
			return fmt.Errorf("host %+.80q: %w", name, textfile.CheckCharacters(name, lineAt(at)))
		}
	}
	return nil
}

func (inv *inventory) addJSON(g *group, raw json.RawMessage) error {
	var listed jsonGroup
	wellFormed := json.Unmarshal(raw, &listed.Hosts) == nil || json.Unmarshal(raw, &listed) == nil
	if !wellFormed || slices.ContainsFunc(slices.Concat(listed.Hosts, listed.Children), func(name value) bool { return name.text == "" }) {
		return errors.New("hosts and children must be lists of names, and variables objects: " + useList)
	}
	for _, child := range listed.Children {
		inv.group(child.text).parents[g] = true
	}
	for _, host := range listed.Hosts {
		if err := inv.addHosts(g, nil, host.text); err != nil {
			return err
		}
	}
	for host, own := range listed.HostVars {
		if err := inv.addHosts(inv.group(allGroup), own, host); err != nil {
			return err
		}
	}
	return g.set(listed.Vars)
}
