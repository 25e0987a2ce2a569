package certificates

import (
	"context"
	"errors"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// apply writes the key, then the record, and then the files. If it is stopped anywhere, a repeat applies with the same key,
// so it gets the same certificate, and finds that the reload command has yet to run.
func (p *plan) apply(ctx context.Context, dir *certdir.Dir) (_ Result, err error) {
	// An outside CA would sign anew, so it is asked only when the plan has no certificate. The engine is always asked, which is
	// harmless: it alone knows whether the site's settings or the tenant's rights have changed since it signed.
	if p.authority.Outside() && p.reuseErr != nil {
		return Result{}, p.reuseErr
	}
	if p.signed == nil || !p.authority.Outside() {
		p.signed, err = p.sign(ctx, dir)
		if err != nil {
			return Result{}, err
		}
	}
	record, action := p.outcome()
	result := resultOf(record, action, p.notes()...)
	if action == Unchanged {
		return result, nil
	}
	if err := p.manager.store.Put(record); err != nil {
		return Result{}, err
	}
	if action == Updated {
		return result, nil
	}
	kept, err := dir.Install(p.signed.Pair, p.permissions)
	if err != nil {
		return Result{}, err
	}
	if kept != "" {
		result.Notes = append(result.Notes, "the files that were there are kept in "+kept)
	}
	return result, nil
}

// sign uses the key that the plan chose, and another only if the CA refuses that one.
func (p *plan) sign(ctx context.Context, dir *certdir.Dir) (*certissuer.Signed, error) {
	if p.keepKey {
		signed, err := p.issuer.Sign(ctx, p.application())
		if !errors.Is(err, certissuer.ErrKeyCompromised) {
			return signed, err
		}
	}
	keyType := p.request.KeyType
	if keyType == "" && p.contents.Key != nil {
		keyType = p.contents.Key.Type
	}
	signed, err := p.signNextKey(ctx, dir, keyType)
	// If nobody has chosen the type of key, by a flag or by a key in the directory, the CA may.
	if keyType == "" && errors.Is(err, certissuer.ErrWantsRSA) {
		keyType = keypair.RSA
		signed, err = p.signNextKey(ctx, dir, keyType)
	}
	// The next key may be left from an earlier run, and have been reported since.
	if errors.Is(err, certissuer.ErrKeyCompromised) {
		if err := dir.DropNextKey(); err != nil {
			return nil, err
		}
		return p.signNextKey(ctx, dir, keyType)
	}
	return signed, err
}

// signNextKey gets a certificate for a key that is not installed yet. A run that was stopped may have left both.
func (p *plan) signNextKey(ctx context.Context, dir *certdir.Dir, keyType keypair.Type) (*certissuer.Signed, error) {
	key, err := dir.NextKey(keyType, p.contents.Key)
	if err != nil {
		return nil, err
	}
	app := certissuer.Application{Key: key, Request: p.request, Old: p.old}
	signed, err := p.issuer.Reusable(ctx, app)
	if signed != nil || err != nil {
		return signed, err
	}
	return p.issuer.Sign(ctx, app)
}
