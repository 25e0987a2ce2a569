package api

import (
	"context"
	"net/http"
	"net/url"
)

// The methods of this file log a person in. They need no token, try once, and leave the client's own login as it is.

// PasswordLogin returns a new token from the userpass or LDAP method at mount.
func (c *Client) PasswordLogin(ctx context.Context, mount, user, password string) (string, error) {
	at := endpoint{path: "auth/" + mount + "/login"}.named(user)
	if at.err != nil {
		return "", at.err
	}
	return c.newToken(ctx, request{method: http.MethodPost, path: at.path, body: map[string]string{"password": password}})
}

// OIDCRequest begins a login at an OIDC provider.
type OIDCRequest struct {
	// Role is the method's default role if it is empty.
	Role        string `json:"role,omitzero"`
	RedirectURI string `json:"redirect_uri"`
	// ClientNonce is a secret that OIDCLogin must repeat.
	ClientNonce string `json:"client_nonce"`
}

// OIDCAuthURL returns where to send a browser, for the OIDC method at mount.
func (c *Client) OIDCAuthURL(ctx context.Context, mount string, login OIDCRequest) (string, error) {
	type data struct {
		URL string `json:"auth_url"`
	}
	result, err := send[data](ctx, c.cluster, request{method: http.MethodPost, path: "auth/" + mount + "/oidc/auth_url", body: login})
	if err == nil && result.Data.URL == "" {
		return "", errorf(CodeLoginRefused, "auth/%s gave no URL: check that the role exists, and has %s in allowed_redirect_uris",
			mount, login.RedirectURI)
	}
	return result.Data.URL, err
}

// OIDCLogin returns a new token for the state and the code with which the provider sent the browser back.
func (c *Client) OIDCLogin(ctx context.Context, mount, state, code, clientNonce string) (string, error) {
	query := url.Values{"state": {state}, "code": {code}, "client_nonce": {clientNonce}}
	return c.newToken(ctx, request{method: http.MethodGet, path: "auth/" + mount + "/oidc/callback", query: query})
}

func (c *Client) newToken(ctx context.Context, r request) (string, error) {
	result, err := send[struct{}](ctx, c.cluster, r)
	if err != nil {
		return "", err
	}
	if result.Auth == nil || result.Auth.ClientToken == "" {
		return "", errorf(CodeLoginRefused, "the login gave no token, as with a second factor: use `bao login`, and give its token")
	}
	return result.Auth.ClientToken, nil
}
