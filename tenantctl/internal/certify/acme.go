package certify

import (
	"context"
	"crypto"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/acmeclient"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// ACME is a CA that wants proof of each name in DNS.
type ACME struct {
	Authority certstore.Authority
	Client    *acmeclient.Client
	Store     *certstore.Store // It has the account's key.
	Signup    acmeclient.Signup
	Show      acmeclient.Show
}

// NewACME calls nothing.
func NewACME(ca ACME) *Outside { return &Outside{ca, ca.Authority} }

// Revocation knows of none: such a CA tells of one by asking for a renewal.
func (ACME) Revocation(context.Context, certstore.Certificate) (string, error) { return "", nil }

func (ca ACME) admit(ctx context.Context, request certstore.Request) error {
	if len(request.Addresses) > 0 {
		return fault.Usage("a DNS challenge cannot prove the address %s: give only names with --ca acme", request.Addresses[0])
	}
	if key, err := ca.Store.AccountKey(ca.Authority); key != nil || err != nil {
		return err
	}
	return ca.Client.Admits(ctx, ca.Signup)
}

func (ca ACME) issue(ctx context.Context, key *keypair.Key, request certstore.Request, replaces *x509.Certificate) (chain string, renewAt time.Time, err error) {
	order := acmeclient.Order{Names: request.Names, Lifetime: time.Duration(request.TTLSeconds) * time.Second, Replaces: replaces}
	if order.CSR, err = key.CSRFor(request.Names, nil); err != nil {
		return "", renewAt, err
	}
	err = ca.Store.UseAccount(ctx, ca.Authority, func(accountKey *keypair.Key) error {
		account, err := ca.Client.Account(ctx, accountKey.Signer(), ca.Signup)
		if fault.Is(err, fault.KindRefused) {
			return fmt.Errorf("the account with the key %s: %w", ca.Store.AccountPath(ca.Authority), err)
		} else if err != nil {
			return err
		}
		chain, renewAt, err = ca.Client.Issue(ctx, account, order, ca.Show)
		return err
	})
	if acmeclient.BarsKey(err) {
		err = fault.Refused("%w", errKeyBarred)
	}
	return chain, renewAt, err
}

func (ca ACME) renewAt(ctx context.Context, leaf *x509.Certificate) (time.Time, error) {
	return ca.Client.RenewAt(ctx, leaf)
}

func (ca ACME) revoke(ctx context.Context, leaf *x509.Certificate, key *keypair.Key, reason string) (bool, error) {
	var leafKey, accountKey crypto.Signer
	if key != nil {
		leafKey = key.Signer()
	} else if account, err := ca.Store.AccountKey(ca.Authority); err != nil {
		return false, err
	} else if account == nil {
		return false, fault.Attention("both its key and the account's, %s, are gone: restore one, or ask the CA", ca.Store.AccountPath(ca.Authority))
	} else {
		accountKey = account.Signer()
	}
	for code, name := range Reasons {
		if name == reason {
			return ca.Client.Revoke(ctx, leaf, leafKey, accountKey, code)
		}
	}
	return false, fault.Usage("%q is not a reason for a revocation", reason)
}
