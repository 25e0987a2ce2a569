package certificates

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// apply writes the key, then the record, and then the files. If it is stopped anywhere, a repeat asks with the same key,
// so it gets the same certificate, and finds that the reload command has yet to run.
func (p *plan) apply(ctx context.Context, dir *certdir.Dir) (_ Result, err error) {
	// An outside CA would sign anew, so it is asked only when the plan has no certificate. The engine is always asked, since it
	// alone knows whether the tenant's rights or the site's settings have changed. If not, it returns the plan's certificate.
	if p.next == nil || !p.want.Authority.Outside() {
		p.next, err = p.chooseKeyAndSign(ctx, dir)
		if err != nil {
			return Result{}, err
		}
	}
	record, result := p.outcome()
	if result.Action == Unchanged {
		return result, nil
	}
	if err := p.manager.store.Put(record); err != nil {
		return Result{}, err
	}
	if result.Action == Updated {
		return result, nil
	}
	kept, err := dir.Install(p.next.Pair, p.permissions)
	if err != nil {
		return Result{}, err
	}
	if kept != "" {
		result.Notes = append(result.Notes, "the files that were there are kept in "+kept)
	}
	return result, nil
}

// chooseKeyAndSign uses the key that the plan chose, and another only if the CA refuses that one.
func (p *plan) chooseKeyAndSign(ctx context.Context, dir *certdir.Dir) (*certificate, error) {
	if p.keepKey {
		cert, err := p.sign(ctx, p.contents.Key)
		if !errors.Is(err, certissuer.ErrKeyCompromised) {
			return cert, err
		}
	}
	keyType := p.want.Request.KeyType
	if keyType == "" && p.contents.Key != nil {
		keyType = p.contents.Key.Type
	}
	cert, err := p.signNextKey(ctx, dir, keyType)
	// If nobody has chosen the type of key, by a flag or by a key in the directory, the CA may.
	if keyType == "" && errors.Is(err, certissuer.ErrWantsRSA) {
		keyType = keypair.RSA
		cert, err = p.signNextKey(ctx, dir, keyType)
	}
	// The next key may be left from an earlier run, and have been reported since.
	if errors.Is(err, certissuer.ErrKeyCompromised) {
		if err := dir.DropNextKey(); err != nil {
			return nil, err
		}
		return p.signNextKey(ctx, dir, keyType)
	}
	return cert, err
}

// signNextKey gets a certificate for a key that is not installed yet. A run that was stopped may have left both.
func (p *plan) signNextKey(ctx context.Context, dir *certdir.Dir, keyType keypair.Type) (*certificate, error) {
	key, err := dir.NextKey(keyType, p.contents.Key)
	if err != nil {
		return nil, err
	}
	cert, err := p.reusable(ctx, key)
	if cert != nil || err != nil {
		return cert, err
	}
	return p.sign(ctx, key)
}

// sign asks the CA, and accepts only the certificate that was ordered.
func (p *plan) sign(ctx context.Context, key *keypair.Key) (*certificate, error) {
	authority := p.want.Authority
	chain, renewAt, err := p.issuer.Issue(ctx, key, p.want.Request, p.predecessor())
	if err != nil {
		return nil, err
	}
	read := keypair.Match
	if authority.Outside() {
		read = keypair.Assemble
	}
	pair, err := read(key, chain)
	if err == nil && !p.hasOrderedNames(pair) {
		err = fmt.Errorf("the certificate is for %v and %v", pair.Names(), pair.Leaf.IPAddresses)
	}
	if err != nil {
		return nil, fmt.Errorf("the answer of %s is wrong, and was not installed: %w", authority, err)
	}
	cert := describe(pair, renewAt)
	if authority.Outside() {
		cert.info.RenewAt = dueAt(pair.Leaf, renewAt)
		cert.info.Leaf = keypair.Encode(pair.Leaf)
		cert.info.Chain = keypair.Encode(pair.Chain...)
	}
	if authority.Kind == certstore.KindACME {
		cert.info.OrderedFrom = authority
	}
	return cert, nil
}

// predecessor returns the certificate that a new one replaces, or nil. The two must share an account and a name (RFC 9773 section 5).
func (p *plan) predecessor() *x509.Certificate {
	ordered := func(name string) bool { return slices.Contains(p.want.Request.Names, name) }
	leaf, err := keypair.ParseLeaf(p.old.Current.Leaf)
	if err != nil || p.old.Authority != p.want.Authority || !slices.ContainsFunc(leaf.DNSNames, ordered) {
		return nil
	}
	return leaf
}

func describe(pair *keypair.Pair, renewAt time.Time) *certificate {
	return &certificate{pair, certstore.Certificate{
		Serial: pair.Serial(), Issuer: keypair.IssuerID(pair.Chain[0]), Expiration: pair.Leaf.NotAfter.UTC(), RenewAt: renewAt.UTC(),
	}}
}
