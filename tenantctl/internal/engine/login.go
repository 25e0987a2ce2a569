package engine

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

// login is the token of an AppRole login.
type login struct {
	token string
	// stale is when half of its life has passed, or zero if it has no end.
	stale time.Time
}

// sendLoggedIn logs in again once if a refusal was for a token that has ended early.
func (c *Client) sendLoggedIn(ctx context.Context, method, path string, query url.Values, fields Fields) (Reply, error) {
	token, fresh, err := c.token(ctx, "")
	if err != nil {
		return Reply{}, err
	}
	reply, err := c.send(ctx, token, method, path, query, fields)
	if Status(err) != http.StatusForbidden || fresh {
		return reply, err
	}
	if _, lookupErr := c.send(ctx, token, http.MethodGet, "auth/token/lookup-self", nil, nil); Status(lookupErr) != http.StatusForbidden {
		return reply, err
	}
	if token, _, err = c.token(ctx, token); err != nil {
		return Reply{}, err
	}
	return c.send(ctx, token, method, path, query, fields)
}

// token returns the token to use in place of dead, and whether no better one is to be had.
func (c *Client) token(ctx context.Context, dead string) (token string, fresh bool, err error) {
	s := c.settings
	if s.Token.IsSet() {
		token, err = s.Token.Value()
		return token, true, err
	}
	if !s.RoleID.IsSet() {
		return "", false, fault.Usage("there is no way to log in to OpenBao: set BAO_TOKEN, or BAO_ROLE_ID and BAO_SECRET_ID")
	}

	c.loginMu.Lock()
	defer c.loginMu.Unlock()
	if l := c.login; l.token != "" && l.token != dead && (l.stale.IsZero() || time.Now().Before(l.stale)) {
		return l.token, false, nil
	}
	roleID, err := s.RoleID.Value()
	if err != nil {
		return "", false, err
	}
	secretID, err := s.SecretID.Value()
	if err != nil {
		return "", false, err
	}
	path := "auth/" + s.AuthMount + "/login"
	reply, err := c.send(ctx, "", http.MethodPost, path, nil, Fields{"role_id": roleID, "secret_id": secretID})
	if fault.Is(err, fault.KindRefused) {
		return "", false, fault.Refused("the login was refused: check the role ID, the secret ID and --auth-mount: %v", err)
	} else if err != nil {
		return "", false, err
	}
	e, err := decode[struct{}](path, reply)
	if err != nil || e.Auth == nil {
		return "", false, fmt.Errorf("%s gave no token: check the address and --auth-mount", path)
	}
	c.login = login{token: e.Auth.ClientToken}
	if e.Auth.LeaseDuration > 0 {
		c.login.stale = time.Now().Add(time.Duration(e.Auth.LeaseDuration) * time.Second / 2)
	}
	return c.login.token, true, nil
}

// Close gives back the leased keys and the token that this client got. What it cannot give back ends by itself.
func (c *Client) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	c.Release(ctx)
	c.loginMu.Lock()
	defer c.loginMu.Unlock()
	if c.login.token != "" {
		_, _ = c.send(ctx, c.login.token, http.MethodPost, "auth/token/revoke-self", nil, nil)
	}
}
