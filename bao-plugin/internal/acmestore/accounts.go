package acmestore

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

const (
	// secretSize is enough for HS512, and needs no padding in base64. It is a multiple of 16 for dehydrated, which
	// garbles a key of any other length.
	secretSize = 96
	// keepIdle is how long an account outlasts its registration and its last certificate.
	keepIdle        = 90 * 24 * time.Hour
	keepDeactivated = 7 * 24 * time.Hour
	// namesPerAccount is how many patterns count as one more account.
	namesPerAccount = 10
)

// Holder is the workload that an account was made for.
type Holder struct {
	EntityID string `json:"entity_id"`
	Role     string `json:"role"`
	RoleID   string `json:"role_id,omitempty"`
	// Administrator is set, alone, on credentials that an administrator got and nobody has used yet. They end when that
	// entity leaves the tenant. An account does not: it is listed, and is the tenant's, like a stored key.
	Administrator string `json:"administrator,omitempty"`
}

// Account is an ACME account, or the credentials that can become one. Its slices are shared between copies.
type Account struct {
	ID ID `json:"id"`
	// Names is empty for all that the tenant, or the holder's role, has.
	Names []scope.Entry `json:"names,omitempty"`
	// Holder has no role unless one limits the account.
	Holder Holder `json:"holder,omitzero"`
	// Secret is set until the account is registered, and Key from then on.
	Secret      []byte    `json:"secret,omitempty"`
	Key         acme.Key  `json:"key,omitzero"`
	Contact     []string  `json:"contact,omitempty"`
	Deactivated bool      `json:"deactivated,omitempty"`
	CreatedAt   time.Time `json:"created_at"`
	// EndsAt is when the record stops counting, and can be deleted.
	EndsAt time.Time `json:"ends_at"`
	// FurtherKeys were registered in parallel with Key, and sign for the account just as it does.
	FurtherKeys []acme.Key `json:"further_keys,omitempty"`
	// RequestedBy is who got the credentials. An account of an earlier release lacks it.
	RequestedBy site.Requester `json:"requested_by,omitzero"`

	// parallel is never stored, so that storage holds no secret of a registered account.
	parallel parallelWindow
}

// Requester is who asks, when the account orders a certificate.
func (a Account) Requester() site.Requester {
	return site.Requester{EntityID: cmp.Or(a.RequestedBy.EntityID, a.Holder.EntityID), Name: a.RequestedBy.Name, ACMEAccount: string(a.ID)}
}

// Keys returns the keys that sign for the account: none until it is registered.
func (a Account) Keys() []acme.Key {
	if !a.Registered() {
		return nil
	}
	return append([]acme.Key{a.Key}, a.FurtherKeys...)
}

// HasKey reports whether a key signs for the account.
func (a Account) HasKey(key acme.Key) bool {
	return slices.ContainsFunc(a.Keys(), func(own acme.Key) bool { return own.Thumbprint() == key.Thumbprint() })
}

// Registered reports whether a client has made an account of the credentials.
func (a Account) Registered() bool { return a.Key.Thumbprint() != "" }

// Status returns the state of a registered account.
func (a Account) Status() acme.Status {
	if a.Deactivated {
		return acme.Deactivated
	}
	return acme.Valid
}

// KeyInUse is the error of giving an account a key that one has already.
type KeyInUse struct{ By ID }

func (e KeyInUse) Error() string { return "account " + string(e.By) + " has this key" }

func (s *Store) nowInSeconds() time.Time { return s.now().UTC().Truncate(time.Second) }

// Account returns an account, registered or not, or nil. The caller must not change it.
func (s *Store) Account(ctx context.Context, id ID) (account *Account, err error) {
	err = s.view(ctx, func() { account = s.liveAccount(id) })
	return account, err
}

// AccountWith is Account for the one that has a key.
func (s *Store) AccountWith(ctx context.Context, key acme.Key) (account *Account, err error) {
	err = s.view(ctx, func() { account = s.liveAccount(s.byKey[key.Thumbprint()]) })
	return account, err
}

func (s *Store) liveAccount(id ID) *Account {
	if account := s.accounts.get(id); account != nil && s.now().Before(account.EndsAt) {
		return account
	}
	return nil
}

// Registered returns the IDs of a tenant's accounts, by holder.
func (s *Store) Registered(ctx context.Context, tenant site.TenantID) (map[Holder][]string, error) {
	ids := map[Holder][]string{}
	err := s.view(ctx, func() {
		for id, account := range s.accounts[tenant] {
			if account.Registered() && s.now().Before(account.EndsAt) {
				ids[account.Holder] = append(ids[account.Holder], string(id))
			}
		}
	})
	return ids, err
}

