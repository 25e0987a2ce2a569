package certificates

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/acmeclient"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// Spec is what a directory should hold.
type Spec struct {
	Labels  []string // Labels, full names and addresses. The first is a name.
	Dir     string
	Exec    string       // The shell command to run after the files change.
	KeyType keypair.Type // Empty keeps the key that is there.
	Access  certdir.Access
	TTL     time.Duration
	NewKey  bool
	Replace bool // Whether to take over files that are in the way.
	CA      CA
}

// CA chooses who signs. The zero value is the tenant's engine.
type CA struct {
	Kind string // One of certstore's kinds.

	// These are for an ACME CA.
	Directory string // The URL of its directory.
	Trust     string // A file with the roots of its own TLS certificate, or empty for the system's.
	Signup    acmeclient.Signup

	// These are for a built-in PKI mount.
	Mount, Role string
}

// Order is a Spec that has passed every check that needs no write.
type Order struct {
	manager *manager
	issuer  certissuer.Issuer

	directory string
	authority certstore.Authority
	request   certstore.Request
	newKey    bool
	replace   bool
}

// Request brings a directory in line with a spec. If only the reload command fails, there is a result too.
func Request(ctx context.Context, s *session.Session, spec Spec) (Result, error) {
	order, err := Check(ctx, s, spec)
	if err != nil {
		return Result{}, err
	}
	return order.Fill(ctx)
}

// Check is the half of Request that writes nothing.
func Check(ctx context.Context, s *session.Session, spec Spec) (*Order, error) {
	directory, err := certdir.Resolve(spec.Dir)
	if err != nil {
		return nil, err
	}
	m, err := open(s)
	if err != nil {
		return nil, err
	}
	if !slices.Contains([]keypair.Type{"", keypair.EC, keypair.RSA}, spec.KeyType) {
		return nil, fault.Usage("--key-type: %q is not known: use ec or rsa", spec.KeyType)
	}
	if spec.TTL != 0 && spec.TTL < time.Second {
		return nil, fault.Usage("a certificate cannot last %s: give a time such as 720h", spec.TTL)
	}
	if _, err := spec.Access.Resolve(); err != nil {
		return nil, err
	}
	o := &Order{manager: m, directory: directory, newKey: spec.NewKey, replace: spec.Replace}
	o.request = certstore.Request{TTLSeconds: int64(spec.TTL / time.Second), KeyType: spec.KeyType, Access: spec.Access, Exec: spec.Exec}
	switch spec.CA.Kind {
	case "", certstore.KindEngine:
		return o, o.useEngine(ctx, spec)
	case certstore.KindACME, certstore.KindPKI:
		return o, o.useOutsideCA(ctx, spec)
	}
	return nil, fault.Usage("there is no CA of kind %q: use one of %s", spec.CA.Kind, strings.Join(certstore.Kinds, ", "))
}

// useEngine gives the order the tenant's engine as its CA, and its full names.
func (o *Order) useEngine(ctx context.Context, spec Spec) error {
	issuer, tenant, err := ownEngine(ctx, o.manager.session)
	if err != nil {
		return err
	}
	o.issuer = issuer
	o.authority = issuer.Authority
	o.request.Zone, o.request.Names, o.request.Addresses, err = splitNames(tenant, spec.Labels)
	return err
}

// useOutsideCA is useEngine for another CA. With a key file it does not ask OpenBao, and knows no tenant.
func (o *Order) useOutsideCA(ctx context.Context, spec Spec) error {
	s := o.manager.session
	tenantName := ""
	fullName := func(text string) (string, error) { return fullNameInZones(s.Settings.Zones, text) }
	if s.Settings.KeyFile == "" {
		_, tenant, err := ownEngine(ctx, s)
		if err != nil {
			return err
		}
		tenantName = tenant.Name
		fullName = func(text string) (string, error) { return fullNameOf(tenant, text) }
	}
	issuer, err := o.outsideIssuer(ctx, spec.CA, tenantName)
	if err != nil {
		return err
	}
	o.issuer = issuer
	o.request.Names, o.request.Addresses, err = sortWords(spec.Labels, fullName)
	if err != nil {
		return err
	}
	return issuer.Check(ctx, o.request)
}

// outsideIssuer also notes in the order how a renewal is to reach the same CA.
func (o *Order) outsideIssuer(ctx context.Context, ca CA, tenant string) (_ *certissuer.Outside, err error) {
	s := o.manager.session
	if ca.Kind == certstore.KindPKI {
		client, err := s.Client()
		if err != nil {
			return nil, err
		}
		o.authority = certissuer.AuthorityOf(s.Settings, tenant)
		o.authority.Kind = certstore.KindPKI
		o.authority.Mount = strings.Trim(ca.Mount, "/")
		o.authority.Role = ca.Role
		return certissuer.NewPKI(engine.Over(client, s.Settings), o.authority, s.Settings.Timeout), nil
	}
	o.authority = certstore.Authority{Kind: certstore.KindACME, Address: ca.Directory, Tenant: tenant}
	o.request.ACME, err = acmeSettings(ctx, s, tenant, ca.Trust)
	if err != nil {
		return nil, err
	}
	return o.manager.acmeIssuer(o.authority, o.request.ACME, ca.Signup, func() (*session.Session, error) { return s, nil })
}

// Fill is the half of Request that writes.
func (o *Order) Fill(ctx context.Context) (Result, error) {
	result, err := o.manager.withRecord(ctx, o.directory, func(old *certstore.Record) (Result, error) {
		return o.planAndApply(ctx, cmp.Or(old, &certstore.Record{}))
	})
	if err != nil {
		return Result{}, err
	}
	results := []Result{result}
	err = o.manager.reload(ctx, results)
	return results[0], err
}

// withRecord calls work with a directory's record, or with nil, and keeps other runs from changing it meanwhile.
func (m *manager) withRecord(ctx context.Context, directory string, work func(*certstore.Record) (Result, error)) (Result, error) {
	unlock, err := m.store.Lock(ctx, directory)
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	record, err := m.store.Get(directory)
	if err != nil {
		return Result{}, err
	}
	return work(record)
}

// planAndApply needs the record's lock.
func (o *Order) planAndApply(ctx context.Context, old *certstore.Record) (Result, error) {
	permissions, err := o.request.Access.Resolve()
	if err != nil {
		return Result{}, err
	}
	// A dry run must not make the directory, so it reads it without the lock that lies in it.
	var dir *certdir.Dir
	var contents *certdir.Contents
	if o.manager.session.DryRun {
		contents, err = certdir.Look(o.directory)
	} else {
		dir, err = certdir.Open(ctx, o.directory)
		if err != nil {
			return Result{}, err
		}
		defer dir.Close()
		contents, err = dir.Look()
	}
	if err != nil {
		return Result{}, err
	}
	p, err := o.plan(ctx, old, contents, permissions)
	if err != nil {
		return Result{}, err
	}
	if o.manager.session.DryRun {
		return p.preview()
	}
	return p.apply(ctx, dir)
}
