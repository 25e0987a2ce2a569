package session

import (
	"context"
	"time"

	"github.com/tenantzone/tenantzone/internal/backoff"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// leasedKeyPatience is how long a DNS server may take to learn of a new key.
const leasedKeyPatience = 10 * time.Second

// AwaitLeasedKey returns once the DNS server knows a key that the session has just leased. The server asks OpenBao when it
// first meets the key, and refuses it if the answer is slow. Any other key needs no wait.
func (s *Session) AwaitLeasedKey(ctx context.Context, access Access) error {
	if s.lease == nil || len(access.Zones) == 0 {
		return nil
	}
	return backoff.Retry(ctx, leasedKeyPatience, rfc2136.IsUnknownKey, nil, func() error {
		_, err := s.dnsClient(access).SOA(ctx, access.Zones[0])
		return err
	})
}
