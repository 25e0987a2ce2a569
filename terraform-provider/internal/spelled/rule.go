// Package spelled keeps a difference of spelling from showing as a change. OpenTofu compares text, and the engine answers in
// its own spelling: 3600 for 1h, and example.net for Example.NET.
//
// The framework's semantic types would do so for answers alone. A Rule also does it for the plan, which is therefore
// empty after an import too.
package spelled

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/internal/bytesize"
	"github.com/tenantzone/tenantzone/internal/spelling"
)

// Rule checks one kind of text, and gives all its spellings one form, which the engine takes. It is a validator and a
// plan modifier for a string, a set of strings and a list of strings.
type Rule spelling.Func

// The kinds of text. The form of a Duration is its seconds, and that of a Size its bytes.
var (
	Verbatim      = Rule(func(typed string) (string, error) { return typed, nil })
	Label         = Rule(spelling.PathLabel)
	TenantName    = Rule(spelling.TenantName)
	HostName      = Rule(spelling.HostName)
	Prefix        = Rule(spelling.Prefix)
	ReversePrefix = Rule(spelling.ReversePrefix)
	Mailbox       = Rule(spelling.Mailbox)
	Identity      = Rule(spelling.Identity)
	Pattern       = Rule(spelling.Pattern)
	RecordType    = Rule(spelling.RecordType)
	Address       = withoutUsualPort(spelling.Address)
	Endpoint      = withoutUsualPort(spelling.Endpoint)
	Duration      = Rule(duration)
	Size          = Rule(size)
)

func withoutUsualPort(spell spelling.Func) Rule {
	return func(typed string) (string, error) {
		text, err := spell(typed)
		// An IPv6 address with no port may end in :53 too.
		hasPort := strings.Count(text, ":") == 1 || strings.HasPrefix(text, "[")
		if !hasPort {
			return text, err
		}
		if host, usual := strings.CutSuffix(text, ":53"); usual {
			return strings.Trim(host, "[]"), err
		}
		return text, err
	}
}

func duration(typed string) (string, error) {
	seconds, ok := spelling.Seconds(typed)
	if !ok {
		return "", fmt.Errorf("%.80q is not a usable time: give whole seconds, or a time such as 90m, 12h or 30d", typed)
	}
	return strconv.FormatInt(seconds, 10), nil
}

func size(typed string) (string, error) {
	bytes, err := bytesize.Parse(typed)
	if err != nil {
		return "", fmt.Errorf("%.80q is not a size: %w", typed, err)
	}
	return strconv.Itoa(bytes), nil
}

// Collection is a set or a list of strings.
type Collection interface {
	attr.Value
	Elements() []attr.Value
}

// form returns text that breaks the rule as it is. The validator or the engine says what is wrong with it.
func (r Rule) form(typed string) string {
	text, err := r(strings.TrimSpace(typed))
	if err != nil {
		return typed
	}
	return text
}

// forms drops repeats, as the engine does. It never returns nil, which in a request would mean "no change".
func (r Rule) forms(typed []string) []string {
	texts, seen := []string{}, map[string]bool{}
	for _, entry := range typed {
		text := r.form(entry)
		if !seen[text] {
			seen[text] = true
			texts = append(texts, text)
		}
	}
	return texts
}

// Text returns a value for a request. It is empty if the value is null or unknown.
func (r Rule) Text(value types.String) string { return r.form(value.ValueString()) }

// Number is Text for a Duration or a Size.
func (r Rule) Number(value types.String) int64 {
	number, _ := strconv.ParseInt(r.Text(value), 10, 64) // The validator has passed it.
	return number
}

// Texts returns the entries for a request. It is empty, and not nil, if the value is null or unknown.
func (r Rule) Texts(value Collection) []string {
	typed, _ := entries(value)
	return r.forms(typed)
}

// String returns the value for the state: prior if that means the same as live.
func (r Rule) String(prior types.String, live string) types.String {
	if known(prior) && r.Text(prior) == r.form(live) {
		return prior
	}
	return types.StringValue(live)
}

// Set is String for entries whose order means nothing.
func (r Rule) Set(prior types.Set, live []string) types.Set {
	typed, complete := entries(prior)
	if complete && slices.Equal(slices.Sorted(slices.Values(r.forms(typed))), slices.Sorted(slices.Values(r.forms(live)))) {
		return prior
	}
	return SetOf(live)
}

// List is String for entries whose order counts.
func (r Rule) List(prior types.List, live []string) types.List {
	typed, complete := entries(prior)
	if complete && slices.Equal(r.forms(typed), r.forms(live)) {
		return prior
	}
	return types.ListValueMust(types.StringType, values(live))
}

// SetOf returns a set that is never null.
func SetOf(texts []string) types.Set { return types.SetValueMust(types.StringType, values(texts)) }

func values(texts []string) []attr.Value {
	all := make([]attr.Value, len(texts))
	for i, text := range texts {
		all[i] = types.StringValue(text)
	}
	return all
}

func known(value attr.Value) bool { return !value.IsNull() && !value.IsUnknown() }

// entries returns those that are known, and whether that is the whole value.
func entries(value Collection) (texts []string, complete bool) {
	for _, element := range value.Elements() {
		if text, isText := element.(types.String); isText && known(text) {
			texts = append(texts, text.ValueString())
		}
	}
	return texts, known(value) && len(texts) == len(value.Elements())
}
