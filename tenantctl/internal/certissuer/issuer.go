// Package certissuer speaks to the three kinds of CA: the tenant's engine, an ACME CA, and a mount of OpenBao's built-in
// PKI. It decides nothing about when to ask them, and touches no certificate's directory or record.
package certissuer

import (
	"context"
	"crypto/x509"
	"errors"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// Issuer is a CA. Only Issue changes anything there.
type Issuer interface {
	// Issue returns a certificate and then its CAs, in PEM, and the time at which the CA wants it renewed, or zero.
	// replaces is the certificate that the new one follows, or nil.
	Issue(ctx context.Context, key *keypair.Key, request certstore.Request, replaces *x509.Certificate) (string, time.Time, error)
	// RevocationReason returns why a certificate is revoked. It is empty if it is not, or if the CA does not say.
	RevocationReason(ctx context.Context, cert certstore.Certificate) (string, error)
}

// Outside is a CA other than the engine. It signs anew whenever it is asked, and may have a rate limit.
type Outside interface {
	Issuer
	// Check says why a request cannot succeed, as far as that can be known without a write.
	Check(ctx context.Context, request certstore.Request) error
	// Revoke reports whether the certificate was not revoked before.
	Revoke(ctx context.Context, target RevocationTarget, reason string) (bool, error)
}

// RevocationTarget is a certificate that is to be revoked.
type RevocationTarget struct {
	Leaf        *x509.Certificate
	Key         *keypair.Key        // The certificate's key, or nil if this machine has lost it.
	OrderedFrom certstore.Authority // As in certstore.Certificate.
}

// These refusals of Issue can be mended by asking again with another key.
var (
	ErrKeyCompromised = errors.New("the key was reported as compromised")
	ErrWantsRSA       = errors.New("this CA wants an RSA key, so give --key-type rsa")
)

// The reasons for a revocation that the code treats specially.
const (
	Unspecified          = "unspecified"
	KeyCompromise        = "key_compromise"
	CessationOfOperation = "cessation_of_operation"
)

// ReasonCodes has the reasons for a revocation, and their codes in RFC 5280 section 5.3.1.
var ReasonCodes = map[string]int{
	Unspecified: 0, KeyCompromise: 1, "affiliation_changed": 3, "superseded": 4, CessationOfOperation: 5, "privilege_withdrawn": 9,
}
