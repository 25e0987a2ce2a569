package web

import (
	"cmp"
	"net/url"

	"github.com/tenantzone/tenantzone/internal/fault"
)

var confirmPage = MustParse(ownTemplates, nil, "templates/confirm.html")

// Confirmation asks before something is destroyed.
type Confirmation struct {
	// Title is the question, such as "Delete the key ci?". Text says what will happen.
	Title, Text string
	// Losses lists what goes with it.
	Losses []string
	// Button names the deed, such as "Delete key".
	Button string
	// Action is where the form is posted, with the Hidden fields. The default is the page's own URL.
	Action string
	Hidden url.Values
	// Cancel is the path of the way back.
	Cancel string
	// Type, if it is set, is a name that the visitor must type. Request.Typed checks it.
	Type string
}

// Confirm answers with the question, and with the Form's errors if the deed has been tried and refused.
func (r *Request) Confirm(c Confirmation) error {
	c.Action = cmp.Or(c.Action, r.HTTP.URL.RequestURI())
	return r.Render(confirmPage, c.Title, c)
}

// Typed reports whether the visitor has typed the name that a Confirmation asked for. If not, it refuses the field.
func (r *Request) Typed(name string) bool {
	if r.Form.Get("confirm") == name {
		return true
	}
	r.Form.Refuse("confirm", fault.Usage("type %s to go on", name))
	return false
}