// NewCredentials makes credentials for one account.
func (t LockedTenant) NewCredentials(
	ctx context.Context, names []scope.Entry, holder Holder, by site.Requester, ttl time.Duration,
) (*Account, error) {
	account := &Account{
		ID: newID(t.tenant), Names: names, Holder: holder, Secret: make([]byte, secretSize), CreatedAt: t.nowInSeconds(),
		EndsAt: t.nowInSeconds().Add(ttl), RequestedBy: by,
	}
	if err := t.makeAccountRoom(ctx, unusedLimit, holder, 1); err != nil {
		return nil, err
	}
	if err := t.makeAccountRoom(ctx, accountLimit, holder, account.size()); err != nil {
		return nil, err
	}
	_, _ = rand.Read(account.Secret) // It never fails.
	account.Secret[0] &= 0x7f        // In base64url it then starts with a letter, and no client takes it for a flag.
	return account, t.putAccount(ctx, account.ID, account)
}

// size is how many accounts this one counts as under accountLimit, which thus bounds their bytes too.
func (a *Account) size() int { return 1 + len(a.FurtherKeys) + len(a.Names)/namesPerAccount }

// makeAccountRoom finds room under unusedLimit or accountLimit.
func (t LockedTenant) makeAccountRoom(ctx context.Context, l limit, holder Holder, size int) error {
	var accounts []*Account
	if err := t.view(ctx, func() { accounts = slices.Collect(maps.Values(t.accounts[t.tenant])) }); err != nil {
		return err
	}
	now := t.now()
	var slots []slot
	for _, account := range accounts {
		done := account.Deactivated || !now.Before(account.EndsAt)
		own := slot{account.ID, account.Holder.EntityID, account.EndsAt, done, 1}
		if l == accountLimit {
			own.size = account.size()
		} else if account.Registered() {
			continue
		}
		slots = append(slots, own)
	}
	return l.makeRoom(slots, holder.EntityID, size, func(id ID) error { return t.Remove(ctx, id) })
}

// ChangeKey gives an account one key in place of all that it has.
func (t LockedTenant) ChangeKey(ctx context.Context, id ID, key acme.Key) (*Account, error) {
	return t.withKey(ctx, id, key, func(account *Account) error {
		account.Key, account.FurtherKeys = key, nil
		account.parallel = parallelWindow{}
		return nil
	})
}

// withKey makes a change that gives an account a key, unless one has that key already.
func (t LockedTenant) withKey(ctx context.Context, id ID, key acme.Key, edit func(*Account) error) (*Account, error) {
	unlock, err := t.keyLocks.Lock(ctx, key.Thumbprint())
	if err != nil {
		return nil, err
	}
	defer unlock()
	other, err := t.AccountWith(ctx, key)
	switch {
	case err != nil:
		return nil, err
	case other != nil:
		return nil, KeyInUse{other.ID}
	}
	return t.change(ctx, id, edit)
}

// SetContact replaces an account's contacts.
func (t LockedTenant) SetContact(ctx context.Context, id ID, contact []string) (*Account, error) {
	return t.change(ctx, id, func(account *Account) error {
		account.Contact = contact
		return nil
	})
}

// Deactivate stops an account for good. Its certificates stay valid.
func (t LockedTenant) Deactivate(ctx context.Context, id ID) (*Account, error) {
	return t.change(ctx, id, func(account *Account) error {
		if !account.Deactivated {
			account.Deactivated, account.EndsAt = true, t.nowInSeconds().Add(keepDeactivated)
		}
		return nil
	})
}

// Remove deletes an account of the tenant's. Nothing can reach its orders, and they expire.
func (t LockedTenant) Remove(ctx context.Context, id ID) error { return t.putAccount(ctx, id, nil) }

func (t LockedTenant) change(ctx context.Context, id ID, edit func(*Account) error) (*Account, error) {
	old, err := t.Account(ctx, id)
	if err != nil {
		return nil, err
	}
	if old == nil || id.Tenant() != t.tenant {
		return nil, NoAccount(id)
	}
	account := *old
	if err := edit(&account); err != nil {
		return nil, err
	}
	return &account, t.putAccount(ctx, id, &account)
}

// NoAccount refuses an ID that is not that of one of the tenant's accounts.
func NoAccount(id ID) error {
	return refusal.NotFound("the tenant has no ACME account %s: list acme-accounts to see those that it has", refusal.Quote(string(id)))
}
