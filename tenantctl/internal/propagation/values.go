package propagation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// NameServer is one host that answers for a zone. Its addresses are ip:port.
type NameServer struct{ Addresses []string }

// ValueChecker asks name servers for the records themselves. It is for a service, whose serial says nothing of its records.
type ValueChecker struct {
	Servers []NameServer
	// OnWait, if set, is called every few seconds for a server that is still not current.
	OnWait func(zone string, s Server)
}

// Await asks each server until it has given every wanted answer, or the timeout ends. It asks at least once, and returns
// the servers that are not current.
func (c ValueChecker) Await(ctx context.Context, zone string, wants []Want, timeout time.Duration) ([]Server, error) {
	last := make([]Server, len(c.Servers))
	var all sync.WaitGroup
	for i, server := range c.Servers {
		probes := make([]*valueProbe, len(server.Addresses))
		for j, address := range server.Addresses {
			probes[j] = &valueProbe{zone: zone, address: address, pending: slices.Clone(wants)}
		}
		ask := func(ctx context.Context) Server { return askHost(ctx, probes) }
		all.Go(func() { last[i] = poll(ctx, zone, ask, timeout, c.OnWait) })
	}
	all.Wait()
	return Zone{Servers: last}.Lagging(), ctx.Err()
}

// askHost goes by the addresses of a host that have ever answered, since this machine may have no route to the others, as
// it has none to IPv6 from a network without it.
func askHost(ctx context.Context, probes []*valueProbe) Server {
	var verdict Server
	for _, p := range probes {
		s := p.ask(ctx)
		if s.State != Current && p.answered {
			return s
		}
		if verdict.State != Current {
			verdict = s
		}
	}
	return verdict
}

// valueProbe asks one address about one zone.
type valueProbe struct {
	zone, address string
	// pending are the answers that the address has not given yet.
	pending  []Want
	answered bool
}

// lagError ends a pass at the first answer that falls short.
type lagError struct{ Server }

func (e lagError) Error() string { return e.String() }

func (p *valueProbe) ask(ctx context.Context) Server {
	states := make([]State, len(p.pending))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(queriesAtOnce)
	for i, want := range p.pending {
		group.Go(func() error {
			s := p.askFor(groupCtx, want)
			states[i] = s.State
			if s.State != Current {
				return lagError{s}
			}
			return nil
		})
	}
	lag, lags := errors.AsType[lagError](group.Wait())
	var pending []Want
	for i, state := range states {
		p.answered = p.answered || state != Unreachable
		if state != Current {
			pending = append(pending, p.pending[i])
		}
	}
	p.pending = pending
	if lags {
		return lag.Server
	}
	return Server{Address: p.address, State: Current}
}

func (p *valueProbe) askFor(ctx context.Context, want Want) Server {
	reply, err := p.query(ctx, want)
	if err != nil {
		return Server{Address: p.address, State: Unreachable, Detail: err.Error()}
	}
	set := setName{want.Name, want.Type}
	served := set.among(reply.Answer)
	cut := p.referredTo(reply, want.Name)
	switch {
	case cut == want.Name && want.Type == dns.TypeNS:
		served = set.among(reply.Ns)
	case cut != "":
		served = set.among(reply.Extra)
		if len(served) == 0 && !want.AmongOthers {
			return Server{Address: p.address, State: Current} // Below a delegation, a query shows nothing but the glue in use.
		}
	case !reply.Authoritative || reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError:
		detail := fmt.Sprintf("it answers %s for %s, and not as the zone's name server", dns.RcodeToString[reply.Rcode], set)
		return Server{Address: p.address, State: NotAuthoritative, Detail: detail}
	}
	if !want.isMetBy(served) {
		return Server{Address: p.address, State: Behind, Detail: fmt.Sprintf("it does not serve %s as the service has it", set)}
	}
	return Server{Address: p.address, State: Current}
}

func (p *valueProbe) query(ctx context.Context, want Want) (*dns.Msg, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	question := new(dns.Msg).SetQuestion(want.Name, want.Type).SetEdns0(1232, false)
	question.RecursionDesired = false
	reply, _, err := (&dns.Client{Timeout: askTimeout}).ExchangeContext(ctx, question, p.address)
	if err != nil || reply.Truncated {
		reply, _, err = (&dns.Client{Net: "tcp", Timeout: askTimeout}).ExchangeContext(ctx, question, p.address)
	}
	return reply, err
}

// referredTo returns the delegation in the zone to which a reply refers the asker, or "".
func (p *valueProbe) referredTo(reply *dns.Msg, name string) string {
	if reply.Authoritative || len(reply.Answer) > 0 {
		return ""
	}
	for _, rr := range reply.Ns {
		cut := dns.CanonicalName(rr.Header().Name)
		if rr.Header().Rrtype == dns.TypeNS && cut != p.zone && dns.IsSubDomain(p.zone, cut) && dns.IsSubDomain(cut, name) {
			return cut
		}
	}
	return ""
}

// among returns the set's records in a section of a reply.
func (s setName) among(section []dns.RR) []dns.RR {
	return slices.DeleteFunc(slices.Clone(section), func(rr dns.RR) bool {
		return rr.Header().Rrtype != s.rrtype || dns.CanonicalName(rr.Header().Name) != s.name
	})
}

func (w Want) isMetBy(served []dns.RR) bool {
	ttls := map[string]uint32{}
	for _, rr := range served {
		ttls[valueOf(rr)] = rr.Header().Ttl
	}
	for _, rr := range w.Records {
		ttl, found := ttls[valueOf(rr)]
		if !found || w.WithTTL && ttl != rr.Header().Ttl {
			return false
		}
	}
	return w.AmongOthers || len(ttls) <= len(w.Records)
}

// valueOf ignores what a service may change on the way to its name servers: where a long text is cut, and the case of a name.
func valueOf(rr dns.RR) string {
	if txt, isText := rr.(*dns.TXT); isText {
		return rfc2136.Text(txt)
	}
	return strings.ToLower(zonefile.Text(rr))
}
