package web

import "html/template"

// Toned is text with a tone: ok, warn, bad, info, or none. The templates "badge" and "notice" draw it.
type Toned struct{ Tone, Text string }

// Snippet is text to copy, which the template "snippet" draws. ID must be unique in its page.
type Snippet struct{ ID, Label, Text string }

// Usage is how much of a limit is used, which the template "usage" draws. A Limit of 0 means none.
type Usage struct{ Used, Limit int }

// Tone says how near the limit is.
func (u Usage) Tone() string {
	switch {
	case u.Used >= u.Limit:
		return "bad"
	case u.Used*5 >= u.Limit*4:
		return "warn"
	}
	return ""
}

var componentFuncs = template.FuncMap{
	"tone":    func(tone, text string) Toned { return Toned{tone, text} },
	"snippet": func(id, label, text string) Snippet { return Snippet{id, label, text} },
	"usage":   func(used, limit int) Usage { return Usage{used, limit} },
}
