package dns01

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
)

// Server is a key's zones on the checker's primary. The key need only write TXT records, since nothing is transferred.
type Server struct {
	Checker  propagation.Checker
	FindZone func(ctx context.Context, name string) (string, error)
}

func (s Server) findZone(ctx context.Context, name string) (string, error) {
	return s.FindZone(ctx, name)
}

func (s Server) aliasAt(ctx context.Context, name string) (string, error) {
	target, err := s.cnameOf(ctx, name)
	below := "*." + name
	if _, fits := dns.IsDomainName(below); err != nil || target == "" || !fits {
		return target, err
	}
	// A CNAME that comes from a wildcard gives way once the name has a record of its own. Unlike a CNAME at the name itself,
	// it also answers for the names below (RFC 4592 section 3.3.1).
	targetBelow, err := s.cnameOf(ctx, below)
	if err != nil || targetBelow == target {
		return "", err
	}
	return target, nil
}

func (s Server) cnameOf(ctx context.Context, name string) (string, error) {
	reply, err := s.Checker.Primary.Query(ctx, name, dns.TypeCNAME)
	if err != nil {
		return "", err
	}
	for _, rr := range reply.Answer {
		if alias, ok := rr.(*dns.CNAME); ok && dns.CanonicalName(alias.Hdr.Name) == name {
			return dns.CanonicalName(alias.Target), nil
		}
	}
	return "", nil
}

func (s Server) add(ctx context.Context, zone string, answers []Answer) (bool, error) {
	err := s.update(ctx, zone, answers, (*dns.Msg).Insert)
	if fault.Is(err, fault.KindRefused) {
		return false, fmt.Errorf("the key must be able to write TXT records at %s: %w", namesOf(answers), err)
	}
	if err != nil {
		return true, err // An update with no reply may have been applied.
	}
	for _, answer := range answers {
		if err := s.confirm(ctx, answer); err != nil {
			return true, err
		}
	}
	return true, nil
}

func (s Server) remove(ctx context.Context, zone string, answers []Answer) error {
	return s.update(ctx, zone, answers, (*dns.Msg).Remove)
}

func (s Server) update(ctx context.Context, zone string, answers []Answer, edit func(*dns.Msg, []dns.RR)) error {
	update := new(dns.Msg).SetUpdate(zone)
	for _, answer := range answers {
		edit(update, []dns.RR{answer.record(ttl)})
	}
	return s.Checker.Primary.Update(ctx, update)
}

// confirm finds the answers that a server takes and does not serve, such as those below a delegation.
func (s Server) confirm(ctx context.Context, answer Answer) error {
	reply, err := s.Checker.Primary.Query(ctx, answer.Name, dns.TypeTXT)
	if err != nil {
		return err
	}
	for _, rr := range reply.Answer {
		if txt, ok := rr.(*dns.TXT); ok && slices.Equal(txt.Txt, []string{answer.Value}) {
			return nil
		}
	}
	return fault.Attention("%s took the challenge for %s, and does not serve it: check that the name is not delegated",
		s.Checker.Primary.Server, answer.Name)
}

func (s Server) await(ctx context.Context, zone string, _ []Answer, timeout time.Duration) ([]propagation.Server, error) {
	result, err := s.Checker.Await(ctx, zone, timeout)
	return result.Lagging(), err
}

func namesOf(answers []Answer) string {
	names := make([]string, len(answers))
	for i, answer := range answers {
		names[i] = answer.Name
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}
