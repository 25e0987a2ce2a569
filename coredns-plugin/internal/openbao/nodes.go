package openbao

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
)

const maxRedirects = 5

// nodes is the configured addresses of one cluster. Any node will do, since a standby forwards to the active one.
type nodes struct {
	addresses  []string
	allowPlain bool
	first      atomic.Int64 // where the next request starts
}

// try calls send with one address after another until a node answers, and stays with that node.
//
// A refusal is an answer, and is not repeated elsewhere, because a few bad logins lock a role out. The next request
// starts at the next node all the same: a standby that is cut off refuses tokens that it has not heard of.
func (n *nodes) try(ctx context.Context, send func(address string) error) error {
	if len(n.addresses) == 1 {
		return send(n.addresses[0])
	}
	failures := errors.New("no node can answer")
	first := int(n.first.Load())
	for step := range n.addresses {
		i := (first + step) % len(n.addresses)
		switch err := send(n.addresses[i]); {
		case err == nil:
			n.first.Store(int64(i))
			return nil
		case ctx.Err() != nil:
			return err
		case Status(err) >= http.StatusBadRequest && Status(err) < http.StatusInternalServerError:
			n.first.Store(int64(i + 1))
			return fmt.Errorf("%s: %w", n.addresses[i], err)
		default:
			failures = fmt.Errorf("%w; %s: %w", failures, n.addresses[i], err)
		}
	}
	return failures
}

// checkRedirect lets a configured node point at the active one, but never from TLS to plain text. The token or the
// secret ID goes along, so an address that is not configured cannot pass it on.
func (n *nodes) checkRedirect(req *http.Request, via []*http.Request) error {
	from := via[len(via)-1].URL
	switch {
	case from.Scheme == "https" && req.URL.Scheme != "https":
		return errors.New("OpenBao redirects from https to http: set api_addr to an https address on every node")
	case InTheClear(req.URL) && !n.allowPlain:
		return fmt.Errorf("OpenBao redirects to %q by http, which would send secrets in the clear: give that node TLS", req.URL.Host)
	case !n.has(from):
		return fmt.Errorf("%q redirects once more and is not in the Corefile: if it is a node of the cluster, add it to openbao", from.Host)
	case len(via) > maxRedirects:
		return errors.New("OpenBao redirects in a loop: check api_addr on every node")
	}
	return nil
}

// InTheClear reports whether a request would leave this machine without TLS. No name but localhost counts as loopback,
// since what another resolves to can change.
func InTheClear(target *url.URL) bool {
	address, err := netip.ParseAddr(target.Hostname())
	loopback := err == nil && address.IsLoopback() || strings.EqualFold(target.Hostname(), "localhost")
	return target.Scheme != "https" && !loopback
}

func (n *nodes) has(target *url.URL) bool {
	return slices.ContainsFunc(n.addresses, func(address string) bool {
		u, err := url.Parse(address)
		return err == nil && u.Scheme == target.Scheme && strings.EqualFold(u.Host, target.Host)
	})
}
