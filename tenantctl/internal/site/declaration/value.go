// Package declaration reads a site file: the settings, pools and tenants that the operator declares. Values come out in
// the form in which the engine reads them back, so that equal values compare equal.
package declaration

import (
	"encoding/json"
	"fmt"
)

// Value is a field's value, as JSON with no spaces and with its keys in order. "" is a field that is absent.
type Value string

// None is a number that is not set.
const None Value = "null"

// Of returns a Go value as a Value.
func Of[T string | bool | int64 | []string | map[string]string](value T) Value {
	encoded, _ := json.Marshal(value) // These types always encode.
	return Value(encoded)
}

// MarshalJSON returns the value itself.
func (v Value) MarshalJSON() ([]byte, error) {
	if v == "" {
		return []byte(None), nil
	}
	return []byte(v), nil
}

// UnmarshalJSON takes any JSON, however it is spaced, escaped and ordered.
func (v *Value) UnmarshalJSON(encoded []byte) error {
	var decoded any
	if err := json.Unmarshal(encoded, &decoded); err != nil {
		return err
	}
	encoded, err := json.Marshal(decoded)
	*v = Value(encoded)
	return err
}

// As returns the value as a T, or the zero T if it is absent or something else.
func As[T any](v Value) T {
	var typed T
	_ = json.Unmarshal([]byte(v), &typed)
	return typed
}

// Text is As for text.
func (v Value) Text() string { return As[string](v) }

// List is As for a list.
func (v Value) List() []string { return As[[]string](v) }

// Fields is values by the engine's names for them.
type Fields map[string]Value

// Object is the site itself, its config, or one pool, tenant, peer, role or zone.
type Object struct {
	Name string
	Line int
	// Fields and Lists have only what the file names.
	Fields Fields
	Lists  map[string][]Object
}

// Errorf returns an error that says where the object is.
func (o Object) Errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", o.Line, fmt.Errorf(format, args...))
}

// Site is one file.
type Site struct {
	Object
	// Config is nil if the file has none.
	Config *Object
	// Complete says that the file ends with YAML's end marker, and so was not cut off.
	Complete bool
}
