package certificates

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/acmeclient"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// Spec is what a directory should hold.
type Spec struct {
	Labels  []string  // Labels, full names and addresses. The first is a name.
	Usage   api.Usage // Empty is a server's. A client has one label.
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

	// want is the directory's next record, as yet with no certificate.
	want            certstore.Record
	newKey, replace bool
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
	switch {
	case spec.CA.Kind != "" && !slices.Contains(certstore.Kinds, spec.CA.Kind):
		return nil, fault.Usage("there is no CA of kind %q: use one of %s", spec.CA.Kind, strings.Join(certstore.Kinds, ", "))
	case !slices.Contains([]keypair.Type{"", keypair.EC, keypair.RSA}, spec.KeyType):
		return nil, fault.Usage("--key-type: %q is not known: use ec or rsa", spec.KeyType)
	case spec.TTL != 0 && spec.TTL < time.Second:
		return nil, fault.Usage("a certificate cannot last %s: give a time such as 720h", spec.TTL)
	}
	if err := cmp.Or(checkUsage(spec.Usage), checkClientCA(spec)); err != nil {
		return nil, err
	}
	if _, err := spec.Access.Resolve(); err != nil {
		return nil, err
	}

	// With a key file or a service, an outside CA needs no tenant, and so no login.
	var tenant api.Tenant
	outside := certstore.Authority{Kind: spec.CA.Kind}.Outside()
	fullName := func(text string) (string, error) { return fullNameInZones(s.Settings.Zones, text) }
	if !outside || s.Settings.KeyFile == "" && !s.Settings.Provider.IsService() {
		tenant, err = s.Tenant(ctx)
		if err != nil {
			return nil, err
		}
		fullName = func(text string) (string, error) { return fullNameOf(tenant, text) }
	}
	request := certstore.Request{TTLSeconds: int64(spec.TTL / time.Second), KeyType: spec.KeyType, Access: spec.Access, Exec: spec.Exec}
	request.Client = spec.Usage == api.UsageClient
	if request.Client {
		request.Names, err = clientNames(tenant, spec.Labels)
	} else {
		request.Names, request.Addresses, err = splitNames(spec.Labels, fullName)
	}
	if err != nil {
		return nil, err
	}

	o := &Order{manager: m, want: certstore.Record{Directory: directory, Request: request}, newKey: spec.NewKey, replace: spec.Replace}
	if err := o.chooseCA(ctx, spec.CA, tenant); err != nil {
		return nil, err
	}
	if issuer, ok := o.issuer.(certissuer.Outside); ok {
		return o, issuer.Check(ctx, request)
	}
	return o, nil
}

// chooseCA gives the order its issuer, and notes in the record how a renewal is to reach the same one.
func (o *Order) chooseCA(ctx context.Context, ca CA, tenant api.Tenant) (err error) {
	s, want := o.manager.session, &o.want
	want.Authority = engineAuthority(s.Settings, tenant.Name)
	switch ca.Kind {
	case certstore.KindACME:
		want.Authority = certstore.Authority{Kind: ca.Kind, Address: ca.Directory, Tenant: tenant.Name}
		want.Request.ACME, err = acmeSettings(ctx, s, tenant.Name, ca.Trust)
		if err == nil {
			o.issuer, err = o.manager.acmeIssuer(want, ca.Signup, func(certstore.ACME) (*session.Session, error) { return s, nil })
		}
		return err
	case certstore.KindPKI:
		want.Authority.Kind = ca.Kind
		want.Authority.Mount = strings.Trim(ca.Mount, "/")
		want.Authority.Role = ca.Role
	default:
		if want.Request.Client { // A client is in no zone.
			break
		}
		want.Request.Zone, err = zoneOf(tenant, want.Request.Names)
		if err != nil {
			return err
		}
	}
	o.issuer, err = o.manager.mountIssuer(s, want.Authority)
	return err
}

// Fill is the half of Request that writes.
func (o *Order) Fill(ctx context.Context) (Result, error) {
	old, unlock, err := o.manager.store.Lock(ctx, o.want.Directory)
	if err != nil {
		return Result{}, err
	}
	result, err := o.planAndApply(ctx, cmp.Or(old, &certstore.Record{}))
	unlock() // The reload takes the lock itself.
	if err != nil {
		return Result{}, err
	}
	results := []Result{result}
	err = o.manager.reload(ctx, results)
	return results[0], err
}

// planAndApply needs the record's lock.
func (o *Order) planAndApply(ctx context.Context, old *certstore.Record) (_ Result, err error) {
	var dir *certdir.Dir
	read := func() (*certdir.Contents, error) { return certdir.Read(o.want.Directory) }
	dryRun := o.manager.session.DryRun
	if !dryRun { // This makes the directory, and locks it.
		dir, err = certdir.Open(ctx, o.want.Directory)
		if err != nil {
			return Result{}, err
		}
		defer dir.Close()
		read = dir.Read
	}
	p, err := o.plan(ctx, old, read)
	switch {
	case err != nil:
		return Result{}, err
	case dryRun:
		_, result := p.outcome()
		return result, nil
	}
	return p.apply(ctx, dir)
}
