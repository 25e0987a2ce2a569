package web

import (
	"bytes"
	"embed"
	"html/template"
	"io/fs"
	"net/http"

	"github.com/tenantzone/tenantzone/api"
)

//go:embed templates
var ownTemplates embed.FS

// Page is a view's templates, joined with the layout and the components. They must define "content", and may define
// "lead" (a line under the title), "actions" (buttons beside it), "back" (a link above it) and "head".
type Page struct{ templates *template.Template }

// MustParse makes a Page of the files that match the patterns. funcs may be nil. It panics on a mistake in a template.
func MustParse(files fs.FS, funcs template.FuncMap, patterns ...string) Page {
	frame := template.New("").Funcs(fieldFuncs).Funcs(textFuncs).Funcs(componentFuncs)
	frame = template.Must(frame.ParseFS(ownTemplates, "templates/layout.html", "templates/components.html", "templates/icons.html"))
	return Page{template.Must(frame.Funcs(funcs).ParseFS(files, patterns...))}
}

// View is the dot of a page's templates.
type View struct {
	Title string
	// Data is the handler's own.
	Data    any
	Form    *Form
	Visitor Visitor
	Tenant  api.Tenant
	// Base is /t/NAME on a tenant's pages.
	Base string
	// Path is that of this page, without the query.
	Path      string
	CSRFToken string
	Flash     string
	Menus     []Menu
}

// Render answers with a page. If the Form has errors, the status says so.
func (r *Request) Render(page Page, title string, data any) error {
	status := http.StatusOK
	if !r.Form.OK() {
		status = http.StatusUnprocessableEntity
	}
	return r.RenderStatus(status, page, title, data)
}

// RenderStatus is Render with a status of the caller's choice.
func (r *Request) RenderStatus(status int, page Page, title string, data any) error {
	view := View{
		Title: title, Data: data, Form: r.Form, Visitor: r.Visitor, Tenant: r.Tenant,
		Path: r.HTTP.URL.EscapedPath(), CSRFToken: r.CSRFToken, Menus: r.menus(),
	}
	if r.Tenant.Name != "" {
		view.Base = TenantPath(r.Tenant.Name)
	}
	if r.Flash != nil {
		view.Flash = r.Flash.take()
	}
	// Nothing is sent until the whole page is made, so that a failure can still become an error page.
	var html bytes.Buffer
	if err := page.templates.ExecuteTemplate(&html, "layout", view); err != nil {
		return err
	}
	r.send(status, "text/html; charset=utf-8", html.Bytes())
	return nil
}
