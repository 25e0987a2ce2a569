package certissuer

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/acmeclient"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// ACME is a CA that wants proof of each name in DNS.
type ACME struct {
	Authority certstore.Authority
	Client    *acmeclient.Client
	Store     *certstore.Store // It has the account's key.
	Signup    acmeclient.Signup
	Publish   acmeclient.Publish
}

// RevocationReason knows of none, since such a CA makes a revocation known by asking for a renewal.
func (ACME) RevocationReason(context.Context, certstore.Certificate) (string, error) { return "", nil }

// Check finds out early whether a new account would be refused.
func (ca ACME) Check(ctx context.Context, request certstore.Request) error {
	if len(request.Addresses) > 0 {
		return fault.Usage("a DNS challenge cannot prove the address %s: give only names with --ca acme", request.Addresses[0])
	}
	if key, err := ca.Store.AccountKey(ca.Authority); key != nil || err != nil {
		return err
	}
	return ca.Client.CheckSignup(ctx, ca.Signup)
}

// Issue registers the account if need be, and places an order.
func (ca ACME) Issue(
	ctx context.Context, key *keypair.Key, request certstore.Request, replaces *x509.Certificate,
) (chain string, renewAt time.Time, err error) {
	csr, err := key.CSR(request.Names, nil)
	if err != nil {
		return "", renewAt, err
	}
	lifetime := time.Duration(request.TTLSeconds) * time.Second
	order := acmeclient.Order{Names: request.Names, CSR: csr, Lifetime: lifetime, Replaces: replaces}
	if err := ca.Client.Ready(ctx, order); err != nil {
		return "", renewAt, err
	}
	err = ca.Store.UseAccount(ctx, ca.Authority, func(accountKey *keypair.Key) error {
		account, err := ca.account(ctx, accountKey)
		if err != nil {
			return err
		}
		chain, renewAt, err = ca.Client.Issue(ctx, account, order, ca.Publish)
		return err
	})
	switch {
	case acmeclient.KeyCompromised(err):
		err = fault.Refused("%w", ErrKeyCompromised)
	case acmeclient.WantsRSA(err) && key.Is(keypair.EC):
		err = fmt.Errorf("%w: %w", err, ErrWantsRSA)
	}
	return chain, renewAt, err
}

// account finds or registers the account. It changes to an RSA key for a CA that takes no other, such as FreeIPA's.
func (ca ACME) account(ctx context.Context, key *keypair.Key) (acme.Account, error) {
	account, err := ca.Client.Account(ctx, key.Signer(), ca.Signup)
	if acmeclient.RefusesAlgorithm(err) && key.Is(keypair.EC) {
		key, err = ca.Store.ReplaceAccountKey(ca.Authority, key, keypair.RSA)
		if err != nil {
			return account, err
		}
		account, err = ca.Client.Account(ctx, key.Signer(), ca.Signup)
	}
	if fault.Is(err, fault.KindRefused) {
		err = fmt.Errorf("the account with the key %s: %w", ca.Store.AccountPath(ca.Authority), err)
	}
	return account, err
}

// Revoke signs with the account. Only a compromise is signed with the certificate's key, since a CA may take any such
// signature for one, and then revoke the other certificates of that key too.
func (ca ACME) Revoke(ctx context.Context, target RevocationTarget, reason string) (bool, error) {
	var reportErr error
	if reason == KeyCompromise && target.Key != nil {
		changed, err := ca.Client.ReportCompromise(ctx, target.Leaf, target.Key.Signer())
		if err == nil {
			return changed, nil
		}
		reportErr = err // Not every CA takes a signature by a certificate's key.
	}
	changed, err := ca.revokeAsAccount(ctx, target, ReasonCodes[reason])
	if err != nil {
		return false, errors.Join(reportErr, err)
	}
	return changed, nil
}

func (ca ACME) revokeAsAccount(ctx context.Context, target RevocationTarget, code int) (bool, error) {
	const mend = "restore the key of the account that ordered it, let the certificate expire, " +
		"or, only if the certificate's key has leaked, give --reason " + KeyCompromise
	authority := cmp.Or(target.OrderedFrom, ca.Authority)
	path := ca.Store.AccountPath(authority)
	key, err := ca.Store.AccountKey(authority)
	if err != nil {
		return false, err
	}
	if key == nil {
		return false, fault.Attention("the account's key, %s, is gone: %s", path, mend)
	}
	changed, err := ca.Client.Revoke(ctx, target.Leaf, key.Signer(), code)
	if acmeclient.RefusesAccount(err) {
		err = fmt.Errorf("the account with the key %s: %w: %s", path, err, mend)
	}
	return changed, err
}
