// Package certify keeps directories supplied with certificates: it requests, renews and revokes them.
package certify

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// Keeper looks after the directories in one store.
type Keeper struct {
	Store  *certstore.Store
	DryRun bool
}

// Spec is what a directory should hold.
type Spec struct {
	Labels    []string // Labels, full names and addresses. The first is a name.
	Dir, Exec string
	KeyType   keypair.Type // Empty keeps the key that is there.
	Access    certdir.Access
	TTL       time.Duration
	NewKey    bool
	Replace   bool // Take over files that are in the way.
}

// Action is what happened to a directory.
type Action string

const (
	Unchanged Action = "unchanged"
	Installed Action = "installed" // A certificate for other names than before.
	Renewed   Action = "renewed"   // A new one for the same names.
	Mended    Action = "mended"    // The files were missing or wrong.
	Updated   Action = "updated"   // Only the record changed.
	Revoked   Action = "revoked"
	Skipped   Action = "skipped"
	Failed    Action = "failed"
)

// Result is what happened to a directory, and what it holds now.
type Result struct {
	Action     Action    `json:"action"`
	CA         string    `json:"ca"` // Its kind.
	Directory  string    `json:"directory"`
	Names      []string  `json:"names"`
	Addresses  []string  `json:"ip_sans"`
	Serial     string    `json:"serial_number,omitempty"`
	Expiration time.Time `json:"expiration,omitzero"`
	RenewAt    time.Time `json:"renew_at,omitzero"`
	Reloaded   bool      `json:"reloaded"`
	Notes      []string  `json:"notes,omitempty"`
	Error      string    `json:"error,omitempty"`

	owes string // The command that has yet to run.
}

func resultOf(r *certstore.Record, action Action) Result {
	result := Result{
		Action: action, CA: r.Authority.Kind, Directory: r.Directory, Names: r.Request.Names, Addresses: append([]string{}, r.Request.Addresses...),
		Serial: r.Current.Serial, Expiration: r.Current.Expiration, RenewAt: r.Current.RenewAt,
	}
	if r.ReloadOwed != "" && r.Revoked == "" {
		result.owes = r.Request.Exec
	}
	return result
}

// Wrote reports whether anything changed, or would in a dry run.
func (r Result) Wrote() bool {
	return r.Reloaded || slices.Contains([]Action{Installed, Renewed, Mended, Updated}, r.Action)
}

// Order is a Spec that has passed every check that needs no write.
type Order struct {
	ca              Issuer
	record          certstore.Record // Its directory, authority and request.
	newKey, replace bool
}

// newOrder checks all of a spec but its names.
func newOrder(ca Issuer, authority certstore.Authority, spec Spec) (o Order, err error) {
	o = Order{ca: ca, newKey: spec.NewKey, replace: spec.Replace}
	switch {
	case !slices.Contains([]keypair.Type{"", keypair.EC, keypair.RSA}, spec.KeyType):
		return o, fault.Usage("--key-type: %q is not known: use ec or rsa", spec.KeyType)
	case spec.TTL != 0 && spec.TTL < time.Second:
		return o, fault.Usage("a certificate cannot last %s: give a time such as 720h", spec.TTL)
	}
	if _, err := spec.Access.Resolve(); err != nil {
		return o, err
	}
	request := certstore.Request{TTLSeconds: int64(spec.TTL / time.Second), KeyType: spec.KeyType, Access: spec.Access, Exec: spec.Exec}
	o.record = certstore.Record{Authority: authority, Request: request}
	o.record.Directory, err = certdir.Resolve(spec.Dir)
	return o, err
}

// Check resolves a spec. It writes nothing.
func (ca *CA) Check(ctx context.Context, spec Spec) (Order, error) {
	o, err := newOrder(ca, ca.Authority, spec)
	if err != nil {
		return o, err
	}
	tenant, err := ca.client.Tenant(ctx)
	if request := &o.record.Request; err == nil {
		request.Zone, request.Names, request.Addresses, err = splitNames(tenant, spec.Labels)
	}
	return o, err
}

