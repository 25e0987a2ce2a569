package backend

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/bytesize"
)

// maxList bounds the work of parsing a list. Each field has a tighter limit of its own.
const maxList = 10_000

// call is one request. The set functions copy a field into a value if the request names it, which is how a write
// changes only what it names. They keep the first error in err.
type call struct {
	request *logical.Request
	data    *framework.FieldData
	err     error
}

func (c *call) fail(name string, err error) {
	if c.err == nil {
		c.err = fmt.Errorf("%s: %w", name, err)
	}
}

// lookup returns a field as the Go type that the SDK gives its schema type, and whether the request has it.
func lookup[T any](c *call, name string) (T, bool) {
	value, sent := c.data.GetOk(name)
	typed, _ := value.(T)
	return typed, sent
}

func get[T any](c *call, name string) T {
	value, _ := lookup[T](c, name)
	return value
}

// set parses a text field. Empty text gives the zero value, which unsets it.
func set[T any](c *call, name string, into *T, parse func(string) (T, error)) {
	text, sent := lookup[string](c, name)
	if !sent {
		return
	}
	var value T
	text = strings.TrimSpace(text)
	if text != "" {
		var err error
		value, err = parse(text)
		if err != nil {
			c.fail(name, err)
		}
	}
	*into = value
}

// setList parses a list field, and drops repeats.
func setList[T comparable](c *call, name string, into *[]T, parse func(string) (T, error)) {
	items, sent := lookup[[]string](c, name)
	if !sent {
		return
	}
	if len(items) > maxList {
		c.fail(name, refusal.Invalid("%d entries are too many: send a shorter list", len(items)))
		return
	}
	var values []T
	seen := map[T]bool{}
	for _, item := range items {
		value, err := parse(item)
		if err != nil {
			c.fail(name, err)
			return
		}
		if !seen[value] {
			seen[value] = true
			values = append(values, value)
		}
	}
	*into = values
}

func setBool(c *call, name string, into *bool) {
	if value, sent := lookup[bool](c, name); sent {
		*into = value
	}
}

func verbatim(text string) (string, error) { return text, nil }

// setOptionalNumber reads a whole number; null or empty text unsets it. It reads the raw value, because the SDK would
// take 010 for 8, 1.9 and true for 1, and empty text for 0.
func setOptionalNumber(c *call, name string, into **int) {
	raw, sent := c.data.Raw[name]
	if !sent {
		return
	}
	if raw == nil || raw == "" {
		*into = nil
		return
	}
	text := rawText(raw)
	number, err := strconv.Atoi(text)
	if err != nil || number < 0 || number > math.MaxInt32 {
		c.fail(name, refusal.Invalid("%s is not a whole number in range: write it in decimal, from 0 up", refusal.Quote(text)))
		return
	}
	*into = &number
}

func setNumber(c *call, name string, into *int) {
	number := into
	setOptionalNumber(c, name, &number)
	if number != nil {
		*into = *number
	}
}

// setSize reads a number of bytes, which may have a unit. Like setNumber, it takes null or empty text for no change.
func setSize(c *call, name string, into *int) {
	raw := c.data.Raw[name]
	if raw == nil || raw == "" {
		return
	}
	text := rawText(raw)
	size, err := bytesize.Parse(text)
	if err != nil {
		c.fail(name, refusal.Invalid("%s is not a size: %v", refusal.Quote(text), err))
		return
	}
	*into = size
}

// rawText returns a field's value as it was sent. A large number gets no exponent.
func rawText(raw any) string {
	if number, isFloat := raw.(float64); isFloat {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(raw)
}

// setDuration reads a duration. The SDK cuts it to whole seconds, which must not turn a short time into "none".
func setDuration(c *call, name string, into *time.Duration) {
	count, sent := lookup[int](c, name)
	raw := fmt.Sprint(c.data.Raw[name])
	switch {
	case !sent || raw == "":
	case count == 0 && strings.ContainsAny(raw, "123456789"):
		c.fail(name, refusal.Invalid("%s is not a usable time: give whole seconds, or a time such as 90m or 720h", refusal.Quote(raw)))
	default:
		*into = time.Duration(count) * time.Second
	}
}

func setPairs(c *call, name string, into *map[string]string) {
	if pairs, sent := lookup[map[string]string](c, name); sent {
		*into = pairs
	}
}
