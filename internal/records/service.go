package records

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// Service is a back end that can be read only zone by zone. It lists a zone once, and keeps the listing up to date with what it
// applies. It does not see what others change meanwhile, so a long run makes one for each round.
type Service struct {
	backend.Backend
	// name is the provider's. place also has what else tells this back end from others.
	name, place string

	listings map[string]*backend.Listing
	// outside has the error for each name that lies in no zone.
	outside map[string]error
	// notes has each line of noted once, in order, until it is taken.
	notes []string
	noted map[string]bool
}

// NewService takes the provider's name for messages, and a place that differs for each back end, for what is kept on disk.
func NewService(b backend.Backend, name, place string) *Service {
	return &Service{
		Backend: b, name: name, place: place,
		listings: map[string]*backend.Listing{}, outside: map[string]error{}, noted: map[string]bool{},
	}
}

// FindZone asks only once about a name that lies in no zone.
func (s *Service) FindZone(ctx context.Context, name string) (string, error) {
	if err := s.outside[name]; err != nil {
		return "", err
	}
	zone, err := s.Backend.FindZone(ctx, name)
	if errors.Is(err, ErrNoZone) {
		s.outside[name] = err
	}
	return zone, err
}

// List returns a listing whose Records the caller may reorder.
func (s *Service) List(ctx context.Context, zone string) (backend.Listing, error) {
	kept, err := s.listing(ctx, zone)
	if err != nil {
		return backend.Listing{}, err
	}
	listing := *kept
	listing.Records = slices.Clone(kept.Records)
	return listing, nil
}

func (s *Service) listing(ctx context.Context, zone string) (*backend.Listing, error) {
	if kept := s.listings[zone]; kept != nil {
		return kept, nil
	}
	listing, err := s.Backend.List(ctx, zone)
	if err != nil {
		return nil, err
	}
	// A plan's records are in their normal form, and another spelling of the same text would look like a difference. A record
	// that has no such form stays as it is, since no plan can hold its like.
	for i, rr := range listing.Records {
		if same, err := normal(rr); err == nil {
			listing.Records[i] = same
		}
	}
	s.listings[zone] = &listing
	return &listing, nil
}

// Apply forgets the zone's listing after any failure.
func (s *Service) Apply(ctx context.Context, zone string, groups []backend.Group) (done int, err error) {
	listing, err := s.listing(ctx, zone)
	if err != nil || len(groups) == 0 {
		return 0, err
	}
	done, err = s.Backend.Apply(ctx, zone, groups)
	listing.Records = afterGroups(listing.Records, groups[:done])
	if err != nil {
		delete(s.listings, zone)
	}
	return done, err
}

func afterGroups(all []dns.RR, groups []backend.Group) []dns.RR {
	type key struct {
		name   string
		rrtype uint16
	}
	changed := map[key]bool{}
	var now []dns.RR
	for _, group := range groups {
		for _, set := range group.Sets {
			changed[key{set.Name, set.Type}] = true
			now = append(now, set.Now...)
		}
	}
	all = slices.DeleteFunc(all, func(rr dns.RR) bool { return changed[key{rr.Header().Name, rr.Header().Rrtype}] })
	return append(all, now...)
}

func (s *Service) notef(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if !s.noted[note] {
		s.noted[note] = true
		s.notes = append(s.notes, note)
	}
}

// TakeNotes returns what the user has yet to be told: the TTLs that a service could not store, and the foreign sets that were met.
func (p *Publisher) TakeNotes() []string {
	if p.Service == nil {
		return nil
	}
	notes := p.Service.notes
	p.Service.notes = nil
	return notes
}

// backend returns what keeps the zones.
func (p *Publisher) backend() backend.Backend {
	if p.Service != nil {
		return p.Service
	}
	return p.Client
}

// querier returns nil for a back end that can be read only zone by zone.
func (p *Publisher) querier() backend.Querier {
	querier, _ := p.backend().(backend.Querier)
	return querier
}

// Rules says what the back end can store.
func (p *Publisher) Rules() backend.Rules {
	if p.Service != nil {
		return p.Service.Rules()
	}
	return p.Client.Rules() // A plan asks for each record, and to make an interface of the client would copy it each time.
}

// NameServers returns the hosts that answer for a zone. It takes a listing.
func (p *Publisher) NameServers(ctx context.Context, zone string) ([]string, error) {
	listing, err := p.backend().List(ctx, zone)
	return listing.NameServers, err
}

// checkZone returns ErrNoZone unless the back end has a zone of this very name.
func (p *Publisher) checkZone(ctx context.Context, zone string) error {
	if p.Service == nil {
		_, err := p.Client.SOA(ctx, zone)
		return err
	}
	closest, err := p.Service.FindZone(ctx, zone)
	if err == nil && closest != zone {
		return fault.Usage("%w of this name is at %s: the closest is %s", ErrNoZone, p.Service.name, closest)
	}
	return err
}
