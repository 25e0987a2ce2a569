package inventory

import (
	"bytes"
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

// jsonGroup leaves its lists to each.
type jsonGroup struct {
	Hosts    json.RawMessage `json:"hosts"`
	Children json.RawMessage `json:"children"`
	Vars     variables       `json:"vars"`
	HostVars json.RawMessage `json:"hostvars"` // Only _meta has these.
}

var errShape = errors.New("hosts and children must be lists of names, and variables objects: " + useList)

// UnmarshalJSON takes an object. A struct would take its keys in any case, and Ansible does not.
func (v *variables) UnmarshalJSON(raw []byte) error {
	var all map[string]json.RawMessage
	if err := json.Unmarshal(raw, &all); err != nil {
		return err
	}
	for _, name := range []string{hostVariable, oldHostVariable, priorityVariable} {
		if all[name] != nil {
			var given value
			_ = given.UnmarshalJSON(all[name]) // It takes any JSON.
			v.set(name, given)
		}
	}
	return nil
}

// each calls visit for the items of a list, or with the opener { for the members of an object. It decodes one at a time, so
// that a limit stops it early. raw is valid JSON, or empty.
func each[T any](raw []byte, opener json.Delim, visit func(key string, item T) error) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	first, _ := decoder.Token()
	if first == nil {
		return nil
	}
	if first != opener {
		return errShape
	}
	for decoder.More() {
		var key string
		if opener == '{' {
			token, _ := decoder.Token()
			key, _ = token.(string)
		}
		var item T
		if decoder.Decode(&item) != nil {
			return errShape
		}
		if err := visit(key, item); err != nil {
			return err
		}
	}
	return nil
}

// eachName is each for a list of names. An inventory plugin's names are wrapped as its values are.
func eachName(raw []byte, visit func(name string) error) error {
	return each(raw, '[', func(_ string, name value) error {
		if name.text == "" {
			return errShape
		}
		return visit(name.text)
	})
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
	raw := []byte(text)
	var top struct {
		Meta *struct {
			HostVars map[string]struct{} `json:"hostvars"`
		} `json:"_meta"`
	}
	err := json.Unmarshal(raw, &top)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := lineAt(int(syntax.Offset))
		culprit, _ := utf8.DecodeRuneInString(text[max(syntax.Offset-1, 0):])
		return cmp.Or(textfile.CheckFence(text), textfile.CheckCharacters(string(culprit), line),
			fmt.Errorf("line %d: %w: save the whole output of ansible-inventory --list and nothing else; "+
				"JSON allows no comment, and no comma before a closing bracket", line, err))
	}
	if err != nil && top.Meta == nil { // A mistake inside _meta gets a better message below.
		return errors.New("the JSON is not an object of groups: " + useList)
	}
	if top.Meta == nil {
		if err := readYAML(inv, text); err != nil {
			return fmt.Errorf("it has no _meta, as the output of ansible-inventory --list has, and is no YAML inventory either: %w", err)
		}
		return nil
	}
	if len(top.Meta.HostVars) > maxHosts {
		return errTooMany // Reading the groups would find the same, and take four times as long.
	}
	err = each(raw, '{', func(name string, group json.RawMessage) error {
		if err := inv.addJSON(name, group); err != nil {
			return fmt.Errorf("group %q: %w", name, err)
		}
		return nil
	})
	if err != nil {
		return err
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

func (inv *inventory) addJSON(name string, raw json.RawMessage) error {
	g, err := inv.group(name, nil)
	if err != nil {
		return err
	}
	var listed jsonGroup
	if raw[0] == '[' {
		listed.Hosts = raw
	} else if json.Unmarshal(raw, &listed) != nil {
		return errShape
	}
	err = eachName(listed.Children, func(child string) error {
		_, err := inv.group(child, g)
		return err
	})
	if err != nil {
		return err
	}
	if err := eachName(listed.Hosts, func(host string) error { return inv.addHosts(g, variables{}, host) }); err != nil {
		return err
	}
	if err := each(listed.HostVars, '{', inv.describeHost); err != nil {
		return err
	}
	return g.set(listed.Vars)
}

// describeHost takes a host's entry in _meta. That is no group, so it does not count as one more listing of the host.
func (inv *inventory) describeHost(name string, own variables) error {
	if inv.hosts[name] == nil {
		inv.hosts[name] = &member{}
	}
	if len(inv.hosts) > maxHosts {
		return errTooMany
	}
	inv.hosts[name].variables.merge(own)
	return nil
}
