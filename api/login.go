package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	openbao "github.com/openbao/openbao/api/v2"

	"github.com/tenantzone/tenantzone/internal/credential"
)

// loginPause spaces out logins that are unlikely to help. OpenBao locks a role out after a few bad ones, and each good
// one leaves a token behind.
const loginPause = 30 * time.Second

// Secret is a token or an ID, or the file that holds it. A file is read anew each time that it is needed, since an agent
// may replace it. It may have comments and blank lines. The name "-" stands for standard input.
type Secret struct{ Text, File string }

// IsSet reports whether the secret was given.
func (s Secret) IsSet() bool { return s != Secret{} }

// read returns last if the file cannot be read and there is a last value, since an agent may be halfway through replacing it.
func (s Secret) read(last string) (string, error) {
	if s.File == "" {
		return s.Text, nil
	}
	value, err := credential.Token(s.File)
	switch {
	case err == nil:
		return value, nil
	case last != "":
		return last, nil
	}
	return "", errorf(CodeBadConfig, "%w", err)
}

// credentials is the body of a login: the first two fields for AppRole, or the other two for Kubernetes.
type credentials struct {
	RoleID   string `json:"role_id,omitempty"`
	SecretID string `json:"secret_id,omitempty"`
	Role     string `json:"role,omitempty"`
	JWT      string `json:"jwt,omitempty"`
}

// login keeps a token usable. It does its work when a call needs the token, and not in the background as the library's
// LifetimeWatcher does, so an idle client adds nothing to the audit log and leaves no goroutine behind.
type login struct {
	config  Config
	cluster *cluster

	// mu is held during a login or a renewal, so that calls which arrive together cause only one.
	mu    sync.Mutex
	state loginState
	// lastRead stands in for a file that can no longer be read.
	lastRead credentials
}

type loginState struct {
	token string
	// worked says that OpenBao has accepted the token for a call.
	worked bool
	// lifetime is what the login granted.
	lifetime time.Duration
	// renewAt is zero if there is nothing to renew.
	renewAt time.Time

	// These describe the last login that OpenBao judged. refusal is nil if it gave a token.
	tried   credentials
	triedAt time.Time
	refusal error
}

// InheritLogin takes over the token of a client with the same Config that this one replaces. That spares a login, which
// matters if the secret ID was good for only one. Call it before the client's first use.
func (c *Client) InheritLogin(old *Client) {
	old.login.mu.Lock()
	state, lastRead := old.login.state, old.login.lastRead
	old.login.mu.Unlock()

	c.login.mu.Lock()
	defer c.login.mu.Unlock()
	c.login.state, c.login.lastRead = state, lastRead
}

// withToken calls use with a token. If OpenBao denies that one and a login gives another, it calls use once more.
func (l *login) withToken(ctx context.Context, use func(token string) error) error {
	token, err := l.current(ctx)
	if err != nil {
		return err
	}
	err = use(token)
	if CodeOf(err) == CodePermissionDenied && !l.config.Token.IsSet() {
		next, loginErr := l.replace(ctx, token)
		if loginErr != nil {
			return loginErr
		}
		if next != token {
			token = next
			err = use(token)
		}
	}
	if err == nil {
		l.markWorking(token)
	}
	return err
}

func (l *login) markWorking(token string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if token == l.state.token {
		l.state.worked = true
	}
}

// current returns the token, after a login or a renewal if one is due.
func (l *login) current(ctx context.Context) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	switch {
	case l.config.Token.IsSet():
		err = l.readToken()
	case !l.config.RoleID.IsSet() && !l.config.Kubernetes.IsSet():
		err = l.config.reworded(errorf(CodeNoLogin,
			"there is no way to log in to OpenBao: give a token, a role ID and a secret ID, or a Kubernetes role"))
	case l.state.token == "":
		err = l.logIn(ctx)
	}
	if err != nil {
		return "", err
	}
	if !l.state.renewAt.IsZero() && !time.Now().Before(l.state.renewAt) {
		l.renew(ctx)
	}
	return l.state.token, nil
}

// readToken needs the lock.
func (l *login) readToken() error {
	token, err := l.config.Token.read(l.state.token)
	if err != nil || token == l.state.token {
		return err
	}
	l.state = loginState{token: token}
	if l.config.RenewToken {
		l.state.renewAt = time.Now() // The first renewal tells how long the token lives.
	}
	return nil
}

// replace returns the token to use after one was denied. That is the same token if a login is unlikely to help.
//
// OpenBao gives one answer for a token that has ended and for a policy that lacks the path. A login mends the first, and
// also the second once the operator has given the role another policy.
func (l *login) replace(ctx context.Context, denied string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state.token != denied && l.state.token != "" {
		return l.state.token, nil // Another call has logged in meanwhile.
	}
	given, err := l.readCredentials()
	if err != nil {
		return "", err
	}
	if l.triedLately(given) && l.state.refusal == nil && !l.hasEnded(ctx) {
		return denied, nil
	}
	err = l.logIn(ctx)
	return l.state.token, err
}

