package e2e_test

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func revoke(t *testing.T, login *stack.Login) {
	t.Helper()
	require.NoError(t, login.API.Auth().Token().RevokeSelfWithContext(t.Context(), ""))
}

func TestTheTokenFileIsReadAgainWhenItChanges(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	current := w.site.DNS
	for i, saved := range []string{"%s", "%s\r\n", "\ufeff%s\n\n"} {
		revoke(t, current)
		require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollFailed, 1))
		w.publishes(t, w.demo, fmt.Sprintf("no-token%d", i))

		var err error
		current, err = w.site.NewLogin(t.Context(), fmt.Sprintf("dns%d", i), w.site.DNSPolicy, nil)
		require.NoError(t, err)
		require.NoError(t, stack.WriteFile(w.server.TokenFile, fmt.Sprintf(saved, current.Token())))
		w.followsFeed(t, fmt.Sprintf("tnew%d", i))
	}
}

// token is what the host knows of a token.
type token struct {
	Accessor    string `json:"accessor"`
	EntityID    string `json:"entity_id"`
	LastRenewal int64  `json:"last_renewal_time"`
}

// appRoleWorld has a DNS server that logs in by itself, under a role with the given fields.
func appRoleWorld(t *testing.T, role stack.Fields) *world {
	t.Helper()
	w := newSite(t, stacktest.SharedHost(t))
	login, err := w.site.NewLogin(t.Context(), "approle", w.site.DNSPolicy, role)
	require.NoError(t, err)
	revoke(t, login) // so that each of the role's tokens is the server's
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{AppRole: true, Login: login})
	return w
}

// serverTokens is the live tokens that the DNS server got by logging in.
func (w *world) serverTokens(t *testing.T) []token {
	t.Helper()
	root := w.site.Host.Root
	accessors, err := root.List(t.Context(), "auth/token/accessors")
	require.NoError(t, err)
	var tokens []token
	for _, accessor := range accessors {
		found, err := root.Write(t.Context(), "auth/token/lookup-accessor", stack.Fields{"accessor": accessor})
		if err != nil {
			continue // it ended after the listing
		}
		candidate, err := stack.Decode[token](found)
		require.NoError(t, err)
		if candidate.EntityID == w.server.Config.Login.EntityID {
			tokens = append(tokens, candidate)
		}
	}
	return tokens
}

func TestAnAppRoleTokenIsRenewed(t *testing.T) {
	t.Parallel()
	w := appRoleWorld(t, stack.Fields{"token_ttl": "6s", "token_max_ttl": "1h"})
	stacktest.Eventually(t, "a renewal", func() error {
		for _, live := range w.serverTokens(t) {
			if live.LastRenewal != 0 {
				return nil
			}
		}
		require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
		return errors.New("no token of the server's was renewed")
	})
	w.followsFeed(t, "tnew")
}

func TestTheServerLogsInAgainWhenItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	w := appRoleWorld(t, nil)
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 3))
	first := w.serverTokens(t)
	require.Len(t, first, 1, "one login serves every poll")

	_, err := w.site.Host.Root.Write(t.Context(), "auth/token/revoke-accessor", stack.Fields{"accessor": first[0].Accessor})
	require.NoError(t, err)

	w.followsFeed(t, "tnew")
	second := w.serverTokens(t)
	require.Len(t, second, 1)
	require.NotEqual(t, first[0].Accessor, second[0].Accessor)
}

func TestTheServerLogsInAgainWhenItsTokenReachesItsMaximumAge(t *testing.T) {
	t.Parallel()
	w := appRoleWorld(t, stack.Fields{"token_ttl": "3s", "token_max_ttl": "3s"})
	var first token
	stacktest.Eventually(t, "a token", func() error {
		tokens := w.serverTokens(t)
		if len(tokens) == 0 {
			return errors.New("the server has none")
		}
		first = tokens[0]
		return nil
	})
	stacktest.Eventually(t, "that token to expire", func() error {
		if _, err := w.site.Host.Root.Write(t.Context(), "auth/token/lookup-accessor",
			stack.Fields{"accessor": first.Accessor}); err == nil {
			return errors.New("it lives")
		}
		return nil
	})
	w.followsFeed(t, "tnew")
}

func TestOpenBaosCertificateIsCheckedAgainstCACert(t *testing.T) {
	t.Parallel()
	w := newSite(t, stacktest.SharedHost(t))
	target, err := url.Parse(w.site.Host.Addr)
	require.NoError(t, err)
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(target))
	t.Cleanup(front.Close)

	w.server = stacktest.StoppedCoreDNS(t, w.site, stack.CoreDNSConfig{OpenBao: front.URL})
	require.NoError(t, w.server.Start(t.Context()))
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollFailed, 2))
	require.Contains(t, w.server.Process.Log(), "unknown authority")
	require.Equal(t, "REFUSED", w.dig(t, demoZone, "SOA").Status)

	caCert := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, stack.WriteFile(caCert, siteca.PEM(front.Certificate())))
	w.server.Config.Plugin = []string{fmt.Sprintf("ca_cert %q", caCert)}
	require.NoError(t, w.server.Reload(t.Context()))
	require.NoError(t, w.server.WaitFirstPoll(t.Context()))
	w.publishes(t, w.demo, "api")
}
