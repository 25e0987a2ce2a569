package freeipa

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// search returns all that a find command finds, or an error. FreeIPA has no pages.
func (c *client) search(ctx context.Context, method, what string, args ...string) ([]attributes, error) {
	// Without raw, FreeIPA turns names into Unicode, and drops the values that it cannot split into fields.
	// A limit of 0 lifts FreeIPA's own, of 100 entries and 2 seconds. The directory's limits remain.
	options := map[string]any{"all": true, "raw": true, "sizelimit": 0, "timelimit": 0}
	result, err := c.call(ctx, command{method: method, args: args, options: options})
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", what, err)
	}
	return parseSearch(result, what)
}

func parseSearch(result []byte, what string) ([]attributes, error) {
	var found struct {
		Result    []map[string]texts
		Count     int
		Truncated *bool
	}
	err := json.Unmarshal(result, &found)
	switch {
	case err != nil:
		return nil, fmt.Errorf("FreeIPA's listing of %s cannot be read: %w", what, err)
	case found.Truncated == nil || found.Count != len(found.Result):
		return nil, fault.Unavailable("FreeIPA's listing of %s does not show that it is whole", what)
	case *found.Truncated:
		return nil, fault.Refused("FreeIPA truncated the listing of %s after %d entries, and a part is not used: "+
			"raise the directory's nsSizeLimit, nsLookThroughLimit or nsTimeLimit for this account", what, found.Count)
	}
	entries := make([]attributes, len(found.Result))
	for i, entry := range found.Result {
		entries[i] = attributes{}
		for name, values := range entry {
			entries[i][strings.ToLower(name)] = values
		}
	}
	return entries, nil
}

// attributes are those of an LDAP entry, by their names in lower case.
type attributes map[string]texts

func (a attributes) first(name string) string {
	if len(a[name]) == 0 {
		return ""
	}
	return a[name][0]
}

func (a attributes) has(name, value string) bool {
	return slices.ContainsFunc(a[name], func(v string) bool { return strings.EqualFold(v, value) })
}

func (a attributes) isDisabled() bool { return a.has("idnszoneactive", "false") }

// texts are an attribute's values. FreeIPA sends a list or one value, and wraps a DNS name or bytes in an object.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	items := []json.RawMessage{data}
	if data[0] == '[' {
		items = nil
		if err := json.Unmarshal(data, &items); err != nil {
			return err
		}
	}
	for _, item := range items {
		text, err := unwrap(item)
		if err != nil {
			return err
		}
		*t = append(*t, text)
	}
	return nil
}

func unwrap(item json.RawMessage) (string, error) {
	switch item[0] {
	case '"':
		var text string
		err := json.Unmarshal(item, &text)
		return text, err
	case '{':
		var wrapper struct {
			Name  string `json:"__dns_name__"`
			Bytes []byte `json:"__base64__"`
		}
		err := json.Unmarshal(item, &wrapper)
		return wrapper.Name + string(wrapper.Bytes), err
	}
	return string(item), nil // a number or a boolean
}
