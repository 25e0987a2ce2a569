package certificates

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// plan is what must be done to a directory to fill an order. Making one changes nothing.
type plan struct {
	*Order
	old         *certstore.Record
	contents    *certdir.Contents
	permissions certdir.Permissions

	// keepKey is whether the installed key stays. As long as it does, any certificate that a reader opens matches it.
	keepKey bool
	// signed is the certificate that the directory is to hold. It is nil while a new one has yet to be signed.
	signed *certissuer.Signed
	// reuseErr is why it is not known whether the installed certificate can stay.
	reuseErr error
}

func (o *Order) plan(ctx context.Context, old *certstore.Record, contents *certdir.Contents, perm certdir.Permissions) (*plan, error) {
	if len(contents.Foreign) > 0 && !o.replace {
		return nil, fault.Usage("%s has files that tenantctl did not write: %s: choose another directory, "+
			"or request the certificate with --replace, which keeps a copy", o.directory, strings.Join(contents.Foreign, ", "))
	}
	p := &plan{Order: o, old: old, contents: contents, permissions: perm}
	// If the certificate is gone, the key may well be the one that was reported.
	keyLeaked := old.Revoked == certissuer.KeyCompromise && (contents.Pair == nil || contents.Pair.Serial() == old.Current.Serial)
	p.keepKey = contents.Key.Is(o.request.KeyType) && !o.newKey && !keyLeaked
	if p.keepKey {
		p.signed, p.reuseErr = o.issuer.Reusable(ctx, p.application())
	}
	return p, nil
}

// application asks for the order's certificate with the installed key.
func (p *plan) application() certissuer.Application {
	return certissuer.Application{Key: p.contents.Key, Request: p.request, Old: p.old, Installed: p.contents.Pair}
}

// preview returns the result that apply will have, unless the CA refuses. A new certificate has no serial number yet.
func (p *plan) preview() (Result, error) {
	if p.reuseErr != nil {
		return Result{}, p.reuseErr
	}
	record, action := p.outcome()
	return resultOf(record, action, p.notes()...), nil
}

// outcome returns the directory's next record, and how the directory changes.
func (p *plan) outcome() (*certstore.Record, Action) {
	record := &certstore.Record{Format: p.old.Format, Directory: p.directory, Authority: p.authority, Request: p.request}
	filesRight := false
	if p.signed != nil {
		record.Current = p.signed.Info
		filesRight = p.contents.Matches(p.signed.Pair, p.permissions)
	}
	record.Earlier = p.earlier(record.Current, filesRight)
	if p.request.Exec != "" {
		record.ReloadOwed = p.old.ReloadOwed
		if !filesRight {
			record.ReloadOwed = rand.Text()
		}
	}

	installed := p.contents.Pair
	isPlanned := func(serial string) bool { return p.signed != nil && serial == record.Current.Serial }
	switch {
	case filesRight && reflect.DeepEqual(record, p.old):
		return record, Unchanged
	case filesRight:
		return record, Updated
	case installed == nil && isPlanned(p.old.Current.Serial):
		return record, Mended
	case installed == nil || !p.hasOrderedNames(installed):
		return record, Installed
	case isPlanned(installed.Serial()):
		return record, Mended
	}
	return record, Renewed
}

// earlier returns the certificates that a revocation of the directory must still reach. Those that have expired are dropped,
// but only along with a change of the files, so that a mere repeat does not rewrite the record.
func (p *plan) earlier(current certstore.Certificate, filesRight bool) []certstore.Certificate {
	if !p.old.Authority.SameCA(p.authority) {
		return nil
	}
	var kept []certstore.Certificate
	for _, cert := range append(slices.Clone(p.old.Earlier), p.old.Current) {
		stays := time.Now().Before(cert.Expiration) || filesRight && cert != p.old.Current
		if stays && cert.Serial != current.Serial {
			cert.Chain = ""
			kept = append(kept, cert)
		}
	}
	return kept
}

// hasOrderedNames minds which name is first only for the engine, which revokes by the first name. Other CAs sort them.
func (o *Order) hasOrderedNames(pair *keypair.Pair) bool {
	if o.authority.Outside() {
		return pair.Covers(o.request.Names, o.request.Addresses)
	}
	return pair.Holds(o.request.Names, o.request.Addresses)
}

// notes warns of what the order drops by not repeating it.
func (p *plan) notes() []string {
	var notes []string
	if p.old.Request.Exec != "" && p.request.Exec == "" {
		notes = append(notes, fmt.Sprintf("%q no longer runs after a renewal: give --exec again to keep it", p.old.Request.Exec))
	}
	from, to := p.old.Authority, p.authority
	changesCA := from.Kind != "" && (from.Outside() || to.Outside()) && !from.SameCA(to)
	if changesCA && p.old.Revoked == "" {
		notes = append(notes, fmt.Sprintf("the CA changes from %s, whose certificate %s is not revoked: see --ca", from, p.old.Current.Serial))
	}
	return notes
}
