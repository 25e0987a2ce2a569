package resolver

import (
	"context"
	"fmt"

	"github.com/miekg/dns"
)

// Verdict is what a resolver makes of a zone's signatures.
type Verdict int

// The verdicts. Unvalidated also stands for a zone that the resolver cannot reach.
const (
	Unvalidated Verdict = iota
	Validated
	Rejected
)

// Validation asks for a zone's SOA. A failure that ends when checking is disabled is one of validation (RFC 4035 §3.2.2).
func (r *Resolver) Validation(ctx context.Context, zone string) (Verdict, error) {
	query := newQuery(zone, dns.TypeSOA)
	query.AuthenticatedData = true // It asks for that bit in the reply (RFC 6840 §5.7).
	reply, err := r.send(ctx, query)
	switch {
	case err != nil:
		return Unvalidated, err
	case reply.AuthenticatedData && SOAOf(reply, zone) != nil:
		return Validated, nil
	case reply.Rcode != dns.RcodeServerFailure:
		return Unvalidated, nil
	}
	query.CheckingDisabled = true
	reply, err = r.send(ctx, query)
	if err != nil || SOAOf(reply, zone) == nil {
		return Unvalidated, err
	}
	return Rejected, nil
}

// ParentDS returns the DS records that a zone's parent has, as far as the resolver's cache is up to date.
func (r *Resolver) ParentDS(ctx context.Context, zone string) ([]*dns.DS, error) {
	query := newQuery(zone, dns.TypeDS)
	query.CheckingDisabled = true
	reply, err := r.send(ctx, query)
	if err != nil {
		return nil, err
	}
	if reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return nil, fmt.Errorf("it answers %s", dns.RcodeToString[reply.Rcode])
	}
	if DeniedByChild(reply, zone) {
		return nil, fmt.Errorf("it asks %s itself, and not the parent", zone)
	}
	var set []*dns.DS
	for _, rr := range reply.Answer {
		if ds, ok := rr.(*dns.DS); ok && dns.CanonicalName(ds.Hdr.Name) == dns.CanonicalName(zone) {
			set = append(set, ds)
		}
	}
	return set, nil
}

// DeniedByChild reports whether the reply to a question for a zone's DS is the zone's own, and so says nothing of the parent.
func DeniedByChild(reply *dns.Msg, zone string) bool {
	return SOAOf(&dns.Msg{Answer: reply.Ns}, zone) != nil
}
