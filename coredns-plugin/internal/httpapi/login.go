package httpapi

import (
	"encoding/base64"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/intake"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	// An address may fail to log in failureBurst times, and then failureRate times a second.
	failureRate, failureBurst = 1, 20
	maxFailingSources         = 4096
)

// login finds the key of a request. keyName and secret are the client's text, and the secret is in base64.
//
// The refusal's rule is BadKey for any wrong credentials, and Rate for those of an address that has sent too many. Right
// ones pass in spite of that, or one client with an old secret would lock out all that share its address. They can still be
// refused with Suspended, HeldBack or, for a peer's key from elsewhere, Source.
func (a *api) login(w http.ResponseWriter, r *http.Request, keyName, secret string) (*caller, *refusal.Refusal) {
	source := sourceOf(r.RemoteAddr)
	attempt, wellFormed := parseCredentials(keyName, secret)
	if wellFormed {
		attempt.Source = source
		attempt.OftenWrong = a.failures.tooMany(source, a.core.Now())
		key, refused := a.core.Login(attempt)
		if refused == nil {
			return &caller{core: a.core, key: key, source: source, credentials: attempt}, nil
		}
		if refused.Rule != refusal.BadKey {
			return nil, refused
		}
	}

	// The server would otherwise read the body, and keep the connection, of a client that has no key.
	w.Header().Set("Connection", "close")
	if !a.failures.add(source, a.core.Now()) {
		return nil, refusal.Rate.Because("too many logins from %s have failed, and so has this one: check the key's name and secret",
			source)
	}
	return nil, wrongCredentials()
}

func wrongCredentials() *refusal.Refusal {
	return refusal.BadKey.Because("the key is unknown, revoked or expired, or the secret is wrong: read the key from OpenBao again")
}

// loginAgain is for a request that has waited for its body. A client could otherwise go on after its key was revoked, by
// sending slowly.
func (c *caller) loginAgain() *refusal.Refusal {
	key, refused := c.core.Login(c.credentials)
	switch {
	case refused == nil:
		c.key = key
	case refused.Rule == refusal.BadKey:
		return wrongCredentials()
	}
	return refused
}

func parseCredentials(keyName, secret string) (attempt intake.Attempt, ok bool) {
	name, nameErr := dnsname.Parse(strings.TrimSpace(keyName))
	decoded, secretErr := base64.StdEncoding.DecodeString(strings.TrimSpace(secret))
	return intake.Attempt{Key: name, Secret: decoded}, nameErr == nil && secretErr == nil && len(decoded) > 0
}

// sourceOf returns the address of a connection's other end. No header can name another, since any client can write headers.
func sourceOf(remote string) netip.Addr {
	address, _ := netip.ParseAddrPort(remote)
	return address.Addr().Unmap().WithZone("")
}

// failures counts the failed logins of each address, or IPv6 /64. The zero value is ready, and is safe for concurrent use.
type failures struct {
	mu       sync.Mutex
	bySource map[netip.Prefix]*rate.Limiter
}

func networkOf(source netip.Addr) netip.Prefix {
	return netip.PrefixFrom(source, min(source.BitLen(), 64)).Masked()
}

func (f *failures) tooMany(source netip.Addr, now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	allowance := f.bySource[networkOf(source)]
	return allowance != nil && allowance.TokensAt(now) < 1
}

// add counts a failure, and reports whether it is within the limit.
func (f *failures) add(source netip.Addr, now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	network := networkOf(source)
	if f.bySource[network] == nil {
		if f.bySource == nil || len(f.bySource) == maxFailingSources {
			f.bySource = map[netip.Prefix]*rate.Limiter{}
		}
		f.bySource[network] = rate.NewLimiter(failureRate, failureBurst)
	}
	return f.bySource[network].AllowN(now, 1)
}
