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

type jsonVariables map[string]json.RawMessage

type jsonGroup struct {
	Hosts    []jsonName               `json:"hosts"`
	Children []jsonName               `json:"children"`
	Vars     jsonVariables            `json:"vars"`
	HostVars map[string]jsonVariables `json:"hostvars"` // of _meta alone
}

// jsonName is wrapped as a value is, when an inventory plugin made it.
type jsonName string

func (n *jsonName) UnmarshalJSON(raw []byte) error {
	v := jsonValue(raw)
	if v.text == "" {
		return errors.New("a name is not text")
	}
	*n = jsonName(v.text)
	return nil
}

func jsonValue(raw json.RawMessage) value {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return value{text: text}
	}
	var number json.Number
	if json.Unmarshal(raw, &number) == nil {
		return value{text: number.String()}
	}
	var wrapped struct {
		Unsafe string `json:"__ansible_unsafe"`
		Vault  string `json:"__ansible_vault"`
	}
	if json.Unmarshal(raw, &wrapped) != nil || wrapped.Unsafe+wrapped.Vault == "" {
		return value{opaque: notText}
	}
	if wrapped.Vault != "" {
		return value{opaque: encrypted}
	}
	return value{text: wrapped.Unsafe}
}

// parseJSON reads what ansible-inventory --list prints, with or without
// --export, or else a YAML inventory that is written as JSON.
func parseJSON(text string) (*inventory, error) {
	var groups map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &groups); err != nil {
		if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
			line := 1 + strings.Count(text[:syntax.Offset], "\n")
			culprit, _ := utf8.DecodeRuneInString(text[max(syntax.Offset-1, 0):])
			if cause := cmp.Or(textfile.CheckFence(text), textfile.CheckCharacters(string(culprit), line)); cause != nil {
				return nil, cause
			}
			return nil, fmt.Errorf("line %d: %w: save the whole output of ansible-inventory --list and nothing else; "+
				"JSON allows no comment, and no comma before a closing bracket", line, err)
		}
		return nil, errors.New("the JSON is not an object of groups: give the output of ansible-inventory --list")
	}
	if groups["_meta"] == nil {
		inv, err := parseYAML(text)
		if err != nil {
			return nil, fmt.Errorf("it has no _meta, as the output of ansible-inventory --list has, and is no YAML inventory either: %w", err)
		}
		return inv, nil
	}
	inv := newInventory()
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		if err := inv.addJSON(name, groups[name]); err != nil {
			return nil, fmt.Errorf("group %q: %w", name, err)
		}
	}
	return inv, checkJSONNames(text, slices.Sorted(maps.Keys(inv.hosts)))
}

// checkJSONNames refuses a name with a hidden character, whose host would seem gone.
func checkJSONNames(text string, names []string) error {
	for _, name := range names {
		if textfile.CheckCharacters(name, 1) == nil {
			continue
		}
		// Ansible may have written the character as an escape.
		at := max(strings.Index(text, name), strings.Index(text, strconv.QuoteToASCII(name)), 0)
		return fmt.Errorf("host %+.80q: %w", name, textfile.CheckCharacters(name, 1+strings.Count(text[:at], "\n")))
	}
	return nil
}

func (inv *inventory) addJSON(name string, raw json.RawMessage) error {
	var listed jsonGroup
	if json.Unmarshal(raw, &listed.Hosts) != nil && json.Unmarshal(raw, &listed) != nil {
		return errors.New("hosts and children must be lists of names, and variables objects: give the output of ansible-inventory --list")
	}
	g := inv.group(name)
	for _, child := range listed.Children {
		inv.group(string(child)).parents[g] = true
	}
	var err error
	for variable, raw := range listed.Vars {
		err = errors.Join(err, g.set(variable, jsonValue(raw)))
	}
	for _, h := range listed.Hosts {
		if err := inv.addHost(string(h), g, nil); err != nil {
			return err
		}
	}
	for h, given := range listed.HostVars {
		own := variables{}
		for variable, raw := range given {
			own.set(variable, jsonValue(raw))
		}
		if err := inv.addHost(h, inv.group(everything), own); err != nil {
			return err
		}
	}
	return err
}
