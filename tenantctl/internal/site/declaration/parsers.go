package declaration

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenantzone/tenantzone/internal/bytesize"
	"github.com/tenantzone/tenantzone/internal/spelling"
)

const (
	maxNumber = math.MaxInt32
	maxPairs  = 64
	maxText   = 1024
)

// parser reads one field.
type parser func(*reader, *yaml.Node) (Value, error)

// scalar returns text as it was typed, whatever else YAML would take it for.
func scalar(node *yaml.Node) (string, error) {
	switch {
	case node.Kind != yaml.ScalarNode:
		return "", fmt.Errorf("give text, not %s", describe(node))
	case isNull(node):
		return "", errors.New("it has no value: give one, and put null or ~ in quotes if it is meant as text")
	case node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str":
		return "", fmt.Errorf("the tag %.80q means nothing here: remove it", node.Tag)
	case len(node.Value) > maxText:
		return "", fmt.Errorf("%d bytes are too long: use at most %d", len(node.Value), maxText)
	}
	return node.Value, nil
}

func normalized(node *yaml.Node, normalize spelling.Func) (string, error) {
	typed, err := scalar(node)
	if err != nil {
		return "", err
	}
	return normalize(strings.TrimSpace(typed))
}

func text(normalize spelling.Func) parser {
	return func(_ *reader, node *yaml.Node) (Value, error) {
		value, err := normalized(node, normalize)
		return Of(value), err
	}
}

// optional is text that "" clears.
func optional(normalize spelling.Func) parser {
	return text(func(typed string) (string, error) {
		if typed == "" {
			return "", nil
		}
		return normalize(typed)
	})
}

// list drops repeats, as the engine does.
func list(normalize spelling.Func, least, most int) parser {
	return func(r *reader, node *yaml.Node) (Value, error) {
		switch count := len(node.Content); {
		case node.Kind != yaml.SequenceNode:
			return "", fmt.Errorf("give a list such as [a, b], not %s", describe(node))
		case count < least || count > most:
			return "", fmt.Errorf("the list has %d entries: give %d to %d", count, least, most)
		}
		values, seen := []string{}, map[string]bool{}
		for _, entry := range r.children(node) {
			value, err := normalized(entry, normalize)
			if err != nil {
				return "", err
			}
			if !seen[value] {
				seen[value] = true
				values = append(values, value)
			}
		}
		return Of(values), nil
	}
}

func pairs(r *reader, node *yaml.Node) (Value, error) {
	if node.Kind != yaml.MappingNode {
		return "", fmt.Errorf("give pairs such as {tier: gold}, not %s", describe(node))
	}
	if count := len(node.Content) / 2; count > maxPairs {
		return "", fmt.Errorf("%d pairs are too many: give at most %d", count, maxPairs)
	}
	values := map[string]string{}
	r.each(node, func(key, value *yaml.Node) {
		_, keyErr := spelling.Printable(128)(key.Value)
		if key.Value == "" {
			keyErr = errors.New("the key is empty: give one")
		}
		typed, err := normalized(value, spelling.Printable(512))
		err = cmp.Or(keyErr, err)
		if err != nil {
			r.fail(key, "%.80q: %v", key.Value, err)
		}
		values[key.Value] = typed
	})
	return Of(values), nil
}

func boolean(_ *reader, node *yaml.Node) (Value, error) {
	value, err := strconv.ParseBool(node.Value)
	if err != nil || node.Tag != "!!bool" {
		return "", fmt.Errorf("give true or false, not %s", describe(node))
	}
	return Of(value), nil
}

// decimal has no leading zero, which one version of YAML takes for octal and another does not.
var decimal = regexp.MustCompile(`^(0|[1-9][0-9]*)$`)

func number(least, most int64) parser {
	return func(_ *reader, node *yaml.Node) (Value, error) {
		value, err := strconv.ParseInt(node.Value, 10, 64)
		if err != nil || node.Tag != "!!int" || !decimal.MatchString(node.Value) || value < least || value > most {
			return "", fmt.Errorf("give a whole number from %d to %d with no leading zero, not %s", least, most, describe(node))
		}
		return Of(value), nil
	}
}

// size takes a number of bytes, with or without a unit.
func size(_ *reader, node *yaml.Node) (Value, error) {
	typed, err := scalar(node)
	if err != nil {
		return "", err
	}
	bytes, err := bytesize.Parse(typed)
	if err != nil {
		return "", fmt.Errorf("%w, not %s", err, describe(node))
	}
	return Of(int64(bytes)), nil
}

// index takes the word null, but not a missing value, which is how a file that was cut off would end.
func index(r *reader, node *yaml.Node) (Value, error) {
	if isNull(node) && node.Value != "" {
		return None, nil
	}
	return number(0, maxNumber)(r, node)
}

func duration(least int64) parser {
	return func(_ *reader, node *yaml.Node) (Value, error) {
		typed, err := scalar(node)
		if err != nil {
			return "", err
		}
		seconds, ok := spelling.Seconds(typed)
		if !ok || seconds < least {
			return "", fmt.Errorf("give %d to %d whole seconds, or a time such as 90m, 12h or 30d, not %s",
				least, maxNumber, describe(node))
		}
		return Of(seconds), nil
	}
}
