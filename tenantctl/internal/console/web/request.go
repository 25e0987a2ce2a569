package web

import (
	"context"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// Request is one request of one visitor, and the means to answer it.
type Request struct {
	HTTP   *http.Request
	Writer http.ResponseWriter
	// Session has the visitor's own login, and acts for the tenant in the URL, if there is one. The console closes it.
	Session *session.Session
	Visitor Visitor
	// Tenant is the one in a URL under /t/, as far as the visitor may know it. Elsewhere it is zero.
	Tenant api.Tenant
	// Form has the body of a POST, or the query of a GET.
	Form *Form
	// Flash keeps the visitor's message between a redirect and the page that follows. It is nil before a login.
	Flash *Flash
	// CSRFToken is what each POST of this visitor must carry.
	CSRFToken string
}

// Visitor is who is asking. It decides only what is shown: OpenBao and the DNS server decide what is allowed.
type Visitor struct {
	// Name is OpenBao's display name for the login. It is empty before a login.
	Name     string
	Operator bool
	// Workload says that the visitor has only roles in the Request's Tenant. Role is the one in use.
	Workload bool
	Role     string
	// SeveralTenants says that the visitor belongs to more than one.
	SeveralTenants bool
}

// Context ends when the visitor goes away, or the request has taken too long.
func (r *Request) Context() context.Context { return r.HTTP.Context() }

// PathValue returns what a wildcard of the route's pattern matched.
func (r *Request) PathValue(name string) string { return r.HTTP.PathValue(name) }

// Query returns a parameter of the URL, without the space around it.
func (r *Request) Query(name string) string { return strings.TrimSpace(r.HTTP.URL.Query().Get(name)) }

// URL returns the path of one of the tenant's pages: URL("/records") is /t/NAME/records. Pairs of name and value make its query.
func (r *Request) URL(below string, query ...string) string {
	return Link(TenantPath(r.Tenant.Name)+below, query...)
}

// TenantPath is what the paths of a tenant's pages begin with. It has no slash at its end.
func TenantPath(tenant string) string { return "/t/" + url.PathEscape(tenant) }

// Link gives a path a query, from pairs of name and value. It leaves out empty values.
func Link(path string, query ...string) string {
	values := url.Values{}
	for i := 0; i+1 < len(query); i += 2 {
		if query[i+1] != "" {
			values.Add(query[i], query[i+1])
		}
	}
	if len(values) == 0 {
		return path
	}
	return path + "?" + values.Encode()
}

// Redirect ends a POST that has worked. The next page shows the message, unless it is empty.
func (r *Request) Redirect(path, message string) error {
	if message != "" && r.Flash != nil {
		r.Flash.put(message)
	}
	http.Redirect(r.Writer, r.HTTP, path, http.StatusSeeOther)
	return nil
}

// Download answers with a file to save.
func (r *Request) Download(name, contentType string, content []byte) error {
	r.Writer.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	r.send(http.StatusOK, contentType, content)
	return nil
}

func (r *Request) send(status int, contentType string, content []byte) {
	r.Writer.Header().Set("Content-Type", contentType)
	r.Writer.WriteHeader(status)
	_, _ = r.Writer.Write(content) // It fails only if the visitor has gone.
}
