package certify

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// Outside is a CA other than the engine. It signs anew whenever it is asked, and may ration that, so the record keeps
// the certificate itself, and a repeat or a repair is served from there.
type Outside struct {
	protocol
	authority certstore.Authority
}

// protocol is what differs between the kinds of outside CA.
type protocol interface {
	Revocation(ctx context.Context, cert certstore.Certificate) (string, error)

	// admit says why a request cannot succeed, as far as that is known with no write.
	admit(ctx context.Context, request certstore.Request) error
	// issue returns a certificate and then its CAs, in PEM. replaces may be nil, and renewAt zero.
	issue(ctx context.Context, key *keypair.Key, request certstore.Request, replaces *x509.Certificate) (chain string, renewAt time.Time, err error)
	// renewAt is zero if the CA has no wish.
	renewAt(ctx context.Context, leaf *x509.Certificate) (time.Time, error)
	// revoke reports whether that changed anything.
	revoke(ctx context.Context, target revocationTarget, reason string) (bool, error)
}

// revocationTarget is a certificate that is to be revoked.
type revocationTarget struct {
	leaf        *x509.Certificate
	key         *keypair.Key        // The certificate's, or nil.
	orderedFrom certstore.Authority // As in certstore.Certificate.
}

// Check resolves a spec, with fullName for each of its names. It writes nothing.
func (ca *Outside) Check(ctx context.Context, spec Spec, fullName func(string) (string, error), acme certstore.ACME) (Order, error) {
	o, err := newOrder(ca, ca.authority, spec)
	if err != nil {
		return o, err
	}
	request := &o.record.Request
	request.ACME = acme
	if request.Names, request.Addresses, err = sortWords(spec.Labels, fullName); err != nil {
		return o, err
	}
	return o, ca.admit(ctx, *request)
}

func (ca *Outside) sign(ctx context.Context, key *keypair.Key, request certstore.Request, old *certstore.Record) (*keypair.Pair, certstore.Certificate, error) {
	if pair, cert, err := ca.standing(ctx, key, nil, request, old); pair != nil || err != nil {
		return pair, cert, err
	}
	var replaces *x509.Certificate
	if leaf, err := keypair.ParseLeaf(old.Current.Leaf); err == nil && old.Authority == ca.authority &&
		slices.ContainsFunc(leaf.DNSNames, func(name string) bool { return slices.Contains(request.Names, name) }) {
		replaces = leaf
	}
	chain, wish, err := ca.issue(ctx, key, request, replaces)
	if err != nil {
		return nil, certstore.Certificate{}, err
	}
	pair, err := keypair.Assemble(key, chain)
	if err == nil && !pair.Covers(request.Names, request.Addresses) {
		err = fmt.Errorf("the certificate is for %v and %v", pair.Leaf.DNSNames, pair.Leaf.IPAddresses)
	}
	if err != nil {
		return nil, certstore.Certificate{}, fmt.Errorf("the answer of %s is wrong, and was not installed: %w", ca.authority, err)
	}
	cert := describe(pair, dueAt(pair.Leaf, wish))
	cert.Leaf, cert.Chain = keypair.Encode(pair.Leaf), keypair.Encode(pair.Chain...)
	if ca.authority.Kind == certstore.KindACME {
		cert.OrderedFrom = ca.authority
	}
	return pair, cert, nil
}

// dueAt is when a third of the lifetime is left, or the CA's wish as long as that leaves a tenth.
func dueAt(leaf *x509.Certificate, wish time.Time) time.Time {
	lifetime := leaf.NotAfter.Sub(leaf.NotBefore)
	if latest := leaf.NotAfter.Add(-lifetime / 10); wish.After(latest) {
		wish = latest
	} else if wish.IsZero() {
		wish = leaf.NotAfter.Add(-lifetime / 3)
	}
	return wish.UTC().Truncate(time.Second)
}

func (ca *Outside) advise(ctx context.Context, cert certstore.Certificate) (certstore.Certificate, error) {
	leaf, err := keypair.ParseLeaf(cert.Leaf)
	if err != nil || time.Now().After(cert.Expiration) { // RFC 9773 §4.3
		return cert, err
	}
	wish, err := ca.renewAt(ctx, leaf)
	if !wish.IsZero() {
		cert.RenewAt = dueAt(leaf, wish)
	}
	return cert, err
}

