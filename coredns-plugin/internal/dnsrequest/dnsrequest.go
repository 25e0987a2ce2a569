// Package dnsrequest is what the sockets and the plugin behind them share: a request whose signature has been checked,
// and the calls that the sockets make. It owns no state.
package dnsrequest

import (
	"context"
	"net/netip"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Request is what was learned from a request's own bytes. The plugins that come before ours cannot alter it.
type Request struct {
	Message *wire.Message
	// Signature is nil if the request is unsigned, as one is that came by HTTP.
	Signature *tsig.Signature
	Source    netip.Addr
	// Signer signs the replies, and says whether the signature was accepted. It is nil if the request is unsigned.
	Signer *tsig.Signer
	// Key is nil unless the signature, or the login of an HTTP request, was accepted.
	Key *keyring.Key
	// SkipNothing refuses an update that has a record which RFC 2136 would skip in silence.
	SkipNothing bool
}

// Backend is what the sockets ask of the plugin. Its methods may be called from many goroutines at once.
// intake.Intake has Authenticate and Submit, and the plugin's backend.go adds the rest.
type Backend interface {
	// Authenticate checks the signature of a well-formed request. sig is nil for an unsigned one.
	//
	// With mayWait, it may first wait for a poll of the feed, and ok is always true. A bad signature has then been
	// counted, and the request's Signer does not accept it.
	//
	// Without mayWait it never blocks. If the answer needs a poll, or the signature is bad, ok is false and no trace is
	// left, so that the caller can ask again with mayWait.
	Authenticate(m *wire.Message, sig *tsig.Signature, source netip.Addr, mayWait bool) (request *Request, ok bool)

	// Submit carries out an update, whose records get at most the lease that is asked for. It does not block. It calls
	// done once, on any goroutine, and done must not block either. Nil means that the change is on disk, and that the
	// next query sees it.
	Submit(request *Request, lease update.Lease, done func(*refusal.Refusal))

	// Find returns the zone that the plugin would answer an unsigned query from. It returns nil if there is none, or if
	// the query may be a client's search for a zone that a poll would bring. It must not block, or keep name.
	Find(name dnsname.Name, qtype uint16, source netip.Addr) *zone.Zone
}

type contextKey struct{}

// NewContext returns a context that carries the request down the plugin chain.
func NewContext(ctx context.Context, request *Request) context.Context {
	return context.WithValue(ctx, contextKey{}, request)
}

// FromContext returns the request that ctx carries. There is none if it came through a listener of CoreDNS's own, such
// as that for https://.
func FromContext(ctx context.Context) (request *Request, ok bool) {
	request, ok = ctx.Value(contextKey{}).(*Request)
	return request, ok
}
