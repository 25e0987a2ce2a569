package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/acmeclient"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certify"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/dns01"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// recordedCAs reaches the CAs that records name. A record chooses the mount and the tenant, but never where the login goes.
type recordedCAs struct {
	app   *app
	store *certstore.Store

	cas  map[certstore.Authority]certify.Issuer
	runs map[string]*app // By their settings.
}

func (a *app) recordedCAs(store *certstore.Store) *recordedCAs {
	return &recordedCAs{app: a, store: store, cas: map[certstore.Authority]certify.Issuer{}, runs: map[string]*app{}}
}

func (r *recordedCAs) reach(record *certstore.Record) (certify.Issuer, error) {
	authority, way := record.Authority, record.Request.ACME
	if authority.Kind == certstore.KindACME {
		return r.app.acmeCA(r.store, authority, way, acmeclient.Signup{}, func() (*app, error) { return r.runFor(way) })
	}
	if ca := r.cas[authority]; ca != nil {
		return ca, nil
	}
	run, err := r.runAt(r.app.settings, authority)
	if err != nil {
		return nil, err
	}
	if authority.Kind == certstore.KindPKI {
		r.cas[authority] = certify.NewPKI(run.client, authority, run.settings.Timeout)
	} else {
		r.cas[authority] = certify.NewCA(run.client, run.settings, authority.Tenant)
	}
	return r.cas[authority], nil
}

// runFor has the DNS settings of the run that made a request.
func (r *recordedCAs) runFor(way certstore.ACME) (*app, error) {
	s := r.app.settings
	s.KeyFile, s.Server, s.Zones, s.Key, s.Role = way.KeyFile, way.Server, way.Zones, way.Key, way.Role
	if way.KeyFile != "" {
		return r.run(s), nil
	}
	if s.Origin() != way.Engine.Address {
		return nil, fault.Attention("its challenges need a key from %s: set BAO_ADDR to that, or request it again from here", way.Engine.Address)
	}
	return r.runAt(s, way.Engine)
}

// runAt has a client for a mount in OpenBao.
func (r *recordedCAs) runAt(s settings.Settings, authority certstore.Authority) (*app, error) {
	s.Namespace, s.Mount, s.Tenant = authority.Namespace, authority.Mount, authority.Tenant
	run := r.run(s)
	if _, err := run.host(); err != nil {
		return nil, err
	}
	return run, certify.Reaches(certify.AuthorityOf(s, s.Tenant), authority)
}

// run lets records with the same settings share a login and a leased key.
func (r *recordedCAs) run(s settings.Settings) *app {
	key := fmt.Sprintf("%#v", s)
	if r.runs[key] == nil {
		r.runs[key] = &app{settings: s, stderr: r.app.stderr}
	}
	return r.runs[key]
}

func (r *recordedCAs) close() {
	for _, run := range r.runs {
		run.close()
	}
}

// acmeCA calls nothing. It asks for the run that can write DNS only once there is a challenge to answer.
func (a *app) acmeCA(store *certstore.Store, authority certstore.Authority, way certstore.ACME, signup acmeclient.Signup, writer func() (*app, error)) (*certify.Outside, error) {
	notice := func(text string) { a.progress("%s", text) }
	client, err := acmeclient.New(authority.Address, way.Trust, a.settings.Timeout, store.Pauses(authority, a.dryRun), notice)
	if err != nil {
		return nil, err
	}
	show := func(ctx context.Context, answers []dns01.Answer, validate func() error) error {
		run, err := writer()
		if err != nil {
			return err
		}
		solver, err := run.solver(ctx, waitOptions{patience: time.Duration(way.WaitSeconds) * time.Second, addresses: way.Addresses})
		if err != nil {
			return err
		}
		return solver.Show(ctx, answers, validate)
	}
	return certify.NewACME(certify.ACME{Authority: authority, Client: client, Store: store, Signup: signup, Show: show}), nil
}

func (a *app) solver(ctx context.Context, options waitOptions) (dns01.Solver, error) {
	access, err := a.dnsAccess(ctx)
	if err != nil {
		return dns01.Solver{}, err
	}
	checker, err := a.checker(access, options)
	if err == nil && len(checker.Addresses) == 0 {
		a.progress("only %s is known to have the challenge: name the zone's other servers with --addresses", access.Server)
	}
	return dns01.Solver{
		Checker: checker, FindZone: a.publisherFor(access).FindZone, Patience: options.patience,
		Notice: func(text string) { a.progress("%s", text) },
	}, err
}