// Ensure brings a directory in line with an order. Call Reload next.
func (k Keeper) Ensure(ctx context.Context, o Order) (Result, error) {
	return k.withRecord(ctx, o.record.Directory, func(old *certstore.Record) (Result, error) { return k.fill(ctx, o, old) })
}

func (k Keeper) withRecord(ctx context.Context, directory string, work func(*certstore.Record) (Result, error)) (Result, error) {
	if !k.DryRun {
		unlock, err := k.Store.Lock(ctx, directory)
		if err != nil {
			return Result{}, err
		}
		defer unlock()
	}
	old, err := k.Store.Get(directory)
	if err != nil {
		return Result{}, err
	}
	return work(old)
}

// fill writes the key, the record, and then the files. A repeat after a stop anywhere asks with the same key, so it gets
// the same certificate, and finds the reload still owed.
func (k Keeper) fill(ctx context.Context, o Order, old *certstore.Record) (Result, error) {
	if old == nil {
		old = &certstore.Record{}
	}
	permissions, err := o.record.Request.Access.Resolve()
	if err != nil {
		return Result{}, err
	}
	if k.DryRun {
		return o.predict(ctx, old, permissions)
	}
	dir, err := certdir.Open(ctx, o.record.Directory)
	if err != nil {
		return Result{}, err
	}
	defer dir.Close()
	now, err := o.admit(dir.Look())
	if err != nil {
		return Result{}, err
	}
	pair, cert, err := o.obtain(ctx, dir, now, old)
	if err != nil {
		return Result{}, err
	}
	record, action := o.next(old, cert, now, now.Shows(pair, permissions))
	if action != Unchanged {
		if err := k.Store.Put(record); err != nil {
			return Result{}, err
		}
	}
	result := resultOf(record, action)
	result.Notes = o.losses(old)
	if action == Unchanged || action == Updated {
		return result, nil
	}
	kept, err := dir.Install(pair, permissions)
	if err != nil {
		return Result{}, err
	}
	if kept != "" {
		result.Notes = append(result.Notes, "the files that were there are kept in "+kept)
	}
	return result, nil
}

// losses tells what a request drops by not repeating it.
func (o Order) losses(old *certstore.Record) (notes []string) {
	if old.Request.Exec != "" && o.record.Request.Exec == "" {
		notes = append(notes, fmt.Sprintf("%q no longer runs after a renewal: give --exec again to keep it", old.Request.Exec))
	}
	if from, to := old.Authority, o.record.Authority; from.Kind != "" && (from.Outside() || to.Outside()) && !from.SameCA(to) && old.Revoked == "" {
		notes = append(notes, fmt.Sprintf("the CA changes from %s, whose certificate %s is not revoked: see --ca", from, old.Current.Serial))
	}
	return notes
}

// holds minds the order of names only for the engine, which revokes by the first. Other CAs sort them.
func (o Order) holds(pair *keypair.Pair) bool {
	if o.record.Authority.Outside() {
		return pair.Covers(o.record.Request.Names, o.record.Request.Addresses)
	}
	return pair.Holds(o.record.Request.Names, o.record.Request.Addresses)
}

func (o Order) admit(now *certdir.Contents, err error) (*certdir.Contents, error) {
	if err == nil && len(now.Foreign) > 0 && !o.replace {
		err = fault.Usage("%s has files that tenantctl did not write: %s: choose another directory, or request the certificate with --replace, which keeps a copy",
			o.record.Directory, strings.Join(now.Foreign, ", "))
	}
	return now, err
}

// keeps reports whether the installed key stays. As long as it does, any certificate that a reader opens matches it.
func (o Order) keeps(now *certdir.Contents, old *certstore.Record) bool {
	stolen := old.Revoked == keyCompromise && (now.Pair == nil || keypair.Serial(now.Pair.Leaf.SerialNumber) == old.Current.Serial)
	return now.Key.Is(o.record.Request.KeyType) && !o.newKey && !stolen
}

