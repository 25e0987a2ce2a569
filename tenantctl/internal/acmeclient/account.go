package acmeclient

import (
	"context"
	"crypto"
	"net/mail"
	"slices"

	"github.com/mholt/acmez/v3/acme"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// Signup is what the user gave for a new account.
type Signup struct {
	Email string
	// Agreed is the user's own consent to the CA's terms. It is never assumed or remembered.
	Agreed bool
	EAB    *acme.EAB
}

// Check sends no request.
func (s Signup) Check() error {
	if address, err := mail.ParseAddress(s.Email); s.Email != "" && (err != nil || address.Address != s.Email) {
		return fault.Usage("--email: %q is not one plain address: write it like admin@example.net", s.Email)
	}
	return nil
}

// CheckSignup says what a new account would still need.
func (c *Client) CheckSignup(ctx context.Context, s Signup) error {
	directory, err := c.directory(ctx)
	meta := directory.Meta
	switch {
	case err != nil || meta == nil:
		return err
	case meta.TermsOfService != "" && !s.Agreed:
		return fault.Usage("a new account at %s must agree to the terms at %s: if you do, request the certificate with --agree-tos",
			c.acme.Directory, meta.TermsOfService)
	case meta.ExternalAccountRequired && s.EAB == nil:
		return fault.Usage("a new account at %s needs credentials from that CA: request the certificate with --eab-file", c.acme.Directory)
	}
	return nil
}

func (c *Client) findAccount(ctx context.Context, key crypto.Signer) (acme.Account, error) {
	return call(ctx, c, aboutAccount, func(ctx context.Context) (acme.Account, error) {
		return c.acme.GetAccount(ctx, acme.Account{PrivateKey: key})
	})
}

// Account returns the key's account, which it registers if the CA knows none. A given address replaces the account's.
func (c *Client) Account(ctx context.Context, key crypto.Signer, s Signup) (acme.Account, error) {
	var contact []string
	if s.Email != "" {
		contact = []string{"mailto:" + s.Email}
	}
	account, err := c.findAccount(ctx, key)
	if err == nil && contact != nil && !slices.Equal(account.Contact, contact) {
		_, err = call(ctx, c, aboutAccount, func(ctx context.Context) (acme.Account, error) {
			return c.acme.UpdateAccount(ctx, acme.Account{PrivateKey: key, Location: account.Location, Contact: contact})
		})
	}
	if refusedAs(err) != acme.ProblemTypeAccountDoesNotExist {
		return account, err
	}
	if err := c.CheckSignup(ctx, s); err != nil {
		return account, err
	}
	wanted := acme.Account{PrivateKey: key, Contact: contact, TermsOfServiceAgreed: s.Agreed}
	if s.EAB != nil {
		// This sends nothing, since the library has the directory by now.
		if err := wanted.SetExternalAccountBinding(ctx, c.acme, *s.EAB); err != nil {
			return account, err
		}
	}
	return call(ctx, c, aboutAccount, func(ctx context.Context) (acme.Account, error) { return c.acme.NewAccount(ctx, wanted) })
}
