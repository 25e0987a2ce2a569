package resolver

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/records"
)

const lookupTimeout = 5 * time.Second

// Addresses asks the resolver at host[:port] for the addresses of a host, or the machine's own if that is empty.
// Without an error there is at least one.
func Addresses(ctx context.Context, resolver, host string) ([]netip.Addr, error) {
	if resolver == "" {
		return net.DefaultResolver.LookupNetIP(ctx, "ip", dns.Fqdn(host))
	}
	r, err := New(resolver, lookupTimeout)
	if err != nil {
		return nil, err
	}
	var addrs []netip.Addr
	for _, rrtype := range []uint16{dns.TypeA, dns.TypeAAAA} {
		reply, err := r.ask(ctx, host, rrtype)
		if err != nil {
			return nil, fmt.Errorf("the resolver %s gives no answer: %w", r.Address(), err)
		}
		for _, rr := range reply.Answer {
			if addr, ok := records.AddressOf(rr); ok {
				addrs = append(addrs, addr)
			}
		}
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("the resolver %s has no address for it", r.Address())
	}
	return addrs, nil
}
