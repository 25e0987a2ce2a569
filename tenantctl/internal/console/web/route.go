// Package web is what the console's views are made of: the request of a visitor who has logged in, pages in the common
// layout, forms, and error pages. It knows no view, and nothing of how people log in.
package web

import "strings"

// Handler answers one request. An error that it returns becomes an error page, so it must have sent nothing by then.
type Handler func(*Request) error

// DefaultMaxBody is the size in bytes of the largest form that a Route takes, unless it names another.
const DefaultMaxBody = 128 << 10

// Route leads requests to a Handler. Before the handler runs, the console has checked the login, and for a POST has read
// the form and checked its CSRF token. Paths under /site/ are for the operator alone. Under /t/{tenant}/, the tenant has been read.
type Route struct {
	// Pattern is as for http.ServeMux, with the method: "GET /t/{tenant}/records".
	Pattern string
	Handler Handler
	// NoWorkloads keeps the route to the tenant's administrators and the operator.
	NoWorkloads bool
	// MaxBody replaces DefaultMaxBody.
	MaxBody int64
	// Public routes need no login, and their Request has no Session.
	Public bool
}

// Stylesheet returns the route of /static/NAME. A page links to it in its "head" template.
func Stylesheet(name, css string) Route {
	return staticRoute(name, []byte(css))
}

// Path is the Pattern without its method.
func (r Route) Path() string {
	_, path, _ := strings.Cut(r.Pattern, " ")
	return path
}
