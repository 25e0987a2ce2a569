package login

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

//go:embed templates
var templates embed.FS

var linkPage = web.MustParse(templates, nil, "templates/link.html")

// Link lets in whoever has the link that the console printed, and lends them the login of the person who started it.
//
// A browser sends a host's cookies to all of its ports, so a cookie for 127.0.0.1 would reach any user's server there.
// The cookie is therefore for a secret name under .localhost, which browsers take for loopback (RFC 6761, section 6.3).
// The printed link only redirects to that name, since other users can read a link on a browser's command line.
type Link struct {
	visits   *Visits
	settings settings.Settings
	client   *api.Client
	host     string
	announce func(path string)

	mu sync.Mutex
	// printed is the code in the printed link, and redirected is that in the last redirect, until it is used.
	printed, redirected string
}

// NewLink checks the caller's login. announce gets the path of a link at Announce, and again whenever one has been used.
func NewLink(ctx context.Context, visits *Visits, own settings.Settings, announce func(path string)) (*Link, error) {
	client, err := own.NewClient(func(string) {})
	if err != nil {
		return nil, err
	}
	// An OpenBao that is away is no reason not to start: the pages say so.
	if _, err := identify(ctx, client); err != nil && !api.IsTemporary(err) {
		return nil, err
	}
	host := strings.ToLower(rand.Text()) + ".localhost"
	return &Link{visits: visits, settings: own, client: client, host: host, announce: announce}, nil
}

// Host is the secret name at which the pages are.
func (l *Link) Host() string { return l.host }

// Announce makes a new link, in place of the last.
func (l *Link) Announce() {
	code := rand.Text()
	l.mu.Lock()
	l.printed = code
	l.mu.Unlock()
	l.announce(web.Link("/enter", "code", code))
}

// Close gives back the token, if it came from an AppRole.
func (l *Link) Close(ctx context.Context) { _ = l.client.Logout(ctx) }

// Routes returns the pages of the way in.
func (l *Link) Routes() []web.Route {
	return []web.Route{
		{Pattern: "GET /enter", Handler: l.enter, Public: true},
		{Pattern: "GET /arrive", Handler: l.arrive, Public: true},
		{Pattern: "GET /login", Handler: askForLink, Public: true},
	}
}

func askForLink(r *web.Request) error {
	return r.RenderStatus(http.StatusForbidden, linkPage, "Open your link", nil)
}

func (l *Link) enter(r *web.Request) error {
	if !l.spend(&l.printed, r.Query("code")) {
		return askForLink(r)
	}
	l.Announce()
	code := rand.Text()
	l.mu.Lock()
	l.redirected = code
	l.mu.Unlock()

	host := l.host
	// The browser's port is not the listener's if it comes through a tunnel.
	if _, port, err := net.SplitHostPort(r.HTTP.Host); err == nil {
		host = net.JoinHostPort(host, port)
	}
	return r.Redirect("http://"+host+web.Link("/arrive", "code", code), "")
}

func (l *Link) arrive(r *web.Request) error {
	if !l.spend(&l.redirected, r.Query("code")) {
		return askForLink(r)
	}
	if err := l.visits.begin(r, newVisit(l.settings, l.client), ""); err != nil {
		return err
	}
	return r.Redirect("/", "")
}

// spend reports whether a code is the right one, which then works no more.
func (l *Link) spend(code *string, given string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if given == "" || subtle.ConstantTimeCompare([]byte(*code), []byte(given)) != 1 {
		return false
	}
	*code = ""
	return true
}
