package certificates

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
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
	// next is the certificate that the directory is to hold. It is nil while a new one has yet to be signed.
	next *certificate
}

// certificate is one certificate, as it is installed and as a record describes it.
type certificate struct {
	*keypair.Pair
	info certstore.Certificate
}

func (o *Order) plan(ctx context.Context, old *certstore.Record, read func() (*certdir.Contents, error)) (*plan, error) {
	permissions, err := o.want.Request.Access.Resolve()
	if err != nil {
		return nil, err
	}
	contents, err := read()
	if err != nil {
		return nil, err
	}
	if len(contents.Foreign) > 0 && !o.replace {
		return nil, fault.Usage("%s has files that tenantctl did not write: %s: choose another directory, "+
			"or request the certificate with --replace, which keeps a copy", o.want.Directory, strings.Join(contents.Foreign, ", "))
	}
	p := &plan{Order: o, old: old, contents: contents, permissions: permissions}
	if err := p.checkUsageStays(); err != nil {
		return nil, err
	}
	// A server's key is not to become a client's, nor the other way round. After a run that stopped, only the files show the change.
	_, changesUsage := p.otherUsage()
	changesUsage = changesUsage || contents.Pair != nil && contents.Pair.Usage() != o.want.Request.Usage()
	// If the certificate is gone, the key may well be the one that was reported.
	keyLeaked := old.Revoked == certissuer.KeyCompromise && (contents.Pair == nil || contents.Pair.Serial() == old.Current.Serial)
	p.keepKey = contents.Key.Is(o.want.Request.KeyType) && !o.newKey && !keyLeaked && !changesUsage
	if p.keepKey {
		p.next, err = p.reusable(ctx, contents.Key)
	}
	// A real run goes on to ask the engine itself, so it can do without the engine's CRL and chain.
	if err != nil && (o.want.Authority.Outside() || o.manager.session.DryRun) {
		return nil, err
	}
	return p, nil
}

// reusable returns the certificate that a key already has, or nil if the order needs a new one.
func (p *plan) reusable(ctx context.Context, key *keypair.Key) (*certificate, error) {
	cert := p.existing(key)
	if cert == nil || !p.hasOrderedNames(cert.Pair) || p.want.Request.TTLSeconds != p.old.Request.TTLSeconds || cert.info.Due() {
		return nil, nil
	}
	reason, err := p.issuer.RevocationReason(ctx, cert.info)
	if err != nil || reason != "" {
		return nil, err
	}
	if engine, ok := p.issuer.(*certissuer.Engine); ok {
		if sameCA, err := engine.SignsWith(ctx, cert.Pair); err != nil || !sameCA {
			return nil, err
		}
	}
	cert.info.RenewAt, _ = renewalTime(ctx, p.issuer, cert.info) // If the CA cannot be asked, the recorded time holds.
	if cert.info.Due() {
		return nil, nil
	}
	return cert, nil
}

// existing finds a key's certificate, or nil. That of an outside CA is taken from the record, so that lost files need no new order.
func (p *plan) existing(key *keypair.Key) *certificate {
	recorded, installed := p.old.Current, p.contents.Pair
	switch {
	case p.want.Authority.Outside():
		pair, err := keypair.Match(key, recorded.Leaf+recorded.Chain)
		if err != nil || !p.old.Authority.SameCA(p.want.Authority) || p.old.Revoked != "" {
			return nil
		}
		return &certificate{pair, recorded}
	case installed == nil || installed.Key != key:
		return nil
	case installed.Serial() == recorded.Serial:
		return &certificate{installed, recorded}
	}
	return describe(installed, installed.Leaf.NotAfter) // Only a record knows of an earlier time for the renewal.
}

// outcome returns the directory's next record, and the result that applying the plan has unless the CA refuses.
// A certificate that has yet to be signed has no serial number there.
func (p *plan) outcome() (*certstore.Record, Result) {
	record := &certstore.Record{Format: p.old.Format, Directory: p.want.Directory, Authority: p.want.Authority, Request: p.want.Request}
	filesRight := false
	if p.next != nil {
		record.Current = p.next.info
		filesRight = p.contents.Matches(p.next.Pair, p.permissions)
	}
	record.Earlier = p.earlier(record.Current, filesRight)
	if p.want.Request.Exec != "" {
		record.ReloadOwed = p.old.ReloadOwed
		if !filesRight {
			record.ReloadOwed = rand.Text()
		}
	}
	return record, resultOf(record, p.action(record, filesRight), p.notes()...)
}

func (p *plan) action(record *certstore.Record, filesRight bool) Action {
	installed := p.contents.Pair
	isPlanned := func(serial string) bool { return p.next != nil && serial == record.Current.Serial }
	switch {
	case filesRight && reflect.DeepEqual(record, p.old):
		return Unchanged
	case filesRight:
		return Updated
	case installed == nil && isPlanned(p.old.Current.Serial):
		return Mended
	case installed == nil || !p.hasOrderedNames(installed):
		return Installed
	case isPlanned(installed.Serial()):
		return Mended
	}
	return Renewed
}

// earlier returns the certificates that a revocation of the directory must still reach. Those that have expired are dropped,
// but only along with a change of the files, so that a mere repeat does not rewrite the record.
func (p *plan) earlier(current certstore.Certificate, filesRight bool) []certstore.Certificate {
	if !p.old.Authority.SameCA(p.want.Authority) {
		return nil
	}
	var kept []certstore.Certificate
	for _, cert := range append(slices.Clone(p.old.Earlier), p.old.Current) {
		stays := !cert.Expired() || filesRight && cert != p.old.Current
		if stays && cert.Serial != current.Serial {
			cert.Chain = ""
			kept = append(kept, cert)
		}
	}
	return kept
}

// hasOrderedNames minds which name is first only for the engine, which revokes by the first name. Other CAs sort them.
func (o *Order) hasOrderedNames(pair *keypair.Pair) bool {
	request := o.want.Request
	return pair.Covers(request.Names, request.Addresses) && (o.want.Authority.Outside() || pair.Names()[0] == request.Names[0])
}

// notes warns of what the order drops by not repeating it.
func (p *plan) notes() []string {
	var notes []string
	if p.old.Request.Exec != "" && p.want.Request.Exec == "" {
		notes = append(notes, fmt.Sprintf("%q no longer runs after a renewal: give --exec again to keep it", p.old.Request.Exec))
	}
	from, to := p.old.Authority, p.want.Authority
	changesCA := from.Kind != "" && (from.Outside() || to.Outside()) && !from.SameCA(to)
	if changesCA && p.old.Revoked == "" {
		notes = append(notes,
			fmt.Sprintf("the CA changes from %s, whose certificate %s is not revoked: see --ca", from, p.old.Current.Serial))
	}
	return notes
}
