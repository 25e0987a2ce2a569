package certify

import (
	"context"
	"errors"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// Issuer is the CA of a directory: a *CA, or an *Outside.
type Issuer interface {
	// Revocation returns why a certificate is revoked. It returns nothing if it is not, or if the CA does not tell.
	Revocation(ctx context.Context, cert certstore.Certificate) (string, error)

	// advise returns a certificate with the time at which the CA now wants it renewed. With an error, it is as it was.
	advise(ctx context.Context, cert certstore.Certificate) (certstore.Certificate, error)
	// sign returns the certificate that the key has already, if that still serves, and otherwise a new one.
	sign(ctx context.Context, key *keypair.Key, request certstore.Request, old *certstore.Record) (*keypair.Pair, certstore.Certificate, error)
	// standing returns what sign would, or a nil pair where that is a new certificate. installed may be nil.
	standing(ctx context.Context, key *keypair.Key, installed *keypair.Pair, request certstore.Request, old *certstore.Record) (*keypair.Pair, certstore.Certificate, error)
}

var (
	errKeyBarred = errors.New("the key was reported as compromised")
	errWantsRSA  = errors.New("this CA wants an RSA key, so give --key-type rsa")
)

// Reach returns the CA of a record, or why the settings do not lead to it.
type Reach func(*certstore.Record) (Issuer, error)
