package acmestore

import (
	"context"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
)

const (
	// parallelTime is how long after an account's registration the same client may register further keys for it.
	parallelTime = 10 * time.Second
	maxKeys      = 100
)

// parallelWindow lets one client use its credentials several times at once. Caddy does so at its first start, with a new
// key for each of its names, and saves whichever key and account URL it gets last. So all those keys go to the one
// account, where any of them fits the URL.
type parallelWindow struct {
	secret  []byte
	address string
	endsAt  time.Time
}

// Registration is a client's request for an account.
type Registration struct {
	Key     acme.Key
	Contact []string
	// Address is where the request came from, or empty if that is not known.
	Address string
}

// BindingSecret returns the secret with which a client at an address may register a key for an account now, or nil.
func (s *Store) BindingSecret(account *Account, address string) []byte {
	if !account.Registered() {
		return account.Secret
	}
	window := account.parallel
	sameClient := address != "" && address == window.address
	if !sameClient || !s.now().Before(window.endsAt) || account.Deactivated || len(account.Keys()) >= maxKeys {
		return nil
	}
	return window.secret
}

// Register makes an account of credentials, or adds a key to the account that they have just made. The caller has checked
// the request against BindingSecret.
func (t LockedTenant) Register(ctx context.Context, id ID, request Registration) (*Account, error) {
	return t.withKey(ctx, id, request.Key, func(account *Account) error {
		if t.BindingSecret(account, request.Address) == nil {
			return acme.BadBinding()
		}
		if account.Registered() {
			account.FurtherKeys = append(slices.Clone(account.FurtherKeys), request.Key)
			return t.makeAccountRoom(ctx, accountLimit, account.Holder, 1)
		}
		account.parallel = parallelWindow{secret: account.Secret, address: request.Address, endsAt: t.now().Add(parallelTime)}
		account.Secret, account.Key, account.Contact = nil, request.Key, request.Contact
		account.Holder.Administrator = ""
		account.CreatedAt, account.EndsAt = t.nowInSeconds(), t.nowInSeconds().Add(keepIdle)
		return nil
	})
}
