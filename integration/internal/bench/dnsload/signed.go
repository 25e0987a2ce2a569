package dnsload

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/integration/internal/signedzone"
)

// ExpectSigned asks with DO for the address of a name in a tenant's zone. It requires that the zone has one P-256 key, that
// each set of the answer has a good signature, and that NXDOMAIN comes with NSEC3 records of no salt and no iterations.
func ExpectSigned(ctx context.Context, server netip.AddrPort, name string) error {
	below, _ := dns.NextLabel(name, 0)
	key, err := ZoneKey(ctx, server, name[below:])
	if err != nil {
		return err
	}
	reply, err := askWithDO(ctx, server, name, dns.TypeA)
	if err != nil {
		return err
	}
	records := slices.Concat(reply.Answer, reply.Ns)
	proves := func(r dns.RR) bool { return r.Header().Rrtype == dns.TypeA }
	if reply.Rcode == dns.RcodeNameError {
		proves = func(r dns.RR) bool {
			link, ok := r.(*dns.NSEC3)
			return ok && link.Iterations == 0 && link.SaltLength == 0 && link.Flags == 0 && link.Cover(name)
		}
	}
	if !slices.ContainsFunc(records, proves) {
		return fmt.Errorf("%s got %s, with neither its address nor an NSEC3 record that covers it", name, dns.RcodeToString[reply.Rcode])
	}
	return verifyEach(records, key)
}

// verifyEach is for records that are each a set of their own.
func verifyEach(records []dns.RR, key *dns.DNSKEY) error {
	for _, r := range records {
		if r.Header().Rrtype == dns.TypeRRSIG {
			continue
		}
		i := slices.IndexFunc(records, func(other dns.RR) bool {
			signature, ok := other.(*dns.RRSIG)
			return ok && signature.TypeCovered == r.Header().Rrtype && signature.Hdr.Name == r.Header().Name
		})
		if i < 0 {
			return fmt.Errorf("%s has no signature", r)
		}
		if err := signedzone.VerifySet([]dns.RR{r}, records[i].(*dns.RRSIG), key); err != nil {
			return err
		}
	}
	return nil
}

// ZoneKey requires that a zone has one key, on P-256.
func ZoneKey(ctx context.Context, server netip.AddrPort, zone string) (*dns.DNSKEY, error) {
	reply, err := askWithDO(ctx, server, zone, dns.TypeDNSKEY)
	if err != nil {
		return nil, err
	}
	var keys []*dns.DNSKEY
	for _, r := range reply.Answer {
		if key, ok := r.(*dns.DNSKEY); ok {
			keys = append(keys, key)
		}
	}
	if len(keys) != 1 || keys[0].Algorithm != dns.ECDSAP256SHA256 {
		return nil, fmt.Errorf("%s should have one P-256 key, and has %v", zone, keys)
	}
	return keys[0], nil
}

func askWithDO(ctx context.Context, server netip.AddrPort, name string, qtype uint16) (*dns.Msg, error) {
	client := dns.Client{Timeout: 10 * time.Second}
	reply, _, err := client.ExchangeContext(ctx, new(dns.Msg).SetQuestion(name, qtype).SetEdns0(1232, true), server.String())
	return reply, err
}

// CheckSigned requires a good signature on what each lane's last update left.
func (f Flood) CheckSigned(ctx context.Context, server netip.AddrPort) error {
	for _, record := range f.last {
		if err := ExpectSigned(ctx, server, record.Hdr.Name); err != nil {
			return fmt.Errorf("after an accepted update: %w", err)
		}
	}
	return nil
}
