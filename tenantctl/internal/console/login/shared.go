package login

import (
	"errors"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

const maxLoginBody = 16 << 10

var loginPage = web.MustParse(templates, nil, "templates/login.html")

// SharedOptions say how people log in to a shared console.
type SharedOptions struct {
	Methods  []Method
	OIDCRole string
	// Origin returns the scheme and host by which a request's browser reaches the console.
	Origin func(*http.Request) string
	// Peer returns the address of a request's browser.
	Peer func(*http.Request) netip.Addr
	// Log gets a line for each login, good or failed.
	Log func(format string, args ...any)
}

// Shared lets people in by a login of their own at OpenBao.
type Shared struct {
	options  SharedOptions
	visits   *Visits
	attempts *attempts
	// signOns counts the steps of OIDC logins apart, so that abandoned ones shut nobody out of the other methods.
	signOns *attempts
	// settings have no credential, and neither has client.
	settings settings.Settings
	client   *api.Client
}

// NewShared takes from the host's settings only where OpenBao and the resolver are.
func NewShared(visits *Visits, host settings.Settings, options SharedOptions) (*Shared, error) {
	public := settings.Settings{
		Addr: host.Addr, Mount: host.Mount, Namespace: host.Namespace, CACert: host.CACert, Resolver: host.Resolver, Key: "default",
	}
	client, err := public.NewClient(func(string) {})
	if err != nil {
		return nil, err
	}
	return &Shared{options: options, visits: visits, attempts: newAttempts(), signOns: newAttempts(), settings: public, client: client}, nil
}

// Routes returns the pages of the way in.
func (s *Shared) Routes() []web.Route {
	return []web.Route{
		{Pattern: "GET /login", Handler: s.showForm, Public: true},
		{Pattern: "POST /login", Handler: s.logIn, Public: true, MaxBody: maxLoginBody},
		{Pattern: "GET /login/oidc", Handler: s.beginOIDC, Public: true},
		{Pattern: "GET " + callbackPath, Handler: s.finishOIDC, Public: true},
	}
}

// method returns the offered method of a kind. If there is none it returns the first, and false.
func (s *Shared) method(kind Kind) (Method, bool) {
	i := slices.IndexFunc(s.options.Methods, func(m Method) bool { return m.Kind == kind })
	return s.options.Methods[max(i, 0)], i >= 0
}

func (s *Shared) showForm(r *web.Request) error {
	chosen, _ := s.method(Kind(r.Form.Get("method")))
	return r.Render(loginPage, "Log in", struct {
		Methods []Method
		Chosen  Method
		Next    string
	}{s.options.Methods, chosen, r.Form.Get("next")})
}

func (s *Shared) logIn(r *web.Request) error {
	method, offered := s.method(Kind(r.Form.Get("method")))
	if !offered || method.Kind == OIDC {
		return web.NotFound("This console does not offer that way to log in.")
	}
	if err := s.attempts.begin(s.source(r), time.Now()); err != nil {
		return err
	}
	field, token := "token", r.Form.Get("token")
	var err error
	if method.Kind != Token {
		field = "password"
		token, err = s.passwordLogin(r, method)
	}
	if err == nil {
		err = s.admit(r, method, token)
	}
	if err != nil {
		s.noteFailure(r, method, err)
		r.Form.Refuse(field, err)
		return s.showForm(r)
	}
	return r.Redirect(localPath(r.Form.Get("next")), "")
}

func (s *Shared) passwordLogin(r *web.Request, method Method) (string, error) {
	user, password := r.Form.Get("username"), r.Form.Values.Get("password")
	if user == "" || password == "" {
		return "", fault.Usage("Give your user name and your password.")
	}
	token, err := s.client.PasswordLogin(r.Context(), method.Mount, user, password)
	if api.StatusOf(err) != 0 && !isAway(err) {
		// OpenBao's own words could tell which users exist.
		return "", fault.Refused("OpenBao refused the login. Check the user name and the password, and that this is your way to log in.")
	}
	return token, err
}

// isAway reports whether OpenBao cannot have judged a login. Some methods answer a wrong password with status 500.
func isAway(err error) bool {
	return api.IsTemporary(err) && api.StatusOf(err) != http.StatusInternalServerError
}

var tokenSyntax = regexp.MustCompile(`^[!-~]+$`)

// admit begins a visit with a token, if OpenBao accepts it.
func (s *Shared) admit(r *web.Request, method Method, token string) error {
	if !tokenSyntax.MatchString(token) {
		return fault.Usage("That is not a token. Paste the one that `bao login` gave you.")
	}
	own := s.settings
	own.Token = api.Secret{Text: token}
	client, err := own.NewClient(func(string) {})
	if err != nil {
		return err
	}
	visit := newVisit(own, client)
	visit.ownsToken = method.Kind != Token
	identity, err := visit.Identify(r.Context())
	if err == nil {
		err = s.visits.begin(r, visit, identity.person)
	}
	if err != nil {
		visit.end()
		return err
	}
	s.forgive(r, method)
	s.options.Log("%q logged in by %s from %s", identity.Name, method.Kind, s.options.Peer(r.HTTP))
	return nil
}

// noteFailure logs no user name, since people type passwords there by mistake.
func (s *Shared) noteFailure(r *web.Request, method Method, err error) {
	if isAway(err) || errors.Is(err, errFull) {
		s.forgive(r, method)
	}
	s.options.Log("a login by %s from %s failed", method.Kind, s.options.Peer(r.HTTP))
}

func (s *Shared) forgive(r *web.Request, method Method) {
	if method.Kind == OIDC {
		s.signOns.forgive(s.source(r))
		return
	}
	s.attempts.forgive(s.source(r))
}

func (s *Shared) source(r *web.Request) netip.Prefix { return Source(s.options.Peer(r.HTTP)) }

// localPath returns the path to go to after a login, which must be one of the console's pages.
func localPath(next string) string {
	isPage := strings.HasPrefix(next, "/t/") || strings.HasPrefix(next, "/site/")
	// A browser takes a backslash for a slash, and /t/../\host would become /\host.
	if !isPage || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}
