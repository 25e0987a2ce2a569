package certissuer

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// Outside is a CA other than the engine. It signs anew whenever it is asked, and may have a rate limit. So the record keeps
// the certificate itself, and a repeat or a repair is served from there.
type Outside struct {
	protocol
	authority certstore.Authority
}

// protocol is what differs between the kinds of outside CA.
type protocol interface {
	RevocationReason(ctx context.Context, cert certstore.Certificate) (string, error)
	// Check says why a request cannot succeed, as far as that can be known without a write.
	Check(ctx context.Context, request certstore.Request) error
	// Revoke reports whether the certificate was not revoked before.
	Revoke(ctx context.Context, target RevocationTarget, reason string) (bool, error)

	// issue returns a certificate and then its CAs, in PEM. replaces may be nil, and renewAt may be zero.
	issue(ctx context.Context, app Application, replaces *x509.Certificate) (chain string, renewAt time.Time, err error)
	// renewAt returns zero if the CA suggests no time.
	renewAt(ctx context.Context, leaf *x509.Certificate) (time.Time, error)
}

// RevocationTarget is a certificate that is to be revoked.
type RevocationTarget struct {
	Leaf        *x509.Certificate
	Key         *keypair.Key        // The certificate's key, or nil if this machine has lost it.
	OrderedFrom certstore.Authority // As in certstore.Certificate.
}

// Sign always gets a new certificate.
func (o *Outside) Sign(ctx context.Context, app Application) (*Signed, error) {
	chain, suggested, err := o.issue(ctx, app, o.predecessor(app))
	if err != nil {
		return nil, err
	}
	pair, err := keypair.Assemble(app.Key, chain)
	if err == nil && !pair.Covers(app.Request.Names, app.Request.Addresses) {
		err = fmt.Errorf("the certificate is for %v and %v", pair.Leaf.DNSNames, pair.Leaf.IPAddresses)
	}
	if err != nil {
		return nil, fmt.Errorf("the answer of %s is wrong, and was not installed: %w", o.authority, err)
	}
	cert := describe(pair, dueAt(pair.Leaf, suggested))
	cert.Leaf = keypair.Encode(pair.Leaf)
	cert.Chain = keypair.Encode(pair.Chain...)
	if o.authority.Kind == certstore.KindACME {
		cert.OrderedFrom = o.authority
	}
	return &Signed{pair, cert}, nil
}

// predecessor returns the certificate that a new one replaces, or nil. The two must share an account and a name (RFC 9773 section 5).
func (o *Outside) predecessor(app Application) *x509.Certificate {
	leaf, err := keypair.ParseLeaf(app.Old.Current.Leaf)
	if err != nil || app.Old.Authority != o.authority {
		return nil
	}
	if !slices.ContainsFunc(leaf.DNSNames, func(name string) bool { return slices.Contains(app.Request.Names, name) }) {
		return nil
	}
	return leaf
}

// dueAt is the time that the CA suggests, as long as that leaves a tenth of the lifetime. Without one, it leaves a third.
func dueAt(leaf *x509.Certificate, suggested time.Time) time.Time {
	lifetime := leaf.NotAfter.Sub(leaf.NotBefore)
	latest := leaf.NotAfter.Add(-lifetime / 10)
	due := suggested
	switch {
	case suggested.IsZero():
		due = leaf.NotAfter.Add(-lifetime / 3)
	case suggested.After(latest):
		due = latest
	}
	return due.UTC().Truncate(time.Second)
}

// RefreshRenewAt does not ask about a certificate that has expired (RFC 9773 section 4.3).
func (o *Outside) RefreshRenewAt(ctx context.Context, cert certstore.Certificate) (certstore.Certificate, error) {
	leaf, err := keypair.ParseLeaf(cert.Leaf)
	if err != nil || time.Now().After(cert.Expiration) {
		return cert, err
	}
	suggested, err := o.renewAt(ctx, leaf)
	if !suggested.IsZero() {
		cert.RenewAt = dueAt(leaf, suggested)
	}
	return cert, err
}

// Reusable takes the certificate from the record, so it also finds one whose files are gone.
func (o *Outside) Reusable(ctx context.Context, app Application) (*Signed, error) {
	old, request := app.Old, app.Request
	cert := old.Current
	pair, _ := keypair.Match(app.Key, cert.Leaf+cert.Chain) // It is nil if the certificate is for another key.
	if pair == nil || !old.Authority.SameCA(o.authority) || old.Revoked != "" || isDue(cert) {
		return nil, nil
	}
	if request.TTLSeconds != old.Request.TTLSeconds || !pair.Covers(request.Names, request.Addresses) {
		return nil, nil
	}
	reason, err := o.RevocationReason(ctx, cert)
	if err != nil || reason != "" {
		return nil, err
	}
	cert, _ = o.RefreshRenewAt(ctx, cert) // If the CA cannot be asked, the recorded time holds.
	if isDue(cert) {
		return nil, nil
	}
	return &Signed{pair, cert}, nil
}
