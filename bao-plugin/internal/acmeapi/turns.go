package acmeapi

import (
	"cmp"
	"context"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
)

// verify checks a request's signature, and returns the key that made it. Anyone can make the engine try each of an account's
// 100 keys, so where there are several, the request waits as a stranger's, and a tenant's are checked one at a time.
func (s *Server) verify(ctx context.Context, c call, jws *acme.JWS, account *acmestore.Account) (acme.Payload, acme.Key, error) {
	if len(account.FurtherKeys) == 0 {
		return jws.VerifyAny(account.Key, nil)
	}
	var none acme.Payload
	done, err := s.Queues.Wait(ctx, turns.Line{Tenant: account.ID.Tenant(), Kind: turns.Strangers}, c.RemoteAddr)
	if err != nil {
		return none, acme.Key{}, err
	}
	defer done()
	unlock, err := s.verifying.Lock(ctx, account.ID.Tenant())
	if err != nil {
		return none, acme.Key{}, err
	}
	defer unlock()
	return jws.VerifyAny(account.Key, account.FurtherKeys)
}

// waitAsAccount waits for the turn of an account whose signature has been checked. A workload's accounts count as that
// workload, so that making more of them gains it nothing.
func (s *Server) waitAsAccount(ctx context.Context, account *acmestore.Account) (done func(), err error) {
	line := turns.Line{Tenant: account.ID.Tenant(), Kind: turns.Members}
	return s.Queues.Wait(ctx, line, cmp.Or(account.Holder.EntityID, string(account.ID)))
}

// waitAsStranger waits for the turn of a request about a certificate that comes from no account. Those about certificates
// that are not on record share one line.
func (s *Server) waitAsStranger(ctx context.Context, c call, serial revocation.Serial) (done func(), err error) {
	tenant, onRecord, err := s.Inventory.Owner(ctx, serial)
	if err != nil {
		return nil, err
	}
	line := turns.Line{Kind: turns.Strangers}
	if onRecord {
		line.Tenant = tenant
	}
	return s.Queues.Wait(ctx, line, c.RemoteAddr)
}