// hasEnded needs the lock. It reports whether a token that has worked is now unknown to OpenBao.
func (l *login) hasEnded(ctx context.Context) bool {
	if !l.state.worked {
		return false
	}
	_, err := send[struct{}](ctx, l.cluster, request{method: http.MethodGet, path: "auth/token/lookup-self", token: l.state.token})
	return CodeOf(err) == CodePermissionDenied
}

// readCredentials needs the lock.
func (l *login) readCredentials() (credentials, error) {
	if l.config.Kubernetes.IsSet() {
		jwt, err := Secret{File: l.config.Kubernetes.TokenFile}.read(l.lastRead.JWT)
		l.lastRead = credentials{Role: l.config.Kubernetes.Role, JWT: jwt}
		return l.lastRead, err
	}
	roleID, err := l.config.RoleID.read(l.lastRead.RoleID)
	if err != nil {
		return credentials{}, err
	}
	secretID, err := l.config.SecretID.read(l.lastRead.SecretID)
	if err != nil {
		return credentials{}, err
	}
	l.lastRead = credentials{RoleID: roleID, SecretID: secretID}
	return l.lastRead, nil
}

// triedLately needs the lock.
func (l *login) triedLately(given credentials) bool {
	return given == l.state.tried && time.Since(l.state.triedAt) < loginPause
}

// logIn needs the lock. If it fails, the token stays as it is.
func (l *login) logIn(ctx context.Context) error {
	given, err := l.readCredentials()
	if err != nil {
		return err
	}
	if l.triedLately(given) && l.state.refusal != nil {
		return l.state.refusal
	}
	path := l.path()
	result, err := send[struct{}](ctx, l.cluster, request{method: http.MethodPost, path: path, body: given})
	switch {
	case isRefusal(err):
		if l.config.Kubernetes.IsSet() {
			err = l.config.Kubernetes.explain(err, given.JWT)
		}
		refusal := &Error{Code: CodeLoginRefused, Status: StatusOf(err), Message: "the login was refused: " + err.Error(), Err: err}
		l.state.tried, l.state.triedAt, l.state.refusal = given, time.Now(), l.config.reworded(refusal)
		return refusal
	case err != nil:
		return err
	case result.Auth == nil || result.Auth.ClientToken == "":
		return errorf(CodeBadAnswer, "%s gave no token: check the address, and turn off response wrapping and MFA for this role", path)
	}
	lifetime := time.Duration(result.Auth.LeaseDuration) * time.Second
	l.state = loginState{token: result.Auth.ClientToken, lifetime: lifetime, renewAt: renewalTime(lifetime)}
	l.state.tried, l.state.triedAt = given, time.Now()
	return nil
}

func (l *login) path() string {
	if l.config.Kubernetes.IsSet() {
		return "auth/" + l.config.Kubernetes.Mount + "/login"
	}
	return "auth/" + l.config.AuthMount + "/login"
}

func isRefusal(err error) bool { return StatusOf(err) != 0 && !IsTemporary(err) }

// renew needs the lock. If it fails, the token stays in use, and the call that follows shows whether it still works.
func (l *login) renew(ctx context.Context) {
	var left time.Duration
	err := l.cluster.try(ctx, "auth/token/renew-self", func(node *openbao.Client) error {
		secret, err := node.Auth().Token().RenewTokenAsSelfWithContext(ctx, l.state.token, 0)
		if err == nil {
			left, err = secret.TokenTTL()
		}
		return err
	})
	switch {
	case err == nil:
		l.state.renewAt = renewalTime(left)
		if left < l.state.lifetime/2 {
			_ = l.logIn(ctx) // The token is near its maximum life. If this fails, the next renewal tries again.
		}
	case CodeOf(err) == CodePermissionDenied: // The token has ended, or is too new for a standby.
		l.state.renewAt = time.Now().Add(loginPause)
	case StatusOf(err) == http.StatusBadRequest: // The token is not renewable.
		l.state.renewAt = time.Time{}
	}
}

// renewalTime leaves two thirds of a token's life for an outage to pass. A token with no end is not renewed.
func renewalTime(left time.Duration) time.Time {
	if left <= 0 {
		return time.Time{}
	}
	return time.Now().Add(left / 3)
}

// end revokes a token that came from a login.
func (l *login) end(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	token := l.state.token
	if token == "" || l.config.Token.IsSet() {
		return nil
	}
	l.state = loginState{}
	_, err := send[struct{}](ctx, l.cluster, request{method: http.MethodPost, path: "auth/token/revoke-self", token: token})
	return err
}
