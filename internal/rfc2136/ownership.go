package rfc2136

import (
	"context"
	"strings"

	"github.com/miekg/dns"
)

// Ownership is what a server says of a zone and a key.
type Ownership int

// Only Tenantzone says Own or Foreign.
const (
	Unknown Ownership = iota
	Own
	Foreign
)

// Ownership finds out whether a zone is one of the key's, which a key file does not say. It asks for the zone's latest history,
// since that changes nothing and, unlike a refused update or transfer, is not itself recorded.
func (c Client) Ownership(ctx context.Context, zone string) Ownership {
	question := dns.Question{Name: "history." + dns.Fqdn(zone), Qtype: dns.TypeTXT, Qclass: dns.ClassCHAOS}
	reply, err := c.Exchange(ctx, &dns.Msg{Question: []dns.Question{question}})
	switch {
	case err != nil:
		return Unknown // Another server may treat this class as it likes. One that is away also fails the next request.
	case strings.Contains(reason(reply), " is not a zone of key "):
		return Foreign
	case reply.Rcode == dns.RcodeSuccess, strings.Contains(reason(reply), " try again"): // The key is judged before the limits.
		return Own
	}
	return Unknown
}
