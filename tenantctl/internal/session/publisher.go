package session

import (
	"context"

	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/rfc2136"
)

// Publisher returns what changes the key's zones. A long run makes one for each round.
func (s *Session) Publisher(ctx context.Context) (*records.Publisher, error) {
	access, err := s.Access(ctx)
	if err != nil {
		return nil, err
	}
	// A wait that cannot work is refused here, before anything changes.
	if s.Wait.Enabled {
		if _, err := s.Wait.addressesFor(access); err != nil {
			return nil, err
		}
	}
	return s.PublisherFor(access), nil
}

// PublisherFor is Publisher for a caller that has the access already.
func (s *Session) PublisherFor(access Access) *records.Publisher {
	return &records.Publisher{
		Client:   s.dnsClient(access),
		Zones:    access.Zones,
		Discover: access.Issued == nil,
		AutoPTR:  access.AutoPTR,
		Progress: func(sent, total int) { s.Progressf("sent update %d of %d", sent, total) },
	}
}

func (s *Session) dnsClient(access Access) rfc2136.Client {
	return rfc2136.Client{
		Server:   access.Server,
		Key:      access.Key,
		Unsigned: access.keyless != nil,
		Patience: s.Settings.Timeout,
		Notice:   func(err error) { s.Progressf("%v; trying again for up to %s", err, s.Settings.Timeout) },
	}
}
