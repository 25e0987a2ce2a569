// Package dns01 publishes the answers to ACME's DNS challenges in a key's zones, and removes them again.
package dns01

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
)

const ttl = 60

// Answer is one TXT value that a CA will look for.
type Answer struct{ Name, Value string }

// Solver changes single values, so it leaves those of other clients alone.
type Solver struct {
	Checker  propagation.Checker
	FindZone func(ctx context.Context, name string) (string, error)
	// Timeout is how long the checker's addresses may take.
	Timeout time.Duration
	// Notice gets a line for each value that could not be removed.
	Notice func(text string)
}

// Publish calls validate while every address has the answers. It removes them however that ends, also once ctx has ended.
func (s Solver) Publish(ctx context.Context, answers []Answer, validate func() error) error {
	answers = slices.Clone(answers)
	byZone := map[string][]Answer{}
	for i := range answers {
		name, zone, err := s.locate(ctx, answers[i].Name)
		if err != nil {
			return err
		}
		answers[i].Name = name
		byZone[zone] = append(byZone[zone], answers[i])
	}
	zones := slices.Sorted(maps.Keys(byZone))
	for _, zone := range zones {
		err := s.update(ctx, zone, byZone[zone], (*dns.Msg).Insert)
		if fault.Is(err, fault.KindRefused) {
			return fmt.Errorf("the key must be able to write TXT records at %s: %w", namesOf(byZone[zone]), err)
		}
		defer s.remove(ctx, zone, byZone[zone]) // An update with no reply may have been applied.
		if err != nil {
			return err
		}
	}
	for _, answer := range answers {
		if err := s.confirm(ctx, answer); err != nil {
			return err
		}
	}
	if err := s.await(ctx, zones); err != nil {
		return err
	}
	return validate()
}

func (s Solver) update(ctx context.Context, zone string, answers []Answer, edit func(*dns.Msg, []dns.RR)) error {
	update := new(dns.Msg).SetUpdate(zone)
	for _, answer := range answers {
		header := dns.RR_Header{Name: dns.Fqdn(answer.Name), Rrtype: dns.TypeTXT, Class: dns.ClassINET, Ttl: ttl}
		edit(update, []dns.RR{&dns.TXT{Hdr: header, Txt: []string{answer.Value}}})
	}
	return s.Checker.Primary.Update(ctx, update)
}

func (s Solver) remove(ctx context.Context, zone string, answers []Answer) {
	if err := s.update(context.WithoutCancel(ctx), zone, answers, (*dns.Msg).Remove); err != nil {
		for _, answer := range answers {
			s.Notice(fmt.Sprintf("the TXT value %s may be left at %s, so remove it with tenantctl dns: %v", answer.Value, answer.Name, err))
		}
	}
}

// confirm finds the answers that a server takes and does not serve, such as those below a delegation.
func (s Solver) confirm(ctx context.Context, answer Answer) error {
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

func (s Solver) await(ctx context.Context, zones []string) error {
	end := time.Now().Add(s.Timeout)
	var late []error
	for _, zone := range zones {
		result, err := s.Checker.Await(ctx, zone, time.Until(end))
		if err != nil {
			return err
		}
		for _, server := range result.Lagging() {
			late = append(late,
				fault.Unavailable("the CA was not asked to look at %s, since after %s %s: see --wait-timeout and --addresses",
					zone, s.Timeout, server))
		}
	}
	return errors.Join(late...)
}

func namesOf(answers []Answer) string {
	names := make([]string, len(answers))
	for i, answer := range answers {
		names[i] = answer.Name
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}
