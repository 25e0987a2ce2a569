package console

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/login"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
}

// router takes each request through the same checks on its way to a view.
type router struct {
	visits    *login.Visits
	isOwnHost func(host string) bool
	log       func(format string, args ...any)
	uploads   uploads
}

func (rt *router) handler(loginRoutes []web.Route) http.Handler {
	mux := http.NewServeMux()
	for _, route := range slices.Concat(slices.Concat(views...), loginRoutes, rt.ownRoutes()) {
		mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) { rt.serve(route, w, r) })
	}
	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		host := (&url.URL{Host: strings.ToLower(r.Host)}).Hostname()
		if !rt.isOwnHost(host) {
			http.Error(w, "The console does not go by this name. Use its link, its --url or a name in its certificate.",
				http.StatusMisdirectedRequest)
			return
		}
		guarded.ServeHTTP(w, r)
	})
}

func (rt *router) serve(route web.Route, w http.ResponseWriter, req *http.Request) {
	ctx := req.Context()
	if req.Method == http.MethodPost {
		ctx = context.WithoutCancel(ctx) // A change is carried through even if the visitor closes the page.
	}
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	r := &web.Request{HTTP: req.WithContext(ctx), Writer: w, Form: web.NewForm(req.URL.Query())}
	defer func() {
		if cause := recover(); cause != nil {
			rt.log("%s: %v\n%s", route.Pattern, cause, debug.Stack())
			r.Fail(errors.New("the console has a fault, which its log describes"))
		}
	}()

	var err error
	if route.Public {
		if err = readForm(r, route); err == nil {
			err = route.Handler(r)
		}
	} else {
		err = rt.serveVisitor(route, r)
	}
	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	if web.ProblemOf(err).Status == http.StatusInternalServerError {
		rt.log("%s: %v", route.Pattern, err) // The pattern, since a URL may hold a code.
	}
	r.Fail(err)
}

// serveVisitor sends whoever is not logged in, or no longer, to the login.
func (rt *router) serveVisitor(route web.Route, r *web.Request) error {
	visit := rt.visits.Find(r.HTTP)
	if visit == nil {
		return toLogin(r)
	}
	done, err := visit.Admit(r.Context())
	if err != nil {
		return err
	}
	defer done()

	err = rt.serveVisit(route, r, visit)
	if api.CodeOf(err) == api.CodePermissionDenied {
		// OpenBao gives one answer for a token that has ended and for a policy that lacks the path.
		if _, cause := visit.Identify(r.Context()); errors.Is(cause, login.ErrEnded) {
			err = cause
		}
	}
	if errors.Is(err, login.ErrEnded) {
		rt.visits.End(r.Writer, visit)
		return toLogin(r)
	}
	return err
}

func toLogin(r *web.Request) error {
	next := ""
	if r.HTTP.Method == http.MethodGet && r.HTTP.URL.Path != "/" {
		next = r.HTTP.URL.RequestURI()
	}
	return r.Redirect(web.Link("/login", "next", next), "")
}

func (rt *router) serveVisit(route web.Route, r *web.Request, visit *login.Visit) error {
	identity, identityErr := visit.Identity(r.Context())
	r.Visitor = web.Visitor{Name: identity.Name, Operator: identity.Operator, SeveralTenants: len(identity.Tenants) > 1}
	r.Flash, r.CSRFToken = &visit.Flash, visit.CSRFToken
	// While OpenBao is away, a visitor who is known can still log out, and ask the doctor.
	if identityErr != nil && (identity.Name == "" || !api.IsTemporary(identityErr)) {
		return identityErr
	}
	if strings.HasPrefix(route.Path(), "/site/") && !identity.Operator {
		return web.Forbidden("This page is for the site's operator.")
	}

	own := visit.Settings
	own.Tenant, own.Role = "", ""
	r.Session = session.Sharing(visit.Client, own)
	defer r.Session.Close()
	if strings.HasPrefix(route.Path(), "/t/") {
		if err := enterTenant(r, visit); err != nil {
			return err
		}
	}
	if route.NoWorkloads && r.Visitor.Workload {
		return web.Forbidden("This page is for the tenant's administrators, and your login has only a role.")
	}

	if route.MaxBody > largeBody {
		done, err := rt.uploads.admit(r.HTTP, r.Tenant.Name)
		if err != nil {
			return err
		}
		defer done()
	}
	if err := readForm(r, route); err != nil {
		return err
	}
	if r.HTTP.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(r.Form.Get(web.CSRFField)), []byte(visit.CSRFToken)) != 1 {
		return web.Forbidden("This form is from an earlier login, or not from the console. Load its page again.")
	}
	return route.Handler(r)
}

// enterTenant has the request act for the tenant in its URL.
func enterTenant(r *web.Request, visit *login.Visit) error {
	r.Session.Settings.Tenant = r.PathValue("tenant")
	tenant, err := r.Session.Tenant(r.Context())
	code := api.CodeOf(err)
	if code == api.CodeUnknownTenant || code == api.CodeNotFound || code == api.CodeForbidden || code == api.CodeNoTenant {
		return web.NotFound("There is no tenant %.70q that your login can open.", r.PathValue("tenant"))
	}
	if err != nil {
		return err
	}
	r.Tenant = tenant
	if roles := slices.Sorted(maps.Keys(tenant.Roles)); len(roles) > 0 {
		chosen := slices.Index(roles, cmp.Or(visit.Role(tenant.Name), visit.Settings.Role))
		r.Visitor.Workload, r.Visitor.Role = true, roles[max(chosen, 0)]
		r.Session.Settings.Role = r.Visitor.Role
	}
	return nil
}

// readForm puts the body of a POST in the request's Form. An upload stays in memory.
func readForm(r *web.Request, route web.Route) error {
	if r.HTTP.Method != http.MethodPost {
		return nil
	}
	limit := cmp.Or(route.MaxBody, web.DefaultMaxBody)
	r.HTTP.Body = http.MaxBytesReader(r.Writer, r.HTTP.Body, limit)
	err := r.HTTP.ParseForm()
	if err == nil {
		err = r.HTTP.ParseMultipartForm(limit)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		text := fmt.Sprintf("This form takes at most %s KiB. Go back, and send less.", web.Number(int(limit>>10)))
		return &web.Problem{Status: http.StatusRequestEntityTooLarge, Title: "That is too much", Text: text}
	}
	if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return &web.Problem{Status: http.StatusBadRequest, Title: "That did not work", Text: "The form is damaged. Send it again."}
	}
	r.Form = web.NewForm(r.HTTP.PostForm)
	return nil
}
