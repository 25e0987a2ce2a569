package acmeapi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

const (
	defaultCredentialsTTL = 24 * time.Hour
	maxCredentialsTTL     = 720 * time.Hour
)

// Accounts is the ACME accounts as their tenant manages them: with a token, and outside the protocol.
type Accounts struct {
	Store      *acmestore.Store
	Access     tenancy.Access
	Identities tenancy.Identities
}

// Credentials is an external account binding (RFC 8555 section 7.3.4), which can become one account.
type Credentials struct {
	*acmestore.Account
	// Allowed is the account's names, or else those of its role.
	Allowed      []scope.Entry
	DirectoryURL string
}

// NewCredentials binds credentials to the session's tenant, and a workload's to its role. They wait for ttl to be used,
// or for the default time if that is 0.
func (a Accounts) NewCredentials(
	ctx context.Context, session *tenancy.Session, names []scope.Entry, roleName string, ttl time.Duration,
) (Credentials, error) {
	switch {
	case session.Tenant.Suspended:
		return Credentials{}, session.Tenant.CheckActive()
	case !session.Config.ACME:
		return Credentials{}, errACMEOff
	case ttl > maxCredentialsTTL:
		return Credentials{}, refusal.Invalid("ttl: credentials wait at most 720h: give a shorter time, which does not limit the account")
	}
	// A role limits an account's names just as it would those of a key.
	key := site.Key{Names: names}
	if err := cmp.Or(site.CheckPatterns(names), session.Assign(&key, roleName)); err != nil {
		return Credentials{}, err
	}
	var holder acmestore.Holder
	switch {
	case session.Workload != nil:
		role, err := session.Role(ctx, key.Holder.Role)
		if err != nil {
			return Credentials{}, err
		}
		holder = acmestore.Holder{EntityID: key.Holder.EntityID, Role: role.Name, RoleID: role.ID}
	case session.Caller != nil:
		holder.Administrator = session.Caller.EntityID
	}
	locked, err := a.Store.Lock(ctx, session.Tenant.ID)
	if err != nil {
		return Credentials{}, err
	}
	defer locked.Unlock()
	account, err := locked.NewCredentials(ctx, names, holder, session.Requester, cmp.Or(ttl, defaultCredentialsTTL))
	return Credentials{Account: account, Allowed: key.Names, DirectoryURL: session.Config.BaseURL + "/" + pathDirectory}, err
}

// IDs returns the IDs of the tenant's registered accounts, in order.
func (a Accounts) IDs(ctx context.Context, session *tenancy.Session) ([]string, error) {
	byHolder, err := a.Store.Registered(ctx, session.Tenant.ID)
	if err != nil {
		return nil, err
	}
	var all []string
	for holder, ids := range byHolder {
		gone, err := a.holderGoneFrom(ctx, session, holder)
		if err != nil {
			return nil, err
		}
		if !gone {
			all = append(all, ids...)
		}
	}
	slices.Sort(all)
	return all, nil
}

// Get returns one of the tenant's registered accounts.
func (a Accounts) Get(ctx context.Context, session *tenancy.Session, id acmestore.ID) (*acmestore.Account, error) {
	account, err := a.find(ctx, session, id)
	gone := account == nil || !account.Registered()
	if !gone {
		gone, err = a.holderGoneFrom(ctx, session, account.Holder)
	}
	if gone || err != nil {
		return nil, cmp.Or(err, acmestore.NoAccount(id))
	}
	return account, nil
}

// Deactivate stops an account of the tenant's, or cancels credentials that are not used yet. An unknown ID is no error.
func (a Accounts) Deactivate(ctx context.Context, session *tenancy.Session, id acmestore.ID) error {
	locked, err := a.Store.Lock(ctx, session.Tenant.ID)
	if err != nil {
		return err
	}
	defer locked.Unlock()
	account, err := a.find(ctx, session, id)
	if account == nil {
		return err
	}
	if !account.Registered() {
		return locked.Remove(ctx, id)
	}
	_, err = locked.Deactivate(ctx, id)
	return err
}

// find returns nil for another tenant's account, as for an unknown one.
func (a Accounts) find(ctx context.Context, session *tenancy.Session, id acmestore.ID) (*acmestore.Account, error) {
	if id.Tenant() != session.Tenant.ID {
		return nil, nil
	}
	return a.Store.Account(ctx, id)
}

// Tidy deletes the orders and accounts that have ended. Those of a suspended tenant are idle through no fault of theirs, and stay.
func (a Accounts) Tidy(ctx context.Context) error {
	suspended, err := a.Access.Suspended(ctx)
	failures := []error{err}
	for _, tenant := range suspended {
		failures = append(failures, a.Store.Keep(ctx, tenant))
	}
	return errors.Join(append(failures, a.Store.Tidy(ctx, a.holderGone))...)
}
