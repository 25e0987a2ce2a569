package certificates

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// findOutside finds the certificate of an outside CA that has a serial number. Such a number can be short, so one
// that could be a label counts only with its colons.
func (r *revocation) findOutside(text string) (_ *certstore.Record, serial string) {
	digits := serialMarks.Replace(strings.ToLower(strings.TrimSpace(text)))
	couldBeLabel := len(digits) < 12 && !strings.ContainsAny(text, ":=")
	if _, err := hex.DecodeString(digits); err != nil || couldBeLabel {
		return nil, ""
	}
	for _, record := range r.readable() {
		for _, cert := range record.Certificates() {
			if record.Authority.Outside() && serialMarks.Replace(cert.Serial) == digits {
				return record, cert.Serial
			}
		}
	}
	return nil, ""
}

// outside revokes what a directory has held from an outside CA: the certificate with a serial number, or with none each
// that has not expired.
func (r *revocation) outside(ctx context.Context, record *certstore.Record, serial string) error {
	found, err := r.issuerOf(record)
	if err != nil {
		return err
	}
	issuer, ok := found.(*certissuer.Outside)
	if !ok {
		return fault.Usage("%s has a certificate of the engine: revoke it there", record.Directory)
	}
	chosen := choose(record, serial, r.reason)
	for _, cert := range record.Certificates() {
		if !chosen(cert) || time.Now().After(cert.Expiration) {
			continue
		}
		changed, err := r.revokeAtOutside(ctx, issuer, record, cert)
		if err != nil {
			return fmt.Errorf("revoking %s of %s: %w", cert.Serial, record.Directory, err)
		}
		if changed {
			r.done.Revoked = appendNew(r.done.Revoked, cert.Serial)
		}
	}
	return r.retire(ctx, func(other *certstore.Record) bool {
		return other.Directory == record.Directory && chosen(other.Current)
	})
}

// choose picks the certificate with a serial number, or with none all. A compromise also picks those with the same key.
func choose(record *certstore.Record, serial, reason string) func(certstore.Certificate) bool {
	var leaked []byte
	for _, cert := range record.Certificates() {
		if cert.Serial == serial && reason == certissuer.KeyCompromise {
			leaked = publicKeyOf(cert)
		}
	}
	return func(cert certstore.Certificate) bool {
		return serial == "" || cert.Serial == serial || leaked != nil && bytes.Equal(publicKeyOf(cert), leaked)
	}
}

// publicKeyOf returns nil if the record's copy of the certificate is damaged.
func publicKeyOf(cert certstore.Certificate) []byte {
	leaf, err := keypair.ParseLeaf(cert.Leaf)
	if err != nil {
		return nil
	}
	return leaf.RawSubjectPublicKeyInfo
}

func (r *revocation) revokeAtOutside(
	ctx context.Context, issuer *certissuer.Outside, record *certstore.Record, cert certstore.Certificate,
) (changed bool, err error) {
	leaf, err := keypair.ParseLeaf(cert.Leaf)
	if err != nil {
		return false, err
	}
	earlier, err := issuer.RevocationReason(ctx, cert)
	if err != nil || earlier != "" {
		return false, err
	}
	if r.session.DryRun {
		return !record.Retired, nil // An ACME CA says that a certificate is revoked already only when asked to revoke it.
	}
	target := certissuer.RevocationTarget{Leaf: leaf, OrderedFrom: cert.OrderedFrom}
	contents, err := certdir.Look(record.Directory)
	if err == nil && contents.Key != nil && contents.Key.CertifiedBy(leaf) {
		target.Key = contents.Key
	}
	return issuer.Revoke(ctx, target, r.reason)
}
