package acmeclient

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/tenantzone/tenantzone/tenantctl/internal/dns01"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// Show calls validate while the answers can be looked up.
type Show func(ctx context.Context, answers []dns01.Answer, validate func() error) error

// Order is a certificate that is wanted.
type Order struct {
	Names    []string
	CSR      []byte            // DER.
	Lifetime time.Duration     // Zero leaves it to the CA.
	Replaces *x509.Certificate // Or nil.
}

// Issue returns a certificate and its chain in PEM, and RenewAt for it.
func (c *Client) Issue(ctx context.Context, account acme.Account, wanted Order, show Show) (chain string, renewAt time.Time, err error) {
	order, err := c.place(ctx, account, wanted)
	if err != nil {
		return "", renewAt, err
	}
	if err := c.authorize(ctx, account, order, wanted.Names, show); err != nil {
		return "", renewAt, err
	}
	if order.Status != acme.StatusValid || order.Certificate == "" {
		if order, err = c.acme.FinalizeOrder(ctx, account, order, wanted.CSR); err != nil {
			return "", renewAt, c.sort(ctx, err)
		}
	}
	var offered []acme.Certificate
	err = c.call(ctx, func() (err error) {
		offered, err = c.acme.GetCertificateChain(ctx, account, order.Certificate)
		return err
	})
	if err != nil {
		return "", renewAt, err
	}
	chain = string(offered[0].ChainPEM)
	if certs, err := keypair.ParseCertificates(chain); err == nil { // The caller judges the chain.
		renewAt = momentIn(offered[0].RenewalInfo, certs[0])
	}
	return chain, renewAt, nil
}

func (c *Client) place(ctx context.Context, account acme.Account, wanted Order) (placed acme.Order, err error) {
	directory, err := c.directory(ctx)
	if err != nil {
		return placed, err
	}
	var order acme.Order
	for _, name := range wanted.Names {
		order.Identifiers = append(order.Identifiers, acme.Identifier{Type: "dns", Value: name})
	}
	if wanted.Lifetime > 0 {
		order.NotAfter = new(time.Now().Add(wanted.Lifetime).UTC().Truncate(time.Second))
	}
	send := func() (err error) {
		fresh := order
		fresh.Identifiers = slices.Clone(order.Identifiers) // The reply is decoded into it.
		placed, err = c.acme.NewOrder(ctx, account, fresh)
		return err
	}
	if wanted.Replaces != nil && directory.RenewalInfo != "" {
		// A CA may not take the claim, as after an order that was cut short. That must not stop a renewal.
		if order.Replaces, err = acme.ARIUniqueIdentifier(wanted.Replaces); err == nil && send() == nil {
			return placed, nil
		}
		order.Replaces = ""
	}
	return placed, c.call(ctx, send)
}

// authorize shows all answers at once, since a name and its wildcard share a TXT set.
func (c *Client) authorize(ctx context.Context, account acme.Account, order acme.Order, names []string, show Show) error {
	var (
		pending    []acme.Authorization
		challenges []acme.Challenge
		answers    []dns01.Answer
	)
	for _, location := range order.Authorizations {
		var authz acme.Authorization
		err := c.call(ctx, func() (err error) {
			authz, err = c.acme.GetAuthorization(ctx, account, location)
			return err
		})
		if err != nil {
			return err
		}
		if authz.Status == acme.StatusValid {
			continue
		}
		name := strings.ToLower(authz.Identifier.Value)
		i := slices.IndexFunc(authz.Challenges, func(c acme.Challenge) bool { return c.Type == acme.ChallengeTypeDNS01 })
		switch {
		case !slices.Contains(names, name) && !slices.Contains(names, "*."+name):
			return fmt.Errorf("the CA at %s wants proof of %q, which was not ordered", c.acme.Directory, name)
		case i < 0:
			return fault.Refused("the CA at %s offers no dns-01 challenge for %s: its operator must allow that", c.acme.Directory, name)
		}
		pending, challenges = append(pending, authz), append(challenges, authz.Challenges[i])
		answers = append(answers, dns01.Answer{Name: "_acme-challenge." + strings.TrimPrefix(name, "*."), Value: authz.Challenges[i].DNS01KeyAuthorization()})
	}
	if len(pending) == 0 {
		return nil
	}
	return show(ctx, answers, func() error {
		for _, challenge := range challenges {
			if challenge.Status != acme.StatusPending { // An earlier run began it.
				continue
			}
			if _, err := c.acme.InitiateChallenge(ctx, account, challenge); err != nil {
				return c.sort(ctx, err)
			}
		}
		for _, authz := range pending {
			if _, err := c.acme.PollAuthorization(ctx, account, authz); err != nil {
				return fmt.Errorf("validating %s: %w", authz.IdentifierValue(), c.sort(ctx, err))
			}
		}
		return nil
	})
}

var barredKey = regexp.MustCompile(`(?i)key.*(forbidden|compromised|blocked)`)

// BarsKey reports whether the CA turned an order down because its key is known to be compromised.
func BarsKey(err error) bool {
	r, _ := errors.AsType[refusal](err)
	return (r.Type == acme.ProblemTypeBadCSR || r.Type == acme.ProblemTypeBadPublicKey) && barredKey.MatchString(r.Detail)
}
