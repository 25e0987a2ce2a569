// Package fakefreeipa stands for a FreeIPA server's DNS commands and logins. It is written from FreeIPA's source, and refuses
// what FreeIPA refuses. It also refuses each command and option that it does not have.
package fakefreeipa

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/service"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The one account.
const (
	User     = "dns-robot"
	Password = "c0rrect h&rse=+%"
)

// State is all that a test can read or change.
type State struct {
	// Zones are by their full names.
	Zones map[string]*Zone
	// Keytab has the key of HTTP/host. Without it, no ticket is good.
	Keytab *keytab.Keytab
	// SessionLasts is after how many commands a session ends, or 0.
	SessionLasts int
	// DirectoryLimit is the most entries that a search gives, whatever it asks for, or 0.
	DirectoryLimit int
	// AsHost hides what the directory hides from an enrolled host that has no permission.
	AsHost bool
	// BeforeWrite runs once, before the next command that writes.
	BeforeWrite func(*State)

	Logins, FailedLogins int
	// Writes has each command that was to write, as "dnsrecord_add www".
	Writes []string
}

// Server is an http.Handler. It is safe for concurrent use.
type Server struct {
	host string

	mu    sync.Mutex
	state State
	// sessions has how many commands each cookie has been used for.
	sessions map[string]int
}

// New returns a server that knows itself by a host name, and has empty zones.
func New(host string, zones ...string) *Server {
	s := &Server{host: host, state: State{Zones: map[string]*Zone{}}, sessions: map[string]int{}}
	for _, name := range zones {
		s.state.Zones[name] = NewZone()
	}
	return s
}

// With gives a function the state, while no request is served.
func (s *Server) With(use func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.state)
}

// Throttle answers as FreeIPA does while its directory is busy, with the header that a proxy before it would add.
func Throttle(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, "<html><h1>Service Unavailable</h1></html>", http.StatusServiceUnavailable)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !strings.HasPrefix(r.Referer()+"/", "https://"+s.host+"/ipa/") || r.Method != http.MethodPost {
		http.Error(w, "denied", http.StatusBadRequest)
		return
	}
	switch r.URL.Path {
	case "/ipa/session/login_password":
		s.loginByPassword(w, r)
	case "/ipa/session/login_kerberos":
		s.loginByTicket(w, r)
	case "/ipa/session/json":
		s.serveCommand(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (s *Server) loginByPassword(w http.ResponseWriter, r *http.Request) {
	const lockOut = 6 // as in the default password policy
	user, password := r.PostFormValue("user"), r.PostFormValue("password")
	switch {
	case user == "" || password == "":
		http.Error(w, "no user or no password specified", http.StatusBadRequest)
	case s.state.FailedLogins >= lockOut:
		s.reject(w, "user-locked")
	case user != User || password != Password:
		s.reject(w, "invalid-password")
	default:
		s.startSession(w)
	}
}

func (s *Server) reject(w http.ResponseWriter, reason string) {
	s.state.FailedLogins++
	w.Header().Set("X-IPA-Rejection-Reason", reason)
	http.Error(w, "<html><h1>Invalid Authentication</h1></html>", http.StatusUnauthorized)
}

func (s *Server) loginByTicket(w http.ResponseWriter, r *http.Request) {
	if !s.acceptsTicket(r.Header.Get("Authorization")) {
		w.Header().Set("WWW-Authenticate", "Negotiate")
		http.Error(w, "<html>Unable to verify your Kerberos credentials</html>", http.StatusUnauthorized)
		return
	}
	s.startSession(w)
}

// acceptsTicket wants a forwardable one, since FreeIPA gets its ticket for the directory by S4U2Proxy.
func (s *Server) acceptsTicket(authorization string) bool {
	encoded, isNegotiate := strings.CutPrefix(authorization, "Negotiate ")
	raw, err := base64.StdEncoding.DecodeString(encoded)
	var outer spnego.SPNEGOToken
	var inner spnego.KRB5Token
	if s.state.Keytab == nil || !isNegotiate || err != nil || outer.Unmarshal(raw) != nil {
		return false
	}
	if inner.Unmarshal(outer.NegTokenInit.MechTokenBytes) != nil {
		return false
	}
	settings := service.NewSettings(s.state.Keytab, service.KeytabPrincipal("HTTP/"+s.host), service.DecodePAC(false))
	valid, client, err := service.VerifyAPREQ(&inner.APReq, settings)
	ticketFlags := &inner.APReq.Ticket.DecryptedEncPart.Flags
	return err == nil && valid && client.UserName() == User && types.IsFlagSet(ticketFlags, flags.Forwardable)
}

func (s *Server) startSession(w http.ResponseWriter) {
	s.state.Logins++
	cookie := "MagBearerToken=" + url.QueryEscape(rand.Text()+"/+")
	s.sessions[cookie] = 0
	w.Header().Set("Set-Cookie", "ipa_session="+cookie+";path=/ipa;httponly;secure;")
}

func (s *Server) useSession(r *http.Request) bool {
	cookie, err := r.Cookie("ipa_session")
	if err != nil {
		return false
	}
	used, known := s.sessions[cookie.Value]
	if !known || s.state.SessionLasts > 0 && used >= s.state.SessionLasts {
		return false
	}
	s.sessions[cookie.Value]++
	return true
}

// failure is an error of the API, which comes with the status 200.
type failure struct {
	Code    int    `json:"code"`
	Name    string `json:"name"`
	Message string `json:"message"`
}

func fail(name, format string, args ...any) *failure {
	codes := map[string]int{
		"VersionError": 901, "CommandError": 905, "JSONError": 909, "OptionError": 3005, "ValidationError": 3009,
		"NotFound": 4001, "DuplicateEntry": 4002, "AttrValueNotFound": 4026, "EmptyModlist": 4202, "InvalidSyntax": 4208,
	}
	return &failure{Code: codes[name], Name: name, Message: fmt.Sprintf(format, args...)}
}

func (s *Server) serveCommand(w http.ResponseWriter, r *http.Request) {
	if !s.useSession(r) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	var result any
	cmd, failed := readCommand(r)
	if failed == nil {
		result, failed = s.state.run(cmd)
	}
	if failed != nil {
		result = nil
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	_ = json.NewEncoder(w).Encode(map[string]any{"result": result, "error": failed, "id": 0, "principal": User, "version": "4.12.2"})
}
