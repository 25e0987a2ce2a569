package acmeapi

import (
	"cmp"
	"context"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
)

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
