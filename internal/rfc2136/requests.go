package rfc2136

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

var (
	// ErrPrerequisite is an update that was not applied, since the zone is not as it requires.
	ErrPrerequisite = backend.ErrChanged
	// ErrMaybeApplied comes with ErrPrerequisite when an earlier try got no reply, and may itself have changed the zone.
	ErrMaybeApplied = backend.ErrMaybeApplied
	// ErrNoTransfer is a key that may not read a whole zone, or a zone that is too large to read.
	ErrNoTransfer = errors.New("the zone cannot be listed")
	// ErrNoZone is a name that lies in none of the zones at hand.
	ErrNoZone = backend.ErrNoZone
)

// Query asks a signed question, without recursion. An rcode that tells nothing of the name is an error.
func (c Client) Query(ctx context.Context, name string, rrtype uint16) (*dns.Msg, error) {
	return c.ask(ctx, dns.Question{Name: dns.Fqdn(name), Qtype: rrtype, Qclass: dns.ClassINET})
}

func (c Client) ask(ctx context.Context, q dns.Question) (reply *dns.Msg, err error) {
	err = c.retry(ctx, func() (err error) {
		reply, err = c.Exchange(ctx, &dns.Msg{Question: []dns.Question{q}})
		if err == nil && !slices.Contains([]int{dns.RcodeSuccess, dns.RcodeNameError, dns.RcodeYXDomain}, reply.Rcode) {
			return c.refusal(reply)
		}
		return err
	})
	return reply, err
}

// SOA returns the SOA of a zone that the server is an authority for.
func (c Client) SOA(ctx context.Context, zone string) (*dns.SOA, error) {
	reply, err := c.Query(ctx, zone, dns.TypeSOA)
	if err != nil {
		return nil, err
	}
	if soa := OwnSOA(reply, zone); soa != nil {
		return soa, nil
	}
	return nil, fault.Refused("%w: %s does not serve a zone named %s", ErrNoZone, c.Server, zone)
}

// OwnSOA returns the SOA in a reply, if that is an authoritative answer for this very zone.
func OwnSOA(reply *dns.Msg, zone string) *dns.SOA {
	for _, rr := range reply.Answer {
		if soa, ok := rr.(*dns.SOA); ok && reply.Authoritative && strings.EqualFold(soa.Hdr.Name, dns.Fqdn(zone)) {
			return soa
		}
	}
	return nil
}

// SerialAfter compares serials, which wrap around: one that is over 2^31 ahead is behind (RFC 1982 §3.2).
func SerialAfter(a, b uint32) bool { return int32(a-b) > 0 }

// FindZone returns the server's closest zone at or above a name, or ErrNoZone.
func (c Client) FindZone(ctx context.Context, name string) (string, error) {
	name = dns.CanonicalName(name)
	for _, start := range dns.Split(name) {
		// An alias may lead to another zone's SOA, or in a circle, and a question for the CNAME does not follow it.
		reply, err := c.Query(ctx, name[start:], dns.TypeCNAME)
		if Rcode(err) == dns.RcodeRefused {
			return "", fault.Usage("%w holds %s: %w", ErrNoZone, name, err)
		}
		if err != nil {
			return "", err
		}
		for _, rr := range reply.Ns {
			zone := dns.CanonicalName(rr.Header().Name)
			if rr.Header().Rrtype == dns.TypeSOA && reply.Authoritative && dns.IsSubDomain(zone, name) {
				return zone, nil
			}
		}
	}
	return "", fault.Usage("%w of %s holds %s: check the name, and that this is its primary server", ErrNoZone, c.Server, name)
}

// Update sends an update that was begun with SetUpdate.
func (c Client) Update(ctx context.Context, update *dns.Msg) error {
	_, err := c.update(ctx, update)
	return err
}