func (ca *Outside) standing(ctx context.Context, key *keypair.Key, _ *keypair.Pair, request certstore.Request, old *certstore.Record) (*keypair.Pair, certstore.Certificate, error) {
	cert := old.Current
	pair, _ := keypair.Match(key, cert.Leaf+cert.Chain) // One for another key does not serve.
	if pair == nil || !old.Authority.SameCA(ca.authority) || old.Revoked != "" || request.TTLSeconds != old.Request.TTLSeconds ||
		!pair.Covers(request.Names, request.Addresses) || !time.Now().Before(cert.RenewAt) {
		return nil, cert, nil
	}
	if reason, err := ca.Revocation(ctx, cert); err != nil || reason != "" {
		return nil, cert, err
	}
	if cert, _ = ca.advise(ctx, cert); !time.Now().Before(cert.RenewAt) { // With no advice, the last holds.
		return nil, cert, nil
	}
	return pair, cert, nil
}

// RevokeOutside revokes what a directory has held from an outside CA: the certificate with a serial number, or with
// none each that has not ended.
func (k Keeper) RevokeOutside(ctx context.Context, reach Reach, record *certstore.Record, serial, reason string) (Revocations, error) {
	var done Revocations
	issuer, err := reach(record)
	if err != nil {
		return done, err
	}
	ca, ok := issuer.(*Outside)
	if !ok {
		return done, fault.Usage("%s has a certificate of the engine: revoke it there", record.Directory)
	}
	chosen := chooseHeld(record, serial, reason)
	for _, cert := range record.Held() {
		if !chosen(cert) || time.Now().After(cert.Expiration) {
			continue
		}
		changed, err := k.revokeHeld(ctx, ca, record, cert, reason)
		if err != nil {
			return done, fmt.Errorf("revoking %s of %s: %w", cert.Serial, record.Directory, err)
		}
		if changed {
			done.Revoked = append(done.Revoked, cert.Serial)
		}
	}
	return done, k.retire(ctx, &done, reason, func(r *certstore.Record) bool {
		return r.Directory == record.Directory && chosen(r.Current)
	})
}

// chooseHeld picks the certificate with a serial number, or with none all. A compromise also picks those with the same key.
func chooseHeld(record *certstore.Record, serial, reason string) func(certstore.Certificate) bool {
	var leaked []byte
	for _, cert := range record.Held() {
		if cert.Serial == serial && reason == keyCompromise {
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

func (k Keeper) revokeHeld(ctx context.Context, ca *Outside, record *certstore.Record, cert certstore.Certificate, reason string) (bool, error) {
	leaf, err := keypair.ParseLeaf(cert.Leaf)
	if err != nil {
		return false, err
	}
	if before, err := ca.Revocation(ctx, cert); err != nil || before != "" {
		return false, err
	}
	if k.DryRun {
		return !record.Retired, nil
	}
	target := revocationTarget{leaf: leaf, orderedFrom: cert.OrderedFrom}
	if now, err := certdir.Look(record.Directory); err == nil && now.Key != nil && now.Key.CertifiedBy(leaf) {
		target.key = now.Key
	}
	return ca.revoke(ctx, target, reason)
}

// HeldOutside finds the certificate of an outside CA that has a serial number. Such a number can be short, so one
// that could be a label counts only with its colons.
func (k Keeper) HeldOutside(text string) (_ *certstore.Record, serial string) {
	digits := serialMarks.Replace(strings.ToLower(strings.TrimSpace(text)))
	if _, err := hex.DecodeString(digits); err != nil || len(digits) < 12 && !strings.ContainsAny(text, ":=") {
		return nil, ""
	}
	records, _ := k.Store.All() // retire tells of those that cannot be read.
	for _, r := range records {
		for _, cert := range r.Held() {
			if r.Authority.Outside() && serialMarks.Replace(cert.Serial) == digits {
				return r, cert.Serial
			}
		}
	}
	return nil, ""
}
