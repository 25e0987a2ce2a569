package certificates

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// findOutside finds the certificate of an outside CA that has a serial number. Such a number can be short, so one
// that could be a label counts only with its colons.
func (r *revocation) findOutside(text string) (_ *certstore.Record, serial string) {
	digits, err := hex.DecodeString(serialMarks.Replace(strings.ToLower(strings.TrimSpace(text))))
	if err != nil || len(digits) < 6 && !strings.ContainsAny(text, ":=") {
		return nil, ""
	}
	serial = strings.ReplaceAll(fmt.Sprintf("% x", digits), " ", ":")
	for _, record := range r.readable() {
		if _, ok := record.Find(serial); ok && record.Authority.Outside() {
			return record, serial
		}
	}
	return nil, ""
}

// outside revokes what a directory has held from an outside CA: the certificate with a serial number, or with none each
// that has not expired. A compromise also reaches those with the same key.
func (r *revocation) outside(ctx context.Context, record *certstore.Record, serial string) error {
	found, err := r.issuerOf(record)
	if err != nil {
		return err
	}
	issuer, ok := found.(certissuer.Outside)
	if !ok {
		return fault.Usage("%s has a certificate of the engine: revoke it there", record.Directory)
	}
	named, _ := record.Find(serial)
	chosen := func(cert certstore.Certificate) bool {
		return serial == "" || cert.Serial == serial || r.reason == certissuer.KeyCompromise && sameKey(cert, named)
	}
	for _, cert := range record.Certificates() {
		if !chosen(cert) || cert.Expired() {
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

// sameKey is false if a record's copy of either certificate is missing or damaged.
func sameKey(a, b certstore.Certificate) bool {
	leafA, errA := keypair.ParseLeaf(a.Leaf)
	leafB, errB := keypair.ParseLeaf(b.Leaf)
	return errA == nil && errB == nil && bytes.Equal(leafA.RawSubjectPublicKeyInfo, leafB.RawSubjectPublicKeyInfo)
}

func (r *revocation) revokeAtOutside(
	ctx context.Context, issuer certissuer.Outside, record *certstore.Record, cert certstore.Certificate,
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
	contents, err := certdir.Read(record.Directory)
	if err == nil && contents.Key != nil && contents.Key.CertifiedBy(leaf) {
		target.Key = contents.Key
	}
	return issuer.Revoke(ctx, target, r.reason)
}
