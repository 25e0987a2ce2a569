package login

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

const (
	callbackPath = "/login/oidc/callback"
	// oidcCookie ties a login to the browser that began it, so that nobody can have another's browser finish theirs.
	oidcCookie = "tenantzone-oidc"
	// oidcLifetime is as long as OpenBao waits.
	oidcLifetime = 10 * time.Minute
)

// beginOIDC is reached by a link, since the content security policy lets no form lead to another origin.
func (s *Shared) beginOIDC(r *web.Request) error {
	method, offered := s.method(OIDC)
	if !offered {
		return web.NotFound("This console does not offer single sign-on.")
	}
	// Another site's page must not use up the visitor's attempts.
	if from := r.HTTP.Header.Get("Sec-Fetch-Site"); from == "cross-site" || from == "same-site" {
		return r.Redirect(web.Link("/login", "method", string(OIDC), "next", r.Query("next")), "")
	}
	if err := s.signOns.begin(s.source(r), time.Now()); err != nil {
		return err
	}
	request := api.OIDCRequest{Role: s.options.OIDCRole, RedirectURI: s.options.Origin(r.HTTP) + callbackPath, ClientNonce: rand.Text()}
	address, err := s.client.OIDCAuthURL(r.Context(), method.Mount, request)
	if api.CodeOf(err) == api.CodePermissionDenied {
		err = fault.Refused("OpenBao has no OIDC method at auth/%s. Choose another way to log in.", method.Mount)
	}
	if err != nil {
		return s.refuseOIDC(r, method, err)
	}
	provider, err := url.Parse(address)
	if err != nil {
		return err
	}
	begun := url.Values{"state": {provider.Query().Get("state")}, "nonce": {request.ClientNonce}, "next": {localPath(r.Query("next"))}}
	cookie := s.visits.cookie(oidcCookie, begun.Encode())
	cookie.MaxAge = int(oidcLifetime.Seconds())
	http.SetCookie(r.Writer, cookie)
	return r.Redirect(address, "")
}

func (s *Shared) finishOIDC(r *web.Request) error {
	method, offered := s.method(OIDC)
	if !offered {
		return web.NotFound("This console does not offer single sign-on.")
	}
	begun, _ := url.ParseQuery(s.visits.readCookie(r.HTTP, oidcCookie))
	http.SetCookie(r.Writer, s.visits.cookie(oidcCookie, ""))
	state := begun.Get("state")
	if state == "" || state != r.Query("state") {
		return s.showOIDCError(r, fault.Refused("This login was not begun in this browser, or it took too long. Try again."))
	}
	if err := s.signOns.begin(s.source(r), time.Now()); err != nil {
		return err
	}
	if refusal := r.Query("error"); refusal != "" {
		reason := cmp.Or(r.Query("error_description"), refusal)
		return s.refuseOIDC(r, method, fault.Refused("The provider refused the login: %.200s", reason))
	}
	token, err := s.client.OIDCLogin(r.Context(), method.Mount, state, r.Query("code"), begun.Get("nonce"))
	if err == nil {
		err = s.admit(r, method, token)
	}
	if err != nil {
		return s.refuseOIDC(r, method, err)
	}
	s.forgive(r, method) // This is for the first step, as admit did it for the second.
	return r.Redirect(localPath(begun.Get("next")), "")
}

func (s *Shared) refuseOIDC(r *web.Request, method Method, err error) error {
	s.noteFailure(r, method, err)
	return s.showOIDCError(r, err)
}

func (s *Shared) showOIDCError(r *web.Request, err error) error {
	r.Form.Set("method", string(OIDC))
	r.Form.Refuse("", err)
	return s.showForm(r)
}
