package upgrade

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/printer"

	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
)

// knownPolicy is a policy of this release, with its texts in earlier ones.
type knownPolicy struct {
	install.Policy
	earlier []string
}

// compare merges nothing into an edited policy. In OpenBao the most specific path wins, so even a rule that is only added
// could undo what the operator has denied.
func (k knownPolicy) compare(stored string) (PolicyChange, error) {
	change := PolicyChange{Name: k.Name, text: k.Text}
	isStored := func(text string) bool { return slices.Equal(strings.Fields(text), strings.Fields(stored)) }
	switch {
	case stored == "":
		change.State = PolicyAbsent
	case isStored(k.Text):
		change.State = PolicyCurrent
	case slices.ContainsFunc(k.earlier, isStored):
		change.State = PolicyUpdated
	default:
		lacks, err := k.lacking(stored)
		if err != nil {
			return change, fmt.Errorf("the policy %s cannot be read: %w", k.Name, err)
		}
		change.State, change.Lacks = PolicyEdited, lacks
		if lacks != "" {
			change.State = PolicyBehind
		}
	}
	return change, nil
}

// lacking returns this release's rule for each path on which stored still agrees with an earlier release, and not with this.
func (k knownPolicy) lacking(stored string) (string, error) {
	theirs, err := parseRules(stored)
	if err != nil {
		return "", err
	}
	ours, err := parseRules(k.Text)
	if err != nil {
		return "", err
	}
	lacks := map[string]string{}
	for _, text := range k.earlier {
		earlier, err := parseRules(text)
		if err != nil {
			return "", err
		}
		for _, path := range slices.Concat(slices.Collect(maps.Keys(ours)), slices.Collect(maps.Keys(earlier))) {
			if !theirs[path].equals(earlier[path]) || theirs[path].equals(ours[path]) {
				continue
			}
			lacks[path] = ours[path].text
			if lacks[path] == "" {
				lacks[path] = fmt.Sprintf("# Take out the rule for %q.", path)
			}
		}
	}
	var texts []string
	for _, path := range slices.Sorted(maps.Keys(lacks)) {
		texts = append(texts, lacks[path])
	}
	return strings.Join(texts, "\n\n"), nil
}

// rule is what a policy says about one path. The zero rule says nothing.
type rule struct {
	text     string
	settings map[string]any
}

func (r rule) equals(other rule) bool { return reflect.DeepEqual(r.settings, other.settings) }

// parseRules reads a policy with the library that OpenBao reads it with, so JSON works too.
func parseRules(policy string) (map[string]rule, error) {
	file, err := hcl.Parse(policy)
	if err != nil {
		return nil, err
	}
	rules := map[string]rule{}
	list, _ := file.Node.(*ast.ObjectList) // The root of a file is always a list.
	for _, item := range list.Items {
		if len(item.Keys) < 2 || item.Keys[0].Token.Value() != "path" {
			continue
		}
		var parsed rule
		if err := hcl.DecodeObject(&parsed.settings, item.Val); err != nil {
			return nil, err
		}
		var text strings.Builder
		if err := printer.Fprint(&text, item); err != nil {
			return nil, err
		}
		parsed.text = text.String()
		rules[fmt.Sprint(item.Keys[1].Token.Value())] = parsed
	}
	return rules, nil
}