func (o Order) obtain(ctx context.Context, dir *certdir.Dir, now *certdir.Contents, old *certstore.Record) (*keypair.Pair, certstore.Certificate, error) {
	request := o.record.Request
	if o.keeps(now, old) {
		if pair, cert, err := o.ca.sign(ctx, now.Key, request, old); !errors.Is(err, errKeyBarred) {
			return pair, cert, err
		}
	}
	if request.KeyType == "" && now.Key != nil {
		request.KeyType = now.Key.Type
	}
	pair, cert, err := o.signNewKey(ctx, dir, now.Key, request, old)
	// Nobody has chosen the type of key, by a flag or by a key in the directory, so the CA may.
	if request.KeyType == "" && errors.Is(err, errWantsRSA) {
		request.KeyType = keypair.RSA
		return o.signNewKey(ctx, dir, now.Key, request, old)
	}
	return pair, cert, err
}

// signNewKey gets a certificate for a key other than the installed one, which may be nil.
func (o Order) signNewKey(
	ctx context.Context, dir *certdir.Dir, installed *keypair.Key, request certstore.Request, old *certstore.Record,
) (*keypair.Pair, certstore.Certificate, error) {
	for again := false; ; again = true {
		key, err := dir.NextKey(request.KeyType, installed)
		if err != nil {
			return nil, certstore.Certificate{}, err
		}
		pair, cert, err := o.ca.sign(ctx, key, request, old)
		if again || !errors.Is(err, errKeyBarred) {
			return pair, cert, err
		}
		if err := dir.DropNextKey(); err != nil {
			return nil, cert, err
		}
	}
}

// next returns the record for a certificate, and what is to be done. shown is whether the files are right already.
func (o Order) next(old *certstore.Record, cert certstore.Certificate, now *certdir.Contents, shown bool) (*certstore.Record, Action) {
	record := o.record
	record.Format, record.Current = old.Format, cert
	if old.Authority.SameCA(record.Authority) {
		for _, earlier := range append(slices.Clone(old.Earlier), old.Current) {
			if earlier.Serial != cert.Serial && (shown && earlier != old.Current || time.Now().Before(earlier.Expiration)) {
				earlier.Chain = ""
				record.Earlier = append(record.Earlier, earlier)
			}
		}
	}
	if record.Request.Exec != "" {
		if record.ReloadOwed = old.ReloadOwed; !shown {
			record.ReloadOwed = rand.Text()
		}
	}
	switch {
	case shown && reflect.DeepEqual(&record, old):
		return &record, Unchanged
	case shown:
		return &record, Updated
	case now.Pair == nil && old.Current.Serial != cert.Serial, now.Pair != nil && !o.holds(now.Pair):
		return &record, Installed
	case now.Pair == nil || keypair.Serial(now.Pair.Leaf.SerialNumber) == cert.Serial:
		return &record, Mended
	}
	return &record, Renewed
}

// predict tells what fill would do, from what can be read. It cannot know whether the CA would refuse.
func (o Order) predict(ctx context.Context, old *certstore.Record, permissions certdir.Permissions) (Result, error) {
	now, err := o.admit(certdir.Look(o.record.Directory))
	if err != nil {
		return Result{}, err
	}
	if o.keeps(now, old) {
		pair, held, err := o.ca.standing(ctx, now.Key, now.Pair, o.record.Request, old)
		if err != nil {
			return Result{}, err
		}
		if pair != nil {
			return resultOf(o.next(old, held, now, now.Shows(pair, permissions))), nil
		}
	}
	result := resultOf(o.next(old, certstore.Certificate{Serial: "not yet known"}, now, false))
	result.Serial, result.Notes = "", o.losses(old)
	return result, nil
}
