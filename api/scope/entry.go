package scope

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/reverse"
)

const (
	apex    = "@"
	maxName = 253 // RFC 1035 section 2.3.4, in text form.
)

// Entry is one of the names of a key or a role, as a person wrote it and as it is matched. The engine stores its JSON.
type Entry struct {
	// Written is the text that was given, in lower case.
	Written  string  `json:"written"`
	Absolute Pattern `json:"absolute"`
}

func (e Entry) String() string { return e.Written }

// ParseEntry reads a pattern that is relative to the first of a tenant's zones, or that ends in a dot and lies in any of
// them. The zones have no final dot.
//
// An error reads on from the text, as in "has an empty label". It leaves the text out so that the caller can decide how
// much of it is safe to repeat.
func ParseEntry(text string, zones []string) (Entry, error) {
	own := zones[0]
	if text == apex {
		return Entry{Written: apex, Absolute: compile(own)}, nil
	}
	full, absolute := strings.CutSuffix(text, ".")
	if !absolute {
		full += "." + own
	}
	if len(full)-strings.Count(full, asterisk) > maxName {
		return Entry{}, fmt.Errorf("is too long: a name has at most %d bytes, with its zone", maxName)
	}
	if err := CheckSyntax(text); err != nil {
		return Entry{}, err
	}
	inside := slices.ContainsFunc(zones, compile(text).within)
	switch {
	case absolute && !inside && classlessBeside(text, zones) != "":
		return Entry{}, fmt.Errorf("is not inside a zone of the tenant, whose network is smaller than a /24: "+
			"name its PTRs under the classless zone, as *.%s. does", classlessBeside(text, zones))
	case absolute && !inside:
		return Entry{}, fmt.Errorf("ends in a dot but is not inside a zone of the tenant: leave the dot out for a name under %s", own)
	case !absolute && inside:
		return Entry{}, fmt.Errorf("would have %s added to it: end a full name with a dot", own)
	}
	return Entry{Written: strings.ToLower(text), Absolute: compile(full)}, nil
}

// classlessBeside returns a classless zone (RFC 2317) in the /24 that a pattern lies in, or "".
func classlessBeside(text string, zones []string) string {
	for _, zone := range zones {
		name := compile(zone).labels
		if _, classless := reverse.Classless(name); classless && compile(text).labels.Within(name.Parent()) {
			return zone
		}
	}
	return ""
}

func (p Pattern) within(zone string) bool {
	return p == compile(zone) || compile(anyLabels+"."+zone).Covers(p)
}

// CheckSyntax makes those checks of ParseEntry that need no zones. Its errors have the same form.
func CheckSyntax(text string) error {
	if text == apex {
		return nil
	}
	for i, label := range strings.Split(strings.TrimSuffix(text, "."), ".") {
		switch {
		case label == anyLabel, label == asterisk, label == anyLabels && i == 0, literal.MatchString(label):
		case label == "":
			return errors.New("has an empty label: remove the extra dot or comma")
		case strings.Contains(label, anyLabel):
			return errors.New("has a misplaced asterisk: use * as a whole label, and ** only as the first")
		default:
			return errors.New("is not a pattern: use labels of up to 63 ASCII letters, digits, -, _ and /, and commas between patterns")
		}
	}
	return nil
}
