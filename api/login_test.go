package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tokenStore plays OpenBao's logins and tokens, so that a test can end a token or fail a step at will. Tests change its
// fields only between calls.
type tokenStore struct {
	mu sync.Mutex
	// calls has the last part of each request's path.
	calls []string
	// failures has the status with which such a call fails.
	failures     map[string]int
	valid        map[string]bool
	lastLogin    credentials
	renewSeconds int
}

func (s *tokenStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call, token := path.Base(r.URL.Path), r.Header.Get("X-Vault-Token")
	s.calls = append(s.calls, call)
	switch {
	case s.failures[call] != 0:
		w.WriteHeader(s.failures[call])
	case call == "login":
		s.lastLogin = credentials{}
		_ = json.NewDecoder(r.Body).Decode(&s.lastLogin)
		token = fmt.Sprint("token", len(s.valid)+1)
		s.valid[token] = true
		_, _ = fmt.Fprintf(w, `{"auth": {"client_token": %q, "lease_duration": 3600}}`, token)
	case !s.valid[token]:
		w.WriteHeader(http.StatusForbidden)
	case call == "renew-self":
		_, _ = fmt.Fprintf(w, `{"auth": {"client_token": %q, "lease_duration": %d}}`, token, s.renewSeconds)
	default:
		_, _ = fmt.Fprint(w, `{"data": {}}`)
	}
}

type loginTest struct {
	*tokenStore
	t      *testing.T
	client *Client
}

func newLoginTest(t *testing.T, config Config) *loginTest {
	store := &tokenStore{failures: map[string]int{}, valid: map[string]bool{}, renewSeconds: 3600}
	return &loginTest{store, t, newClient(t, config, serve(t, store.ServeHTTP))}
}

// read makes one call, and checks its code and the requests that it took.
func (l *loginTest) read(code Code, calls ...string) {
	l.t.Helper()
	l.calls = nil
	_, err := Read[struct{}](l.t.Context(), l.client, "read", nil)
	require.Equal(l.t, code, CodeOf(err), "%v", err)
	require.Equal(l.t, calls, l.calls)
}

// pass has the client act as if some time had passed.
func (l *loginTest) pass(d time.Duration) {
	state := &l.client.login.state
	state.triedAt = state.triedAt.Add(-d)
	if !state.renewAt.IsZero() {
		state.renewAt = state.renewAt.Add(-d)
	}
}

var byAppRole = Config{RoleID: Secret{Text: "role"}, SecretID: Secret{Text: "secret"}}

func secretFile(t *testing.T, content string) Secret {
	secret := Secret{File: filepath.Join(t.TempDir(), "secret")}
	rewrite(t, secret, content)
	return secret
}

func rewrite(t *testing.T, secret Secret, content string) {
	require.NoError(t, os.WriteFile(secret.File, []byte(content), 0o600))
}

func TestCallsThatArriveTogetherCauseOneLogin(t *testing.T) {
	l := newLoginTest(t, byAppRole)
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			_, err := Read[struct{}](t.Context(), l.client, "read", nil)
			assert.NoError(t, err)
		})
	}
	calls.Wait()
	assert.Len(t, l.valid, 1)
}

func TestATokenIsRenewedAfterAThirdOfItsLifeAndReplacedNearItsEnd(t *testing.T) {
	l := newLoginTest(t, byAppRole)
	l.read("", "login", "read")
	l.pass(15 * time.Minute)
	l.read("", "read")
	l.pass(5 * time.Minute)
	l.read("", "renew-self", "read")
	l.read("", "read")

	l.renewSeconds = 600
	l.pass(20 * time.Minute)
	l.read("", "renew-self", "login", "read")
}

func TestAFailedRenewalIsRepeatedUnlessTheTokenIsNotRenewable(t *testing.T) {
	l := newLoginTest(t, Config{Token: Secret{Text: "own"}, RenewToken: true})
	l.valid["own"] = true
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusNotFound, http.StatusForbidden} {
		l.failures["renew-self"] = status
		l.read("", "renew-self", "read")
	}
	l.read("", "read")
	l.pass(loginPause)
	l.failures["renew-self"] = http.StatusBadRequest
	l.read("", "renew-self", "read")
	l.pass(time.Hour)
	l.read("", "read")
}

func TestATokenThatHasEndedIsReplacedWithinTheCall(t *testing.T) {
	l := newLoginTest(t, byAppRole)
	l.read("", "login", "read")
	l.valid["token1"] = false
	l.read("", "read", "lookup-self", "login", "read")
}

func TestARefusedLoginWaitsForAPauseOrANewSecretID(t *testing.T) {
	secretID := secretFile(t, "one")
	l := newLoginTest(t, Config{RoleID: Secret{Text: "role"}, SecretID: secretID})
	l.failures["login"] = http.StatusBadRequest
	l.read(CodeLoginRefused, "login")
	l.read(CodeLoginRefused)
	l.pass(loginPause)
	l.read(CodeLoginRefused, "login")

	clear(l.failures)
	rewrite(t, secretID, "two")
	l.read("", "login", "read")
	assert.Equal(t, "two", l.lastLogin.SecretID)
}

func TestAPolicyThatLacksThePathCausesNoStreamOfLogins(t *testing.T) {
	secretID := secretFile(t, "one")
	l := newLoginTest(t, Config{RoleID: Secret{Text: "role"}, SecretID: secretID})
	l.failures["read"] = http.StatusForbidden
	l.read(CodePermissionDenied, "login", "read")
	l.read(CodePermissionDenied, "read")
	l.pass(loginPause)
	l.read(CodePermissionDenied, "read", "login", "read")
	rewrite(t, secretID, "two")
	l.read(CodePermissionDenied, "read", "login", "read")
}

func TestASecretIDOutlastsItsFileThoughOpenBaoWasAway(t *testing.T) {
	secretID := secretFile(t, "one")
	l := newLoginTest(t, Config{RoleID: Secret{Text: "role"}, SecretID: secretID})
	l.failures["login"] = http.StatusServiceUnavailable
	l.read(CodeUnavailable, "login")
	require.NoError(t, os.Remove(secretID.File))
	clear(l.failures)
	l.read("", "login", "read")
	assert.Equal(t, "one", l.lastLogin.SecretID)
}

func TestATokenFileIsReadForEachCallAndMayBeHalfWritten(t *testing.T) {
	token := secretFile(t, "")
	l := newLoginTest(t, Config{Token: token})
	l.valid["new"] = true
	l.read(CodeBadConfig)
	rewrite(t, token, "old")
	l.read(CodePermissionDenied, "read")
	rewrite(t, token, "\ufeff# from the agent\r\nnew\r\n")
	l.read("", "read")
	rewrite(t, token, "")
	l.read("", "read")
}

func TestLogoutRevokesOnlyATokenFromALogin(t *testing.T) {
	l := newLoginTest(t, byAppRole)
	l.read("", "login", "read")
	require.NoError(t, l.client.Logout(t.Context()))
	assert.Equal(t, []string{"login", "read", "revoke-self"}, l.calls)
	l.read("", "login", "read")

	l = newLoginTest(t, Config{Token: Secret{Text: "own"}})
	l.valid["own"] = true
	l.read("", "read")
	require.NoError(t, l.client.Logout(t.Context()))
	assert.Equal(t, []string{"read"}, l.calls)
}

func TestNoTokenIsTakenFromTheEnvironment(t *testing.T) {
	t.Setenv("BAO_TOKEN", "stray")
	t.Setenv("VAULT_TOKEN", "stray")
	newLoginTest(t, Config{}).read(CodeNoLogin)
}
