package acmeclient

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/dns01"
)

// Publish calls validate while the answers can be looked up.
type Publish func(ctx context.Context, answers []dns01.Answer, validate func() error) error

// Order is a certificate that is wanted.
type Order struct {
	Names    []string
	CSR      []byte            // DER.
	Lifetime time.Duration     // Zero leaves it to the CA.
	Replaces *x509.Certificate // Or nil.
}

// subject is what a rate limit for this order is about.
func (o Order) subject() string {
	return "order of " + strings.Join(slices.Sorted(slices.Values(o.Names)), " ")
}

// Ready says why an order cannot be placed yet: the CA has asked for a pause that outlasts the client's timeout.
func (c *Client) Ready(ctx context.Context, wanted Order) error {
	return c.awaitPauses(ctx, wanted.subject(), time.Now().Add(c.timeout))
}

// Issue returns a certificate and its chain in PEM, and RenewAt for it.
func (c *Client) Issue(ctx context.Context, account acme.Account, wanted Order, publish Publish) (string, time.Time, error) {
	var renewAt time.Time
	order, err := c.newOrder(ctx, account, wanted)
	if err != nil {
		return "", renewAt, err
	}
	if err := c.authorize(ctx, account, order, wanted, publish); err != nil {
		return "", renewAt, err
	}
	if order.Status != acme.StatusValid || order.Certificate == "" {
		order, err = c.finalize(ctx, account, order, wanted)
		if err != nil {
			return "", renewAt, err
		}
	}
	offered, err := call(ctx, c, wanted.subject(), func(ctx context.Context) ([]acme.Certificate, error) {
		return c.acme.GetCertificateChain(ctx, account, order.Certificate)
	})
	if err != nil {
		return "", renewAt, err
	}
	chain := string(offered[0].ChainPEM)
	certs, _ := pemtext.Certificates(chain) // The caller judges the chain.
	if len(certs) == 0 || offered[0].RenewalInfo == nil {
		return chain, renewAt, nil
	}
	// The library has asked for renewal information along with the chain.
	info := offered[0].RenewalInfo
	var retryAt time.Time
	if info.RetryAfter != nil {
		retryAt = time.Now().Add(min(time.Until(*info.RetryAfter), certstore.LongestPause))
	}
	return chain, c.renewalTime(ctx, info, certs[0], retryAt), nil
}

// finalize sends the CSR, and waits for the signature.
func (c *Client) finalize(ctx context.Context, account acme.Account, order acme.Order, wanted Order) (acme.Order, error) {
	fetch := func(ctx context.Context) (err error) {
		order, err = c.acme.GetOrder(ctx, account, order)
		return err
	}
	processing := func() bool { return order.Status == acme.StatusProcessing }
	sent := false
	retryAt, err := c.callWithin(ctx, c.timeout, wanted.subject(), func(ctx context.Context) (err error) {
		if sent { // The CA may have taken the CSR before it failed, and takes only one.
			err = fetch(ctx)
			if err != nil || order.Status != acme.StatusReady {
				return err
			}
		}
		sent = true
		order, err = c.acme.FinalizeOrder(ctx, account, order, wanted.CSR)
		if processing() {
			return nil // The library's error only says that it did not wait.
		}
		return err
	})
	if err == nil {
		err = c.poll(ctx, wanted.subject(), retryAt, processing, fetch)
	}
	switch {
	case err != nil || order.Status == acme.StatusValid:
		return order, err
	case order.Error != nil:
		return order, c.classify(ctx, order.Error)
	}
	return order, fault.Refused("the CA at %s left the order %q, and gave no reason", c.acme.Directory, order.Status)
}

func (c *Client) newOrder(ctx context.Context, account acme.Account, wanted Order) (placed acme.Order, err error) {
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
	send := func(ctx context.Context) (acme.Order, error) {
		fresh := order
		fresh.Identifiers = slices.Clone(order.Identifiers) // The reply is decoded into it.
		return c.acme.NewOrder(ctx, account, fresh)
	}
	if wanted.Replaces != nil && directory.RenewalInfo != "" {
		order.Replaces, _ = acme.ARIUniqueIdentifier(wanted.Replaces) // If this fails, the order names no predecessor.
	}
	placed, err = call(ctx, c, wanted.subject(), send)
	// A CA may refuse the "replaces" field, as after an order that was cut short. That must not stop a renewal.
	// If it has asked for a pause, the second call sends nothing.
	if err != nil && order.Replaces != "" {
		order.Replaces = ""
		placed, err = call(ctx, c, wanted.subject(), send)
	}
	return placed, err
}

// authorize publishes all answers at once, since a name and its wildcard share a TXT set.
func (c *Client) authorize(ctx context.Context, account acme.Account, order acme.Order, wanted Order, publish Publish) error {
	var (
		pending    []acme.Authorization
		challenges []acme.Challenge
		answers    []dns01.Answer
	)
	for _, location := range order.Authorizations {
		authz, err := call(ctx, c, wanted.subject(), func(ctx context.Context) (acme.Authorization, error) {
			return c.acme.GetAuthorization(ctx, account, location)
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
		case !slices.Contains(wanted.Names, name) && !slices.Contains(wanted.Names, "*."+name):
			return fmt.Errorf("the CA at %s wants proof of %q, which was not ordered", c.acme.Directory, name)
		case i < 0:
			return fault.Refused("the CA at %s offers no dns-01 challenge for %s: its operator must allow that", c.acme.Directory, name)
		}
		pending = append(pending, authz)
		challenges = append(challenges, authz.Challenges[i])
		owner := "_acme-challenge." + strings.TrimPrefix(name, "*.")
		answers = append(answers, dns01.Answer{Name: owner, Value: authz.Challenges[i].DNS01KeyAuthorization()})
	}
	if len(pending) == 0 {
		return nil
	}
	return publish(ctx, answers, func() error { return c.validate(ctx, account, wanted.subject(), pending, challenges) })
}

// validate has the CA look at the challenge of each authorization, and waits for the outcomes.
func (c *Client) validate(
	ctx context.Context, account acme.Account, subject string, pending []acme.Authorization, challenges []acme.Challenge,
) (err error) {
	retryAt := make([]time.Time, len(challenges))
	for i, challenge := range challenges {
		if challenge.Status != acme.StatusPending { // An earlier run began it.
			continue
		}
		retryAt[i], err = c.callWithin(ctx, c.timeout, subject, func(ctx context.Context) error {
			_, err := c.acme.InitiateChallenge(ctx, account, challenge)
			return err
		})
		if err != nil {
			return err
		}
	}
	for i, authz := range pending {
		if err := c.awaitAuthorization(ctx, account, subject, authz, retryAt[i]); err != nil {
			return fmt.Errorf("validating %s: %w", authz.IdentifierValue(), err)
		}
	}
	return nil
}

func (c *Client) awaitAuthorization(
	ctx context.Context, account acme.Account, subject string, authz acme.Authorization, retryAt time.Time,
) error {
	location := authz.Location
	undecided := func() bool { return authz.Status == acme.StatusPending || authz.Status == acme.StatusProcessing }
	err := c.poll(ctx, subject, retryAt, undecided, func(ctx context.Context) (err error) {
		authz, err = c.acme.GetAuthorization(ctx, account, location)
		return err
	})
	if err != nil || authz.Status == acme.StatusValid {
		return err
	}
	for _, challenge := range authz.Challenges {
		if challenge.Error != nil {
			return c.classify(ctx, challenge.Error)
		}
	}
	return fault.Refused("the CA at %s left the authorization %q, and gave no reason", c.acme.Directory, authz.Status)
}
