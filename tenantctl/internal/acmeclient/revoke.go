package acmeclient

import (
	"context"
	"crypto"
	"crypto/x509"

	"github.com/mholt/acmez/v3/acme"

	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// Revoke signs with an account's key. It reports whether the certificate was not revoked before.
func (c *Client) Revoke(ctx context.Context, leaf *x509.Certificate, accountKey crypto.Signer, reason int) (bool, error) {
	account, err := c.findAccount(ctx, accountKey)
	if err != nil {
		return false, err
	}
	return c.revoke(ctx, leaf, account, accountKey, reason)
}

// ReportCompromise is Revoke for a key that is in other hands. It signs with the certificate's own key, which Let's Encrypt
// takes as proof of that, whatever reason is given: it then blocks the key, and revokes every certificate that has it.
func (c *Client) ReportCompromise(ctx context.Context, leaf *x509.Certificate, leafKey crypto.Signer) (bool, error) {
	return c.revoke(ctx, leaf, acme.Account{}, leafKey, acme.ReasonKeyCompromise)
}

func (c *Client) revoke(
	ctx context.Context, leaf *x509.Certificate, account acme.Account, key crypto.Signer, reason int,
) (bool, error) {
	_, err := c.callWithin(ctx, c.timeout, "revocation of "+keypair.Serial(leaf.SerialNumber), func(ctx context.Context) error {
		return c.acme.RevokeCertificate(ctx, account, leaf, key, reason)
	})
	if refusedAs(err) == acme.ProblemTypeAlreadyRevoked {
		return false, nil
	}
	return err == nil, err
}
