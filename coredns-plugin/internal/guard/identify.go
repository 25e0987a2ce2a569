package guard

import (
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// IdentifyAnswer says which replies count as the same one. It goes by what an answer holds, and not by the question, so
// that an attacker gains nothing by making up names and types.
func IdentifyAnswer(a *zone.Answer) ratelimit.Identity {
	switch {
	case a.Rcode != dns.RcodeSuccess && a.Rcode != dns.RcodeNameError:
		return ratelimit.Failure
	case len(a.Answer) > 0 && a.Wildcard != dnsname.Root:
		return ratelimit.Answer(a.Wildcard, a.Answer[0].Set.Type)
	case len(a.Answer) > 0:
		return ratelimit.Answer(a.Answer[0].Owner, a.Answer[0].Set.Type)
	case a.Authority[0].Set.Type == dns.TypeSOA:
		return ratelimit.Denial(a.Authority[0].Owner)
	}
	return ratelimit.Referral(a.Authority[0].Owner)
}

// IdentifyMessage is IdentifyAnswer for the reply of any plugin. wildcard is the one that the reply is made from, which
// the reply itself does not show, or else Root.
func IdentifyMessage(m *dns.Msg, wildcard dnsname.Name) ratelimit.Identity {
	soa := firstOfType(m.Ns, dns.TypeSOA)
	ns := firstOfType(m.Ns, dns.TypeNS)
	switch {
	case m.Rcode != dns.RcodeSuccess && m.Rcode != dns.RcodeNameError:
		return ratelimit.Failure
	case len(m.Answer) > 0 && wildcard != dnsname.Root:
		return ratelimit.Answer(wildcard, m.Answer[0].Header().Rrtype)
	case len(m.Answer) > 0:
		return ratelimit.Answer(owner(m.Answer[0]), m.Answer[0].Header().Rrtype)
	case soa != nil:
		return ratelimit.Denial(owner(soa))
	case ns != nil:
		return ratelimit.Referral(owner(ns))
	}
	return ratelimit.Failure
}

func firstOfType(records []dns.RR, rrtype uint16) dns.RR {
	for _, rr := range records {
		if rr.Header().Rrtype == rrtype {
			return rr
		}
	}
	return nil
}

func owner(rr dns.RR) dnsname.Name {
	name, _ := dnsname.Parse(rr.Header().Name) // A reply with a bad name cannot be packed, and so is not sent.
	return name
}
