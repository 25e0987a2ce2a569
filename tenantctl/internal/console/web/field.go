package web

import (
	"html/template"
	"slices"
)

// Field is what the templates "input", "textarea", "select", "checkbox" and "choices" draw. View.Field makes one, and
// the functions of fieldFuncs change it in a pipeline:
//
//	{{template "input" $.Field "ttl" "TTL" | hint "In seconds." | placeholder "300" | required}}
type Field struct {
	Name, Label, Value, Error       string
	Kind, Hint, Placeholder, Suffix string
	Autocomplete                    string
	Required, ReadOnly, Mono, Focus bool
	Rows                            int
	Options                         []Option

	values []string
}

// Option is one choice of a Field.
type Option struct {
	Value, Label string
	Chosen       bool
}

// Field returns a field of the page's form, with its value and its refusal.
func (v View) Field(name, label string) Field {
	return Field{
		Name: name, Label: label, Value: v.Form.Values.Get(name), Error: v.Form.Errors[name],
		Kind: "text", Autocomplete: "off", Rows: 4, values: v.Form.Values[name],
	}
}

func (f Field) withOption(value, label string) Field {
	f.Options = append(slices.Clip(f.Options), Option{value, label, slices.Contains(f.values, value)})
	return f
}

var fieldFuncs = template.FuncMap{
	"kind":         func(kind string, f Field) Field { f.Kind = kind; return f },
	"hint":         func(text string, f Field) Field { f.Hint = text; return f },
	"placeholder":  func(text string, f Field) Field { f.Placeholder = text; return f },
	"suffix":       func(text string, f Field) Field { f.Suffix = text; return f },
	"autocomplete": func(token string, f Field) Field { f.Autocomplete = token; return f },
	"rows":         func(rows int, f Field) Field { f.Rows = rows; return f },
	"required":     func(f Field) Field { f.Required = true; return f },
	"readonly":     func(f Field) Field { f.ReadOnly = true; return f },
	"mono":         func(f Field) Field { f.Mono = true; return f },
	"focus":        func(f Field) Field { f.Focus = true; return f },
	"option":       func(value, label string, f Field) Field { return f.withOption(value, label) },
	"options": func(values []string, f Field) Field {
		for _, value := range values {
			f = f.withOption(value, value)
		}
		return f
	},
	"labelled": func(options []Option, f Field) Field {
		for _, option := range options {
			f = f.withOption(option.Value, option.Label)
		}
		return f
	},
}
