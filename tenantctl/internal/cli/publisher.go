package cli

import (
	"context"

	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/rfc2136"
)

// publisher returns what changes the key's zones. A long run makes one for each round.
func (a *app) publisher(ctx context.Context) (*records.Publisher, error) {
	access, err := a.dnsAccess(ctx)
	if err != nil {
		return nil, err
	}
	if options := waitOptionsOf(ctx); options.wait { // found out before anything changes
		if _, err := options.addressesFor(access); err != nil {
			return nil, err
		}
	}
	return a.publisherFor(access), nil
}

func (a *app) publisherFor(access dnsAccess) *records.Publisher {
	return &records.Publisher{
		Client: a.dnsClient(access), Zones: access.Zones, Discover: access.Issued == nil, AutoPTR: access.AutoPTR,
		Progress: func(sent, total int) { a.progress("sent update %d of %d", sent, total) },
	}
}

func (a *app) dnsClient(access dnsAccess) rfc2136.Client {
	return rfc2136.Client{
		Server: access.Server, Key: access.Key, Unsigned: access.keyless != nil, Patience: a.settings.Timeout,
		Notice: func(err error) { a.progress("%v; trying again for up to %s", err, a.settings.Timeout) },
	}
}
