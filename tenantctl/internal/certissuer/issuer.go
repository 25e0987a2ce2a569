// Package certissuer speaks to the three kinds of CA: the tenant's engine, an ACME CA, and a mount of OpenBao's built-in
// PKI. It checks that what a CA returns is what was asked for. It touches no certificate's directory and no record.
package certissuer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// Issuer is the CA of a directory: an *Engine, or an *Outside. Only Sign changes anything at the CA.
type Issuer interface {
	// RevocationReason returns why a certificate is revoked. It is empty if it is not, or if the CA does not say.
	RevocationReason(ctx context.Context, cert certstore.Certificate) (string, error)
	// RefreshRenewAt returns cert with the time at which the CA now wants it renewed. With an error, cert is as it was.
	RefreshRenewAt(ctx context.Context, cert certstore.Certificate) (certstore.Certificate, error)
	// Reusable returns the certificate that the key already has, or nil if the application needs a new one.
	Reusable(ctx context.Context, app Application) (*Signed, error)
	// Sign asks the CA for a certificate.
	Sign(ctx context.Context, app Application) (*Signed, error)
}

// Application is a request for a certificate, with what the directory had before.
type Application struct {
	Key       *keypair.Key
	Request   certstore.Request
	Old       *certstore.Record // It is empty, and not nil, for a new directory.
	Installed *keypair.Pair     // The certificate that is installed for Key, or nil.
}

// Signed is a certificate, as it is installed and as a record describes it.
type Signed struct {
	Pair *keypair.Pair
	Info certstore.Certificate
}

// These refusals of Sign can be mended by applying again with another key.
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

func describe(pair *keypair.Pair, renewAt time.Time) certstore.Certificate {
	// The engine names an issuer by the hash of its key.
	issuer := sha256.Sum256(pair.Chain[0].RawSubjectPublicKeyInfo)
	return certstore.Certificate{
		Serial:     keypair.Serial(pair.Leaf.SerialNumber),
		Issuer:     hex.EncodeToString(issuer[:16]),
		Expiration: pair.Leaf.NotAfter.UTC(),
		RenewAt:    renewAt.UTC(),
	}
}

func isDue(cert certstore.Certificate) bool { return !time.Now().Before(cert.RenewAt) }

// fetch reads a path of OpenBao that needs no token, and tries again while OpenBao is away.
func fetch(ctx context.Context, client *engine.Client, timeout time.Duration, path string) ([]byte, error) {
	var reply engine.Reply
	err := fault.Retry(ctx, timeout, nil, func() (err error) {
		reply, err = client.Fetch(ctx, path, nil)
		return err
	})
	return reply.Body, err
}
