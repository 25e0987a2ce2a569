package session

import (
	"context"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// Apply carries out an operation, and waits for the name servers if Wait is enabled. With an error, the result still
// has the changes that were made before it.
func (s *Session) Apply(ctx context.Context, operation records.Operation) (records.Result, error) {
	publisher, err := s.Publisher(ctx)
	if err != nil {
		return records.Result{}, err
	}
	result, err := operation.Apply(ctx, publisher, s.DryRun)
	result.Notes = append(result.Notes, publisher.TakeNotes()...)
	if err != nil {
		return result, err
	}
	return result, s.Await(ctx, result.Changes, result.Zones...)
}

// Publisher returns what changes the key's zones. A long run makes one for each round.
func (s *Session) Publisher(ctx context.Context) (*records.Publisher, error) {
	access, err := s.Access(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.Wait.CheckFor(access); err != nil {
		return nil, err
	}
	return s.PublisherFor(access), nil
}

// PublisherFor is Publisher for a caller that has the access already.
func (s *Session) PublisherFor(access Access) *records.Publisher {
	if access.Service != nil {
		service := records.NewService(access.Service, string(s.Settings.Provider), s.Settings.ServicePlace())
		return &records.Publisher{Service: service, Zones: access.Zones, Discover: true, OnWritten: s.Expect}
	}
	return &records.Publisher{
		Client:   s.dnsClient(access),
		Zones:    access.Zones,
		Discover: access.Issued == nil,
		AutoPTR:  access.AutoPTR,
		Progress: func(sent, total int) { s.Progressf("sent update %d of %d", sent, total) },
	}
}

// OtherServer returns a client of a DNS server that is not the site's. Without a key file it signs nothing.
func (s *Session) OtherServer(server, keyFile string) (rfc2136.Client, error) {
	client := s.dnsClient(Access{Server: rfc2136.HostPort(server)})
	client.Unsigned = keyFile == ""
	if client.Unsigned {
		return client, nil
	}
	key, err := readKeyFile(keyFile)
	client.Key = key
	return client, err
}

func (s *Session) dnsClient(access Access) rfc2136.Client {
	var voucher string
	if access.Issued != nil {
		voucher = access.Issued.Voucher
	}
	return rfc2136.Client{
		Server:      access.Server,
		Key:         access.Key,
		Voucher:     voucher,
		Unsigned:    access.keyless != nil,
		Connections: &s.connections,
		RetryFor:    s.Settings.Timeout,
		OnRetry:     func(err error) { s.Progressf("%v; trying again for up to %s", err, s.Settings.Timeout) },
	}
}
