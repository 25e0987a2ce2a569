package openbao

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/internal/credential"
)

// retryPause spaces out logins that cannot help: OpenBao locks a role out after a few bad ones, and each good one
// leaves a token behind.
const retryPause = 30 * time.Second

// credentials is what the files hold: a token, or a role and secret ID.
type credentials struct {
	token    string
	RoleID   string `json:"role_id"`
	SecretID string `json:"secret_id"`
}

type session struct {
	mu       sync.Mutex
	from     credentials
	token    string
	worked   bool          // a read has succeeded with token
	lease    time.Duration // as the login granted it
	renewAt  time.Time     // zero if there is nothing to renew
	loginAt  time.Time     // the last login that OpenBao judged
	loginErr error         // and its refusal
}

type authResponse struct {
	Auth struct {
		Token   string `json:"client_token"`
		Seconds int64  `json:"lease_duration"`
	} `json:"auth"`
}

func (r authResponse) lease() time.Duration { return time.Duration(r.Auth.Seconds) * time.Second }

// withToken calls fn with a token, and once more if OpenBao refused it and a login may help.
func (c *Client) withToken(ctx context.Context, fn func(token string) error) (err error) {
	for range 2 {
		var token string
		if token, err = c.currentToken(ctx); err != nil {
			return err
		}
		if err = fn(token); !c.session.report(token, err) {
			break
		}
	}
	return err
}

// report notes how a token fared, and says whether it was dropped for a new login.
func (s *session) report(token string, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if token != s.token {
		return Status(err) == http.StatusForbidden
	}
	s.worked = s.worked || err == nil
	if Status(err) != http.StatusForbidden || s.from.token != "" || !s.worked && time.Since(s.loginAt) < retryPause {
		return false
	}
	s.token = ""
	return true
}

func (c *Client) currentToken(ctx context.Context) (string, error) {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()

	from, err := c.config.readCredentials()
	switch {
	case err != nil && s.from == (credentials{}):
		return "", err
	case err == nil && from != s.from: // a file that is gone or half written leaves the last credentials in use
		s.from, s.loginErr = from, nil
		if from.token != "" {
			s.token, s.renewAt = from.token, time.Now()
		} else if !s.worked {
			s.token = ""
		}
	}
	if s.token == "" {
		if err := c.login(ctx); err != nil {
			return "", err
		}
	}
	if !s.renewAt.IsZero() && !time.Now().Before(s.renewAt) {
		c.renew(ctx)
	}
	return s.token, nil
}

func (c Config) readCredentials() (from credentials, err error) {
	if c.TokenFile != "" {
		from.token, err = credential.Token(c.TokenFile)
		return from, err
	}
	var secretErr error
	from.RoleID, err = credential.Token(c.RoleIDFile)
	from.SecretID, secretErr = credential.Token(c.SecretIDFile)
	if err != nil {
		return from, err
	}
	return from, secretErr
}

func refused(err error) bool {
	return Status(err) == http.StatusBadRequest || Status(err) == http.StatusForbidden
}

// login needs the session's lock.
func (c *Client) login(ctx context.Context) error {
	s := c.session
	if s.loginErr != nil && time.Since(s.loginAt) < retryPause {
		return s.loginErr
	}
	body, err := json.Marshal(s.from)
	if err != nil {
		return err
	}
	r, err := call[authResponse](ctx, c, http.MethodPost, "auth/"+c.config.AppRoleMount+"/login", nil, "", body)
	switch {
	case refused(err):
		s.loginAt = time.Now()
		s.loginErr = fmt.Errorf("AppRole login refused; check %s and %s: %w", c.config.RoleIDFile, c.config.SecretIDFile, err)
		return s.loginErr
	case err != nil:
		return err
	case r.Auth.Token == "":
		return errors.New("AppRole login gave no token: turn off response wrapping and MFA for this role")
	}
	s.token, s.worked, s.lease, s.loginAt, s.loginErr = r.Auth.Token, false, r.lease(), time.Now(), nil
	s.scheduleRenewal(r.lease())
	return nil
}

// renew needs the session's lock. If it fails the token stays in use, and the read that follows tells whether it lives.
func (c *Client) renew(ctx context.Context) {
	s := c.session
	r, err := call[authResponse](ctx, c, http.MethodPost, "auth/token/renew-self", nil, s.token, nil)
	switch {
	case Status(err) == http.StatusForbidden: // dead, or too new for a standby
		s.renewAt = time.Now().Add(retryPause)
	case refused(err): // not renewable
		s.renewAt = time.Time{}
	case err != nil: // the next call tries again
	default:
		s.scheduleRenewal(r.lease())
		if s.from.token == "" && r.lease() < s.lease/2 {
			_ = c.login(ctx) // the token is near its maximum life
		}
	}
}

func (s *session) scheduleRenewal(lease time.Duration) {
	s.renewAt = time.Time{}
	if lease > 0 {
		s.renewAt = time.Now().Add(lease / 3)
	}
}

// Inherit takes over the token of a client that is no longer used, if it logged in the same way. A secret ID may be good
// for only one login.
func (c *Client) Inherit(old *Client) {
	if c.config == old.config {
		c.session = old.session
	}
}
