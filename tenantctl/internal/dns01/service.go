package dns01

import (
	"context"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
)

// grace is how long a write that is under way may go on after an interrupt. If it were dropped at once, the service might
// still carry it out after the clean-up had looked.
const grace = 5 * time.Second

// Service is the zones at a service. It is for one call of Publish.
type Service struct {
	newPublisher func() *records.Publisher
	newChecker   func(ctx context.Context, zone string, nameServers []string) (propagation.ValueChecker, error)
	// publisher has the listings from which the answers are added.
	publisher *records.Publisher
	checkers  map[string]propagation.ValueChecker // They are by zone.
}

// NewService takes what makes a publisher that has listed nothing yet, and what makes the checker of a zone.
func NewService(
	newPublisher func() *records.Publisher,
	newChecker func(ctx context.Context, zone string, nameServers []string) (propagation.ValueChecker, error),
) *Service {
	return &Service{newPublisher, newChecker, newPublisher(), map[string]propagation.ValueChecker{}}
}

func (s *Service) findZone(ctx context.Context, name string) (string, error) {
	return s.publisher.FindZone(ctx, name)
}

func (s *Service) aliasAt(ctx context.Context, name string) (string, error) {
	set, err := s.publisher.Read(ctx).Get(name, dns.TypeCNAME)
	for _, rr := range set {
		if alias, ok := rr.(*dns.CNAME); ok {
			return dns.CanonicalName(alias.Target), nil
		}
	}
	return "", err
}

func (s *Service) add(ctx context.Context, zone string, answers []Answer) (bool, error) {
	// The name servers are found first, so that nothing is written which could not be waited for.
	nameServers, err := s.publisher.NameServers(ctx, zone)
	if err != nil {
		return false, err
	}
	s.checkers[zone], err = s.newChecker(ctx, zone, nameServers)
	if err != nil {
		return false, err
	}
	writing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	defer stop()
	_, err = s.publisher.Edit(writing, false, func(d *records.Draft) error {
		for _, answer := range answers {
			if err := s.addAnswer(d, answer); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	return true, err
}

// addAnswer leaves the TTL of others' records as it is.
func (s *Service) addAnswer(d *records.Draft, answer Answer) error {
	there, err := d.All(dns.Fqdn(answer.Name))
	if err != nil {
		return err
	}
	for _, rr := range there {
		if h := rr.Header(); h.Rrtype == dns.TypeTXT || s.publisher.Rules().OneTTLPerName {
			return d.Add(answer.record(h.Ttl))
		}
	}
	return d.Add(answer.record(ttl))
}

// remove lists the zone anew, since other clients have had time to change it, and a write may have had no reply.
func (s *Service) remove(ctx context.Context, _ string, answers []Answer) error {
	_, err := s.newPublisher().Edit(ctx, false, func(d *records.Draft) error {
		for _, answer := range answers {
			if err := d.Remove(answer.record(ttl)); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func (s *Service) await(ctx context.Context, zone string, answers []Answer, timeout time.Duration) ([]propagation.Server, error) {
	wants := make([]propagation.Want, len(answers))
	for i, answer := range answers {
		rr := answer.record(ttl)
		wants[i] = propagation.Want{Name: rr.Header().Name, Type: dns.TypeTXT, Records: []dns.RR{rr}, AmongOthers: true}
	}
	return s.checkers[zone].Await(ctx, zone, wants, timeout)
}