func (c Client) update(ctx context.Context, update *dns.Msg) (reply *dns.Msg, err error) {
	replyLost := false
	err = c.retry(ctx, func() (err error) {
		reply, err = c.Exchange(ctx, update)
		if err != nil {
			replyLost = replyLost || errors.Is(err, errNoReply)
			return err
		}
		switch reply.Rcode {
		case dns.RcodeSuccess:
			return nil
		case dns.RcodeNameError, dns.RcodeYXDomain, dns.RcodeNXRrset, dns.RcodeYXRrset:
			if replyLost {
				return fmt.Errorf("%w, and %w", ErrPrerequisite, ErrMaybeApplied)
			}
			return fmt.Errorf("%w (%s)", ErrPrerequisite, describe(reply))
		}
		return c.refusal(reply)
	})
	return reply, err
}

// Leases reports whether the records that the key adds expire. It asks, in an empty update, for the longest lease
// there is (RFC 9664), and sees whether the server shortens it.
func (c Client) Leases(ctx context.Context, zone string) (bool, error) {
	const asked = math.MaxUint32
	m := new(dns.Msg).SetUpdate(zone).SetEdns0(dns.DefaultMsgSize, false)
	m.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_UL{Code: dns.EDNS0UL, Lease: asked}}
	reply, err := c.update(ctx, m)
	if err != nil || reply.IsEdns0() == nil {
		return false, err
	}
	return slices.ContainsFunc(reply.IsEdns0().Option, func(option dns.EDNS0) bool {
		granted, ok := option.(*dns.EDNS0_UL)
		return ok && granted.Lease < asked
	}), nil
}

// Transfer returns a whole zone, with its SOA first and once, and without the records that signing makes.
func (c Client) Transfer(ctx context.Context, zone string) (all []dns.RR, err error) {
	if c.Unsigned {
		return nil, fault.Refused("%w: a workload may not transfer %s", ErrNoTransfer, zone)
	}
	err = c.retry(ctx, func() error {
		all = nil
		return c.Walk(ctx, zone, func(rr dns.RR) {
			if !zonefile.Signing(rr.Header().Rrtype) {
				all = append(all, rr)
			}
		})
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Walk is Transfer for a caller that keeps no records. It tries once, and also without a key.
// It also visits the records that signing makes. Those must not be kept, since no limit bounds their memory.
func (c Client) Walk(ctx context.Context, zone string, visit func(dns.RR)) error {
	zone = dns.CanonicalName(zone)
	var budget zonefile.Budget
	begun := false
	err := c.roundTrip(ctx, new(dns.Msg).SetAxfr(zone), func(reply *dns.Msg) (more bool, err error) {
		if reply.Rcode != dns.RcodeSuccess {
			return false, c.refusal(reply)
		}
		if !begun && (len(reply.Answer) == 0 || reply.Answer[0].Header().Rrtype != dns.TypeSOA) {
			return false, fmt.Errorf("the transfer of %s from %s does not begin with an SOA", zone, c.Server)
		}
		for _, rr := range reply.Answer {
			if begun && rr.Header().Rrtype == dns.TypeSOA {
				return false, nil
			}
			begun = true
			if err := budget.Add(zone, rr); err != nil {
				return false, fault.Refused("%w: in %s %w: read it with `dig AXFR`", ErrNoTransfer, zone, err)
			}
			visit(rr)
		}
		return true, nil
	})
	if Rcode(err) == dns.RcodeRefused && fault.Is(err, fault.KindRefused) {
		return fault.Refused("%w: %w", ErrNoTransfer, err)
	}
	return err
}

// Text is what a TXT record says: its strings joined, without the escapes of a zone file.
func Text(txt *dns.TXT) string {
	var text []byte
	for _, s := range txt.Txt {
		for i := 0; i < len(s); i++ {
			b := s[i]
			if b == '\\' && i+3 < len(s) && strings.Trim(s[i+1:i+4], "0123456789") == "" {
				b = (s[i+1]-'0')*100 + (s[i+2]-'0')*10 + s[i+3] - '0'
				i += 3
			} else if b == '\\' && i+1 < len(s) {
				i++
				b = s[i]
			}
			text = append(text, b)
		}
	}
	return string(text)
}
