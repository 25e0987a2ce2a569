package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/reconcile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/statefile"
)

// syncer runs the rounds of one reconciler.
type syncer struct {
	*app
	source       syncSource
	reconciler   reconcile.Reconciler
	certificates *reconcile.Certificates // nil without --certs
	// lease is how long the key's records last, or 0 if for ever or not known.
	lease    time.Duration
	watching bool
}

func (a *app) newSyncer(kind string, o syncOptions, source syncSource) (*syncer, error) {
	owner, err := a.syncOwner(o.owner, kind, source.Place)
	if err != nil {
		return nil, err
	}
	s := &syncer{app: a, source: source, reconciler: reconcile.Reconciler{
		Policy: reconcile.Policy{Owner: owner, TTL: uint32(o.ttl), NoPTR: o.noPTR},
		Ledger: filepath.Join(a.settings.StateDir, "sync", owner+".json"),
		Under:  source.Under, MayBeEmpty: source.MayBeEmpty || o.allowEmpty, DryRun: a.dryRun,
	}}
	if o.certs == "" && o.exec != "" {
		return nil, fault.Usage("--exec runs when a certificate changes: give --certs too")
	} else if o.certs != "" {
		s.certificates = &reconcile.Certificates{Issuer: hostIssuer{a, o.exec}, Owner: owner, DryRun: a.dryRun}
		s.certificates.Progress = func(changed int) { a.progress("%d certificates done", changed) }
		s.certificates.Dir, err = certdir.Resolve(o.certs)
	}
	return s, err
}

type syncResult struct {
	outcome
	Owner        string                        `json:"owner"`
	Changes      []records.Change              `json:"changes"`
	Certificates []reconcile.CertificateChange `json:"certificates"`
	Conflicts    []reconcile.Note              `json:"conflicts"`
	Skipped      []reconcile.Note              `json:"skipped"`
	Error        string                        `json:"error,omitempty"`
	Code         fault.Kind                    `json:"code,omitempty"`

	// stopped is what cut the round short, and failures are the names that it left behind otherwise.
	stopped  error
	failures []reconcile.Failure
}

func (r syncResult) Text() string {
	var text strings.Builder
	for _, c := range r.Changes {
		fmt.Fprintln(&text, c)
	}
	for _, c := range r.Certificates {
		fmt.Fprintln(&text, c.Action, "the certificate of", c.Name, "in", c.Directory)
	}
	if r.Error != "" && !r.Changed {
		return ""
	}
	return text.String() + r.summary()
}

func (r syncResult) notes() (lines []string) {
	for _, n := range r.Skipped {
		lines = append(lines, fmt.Sprintf("skipped %s: %s", n.Name, n.Reason))
	}
	for _, n := range r.Conflicts {
		lines = append(lines, fmt.Sprintf("conflict at %s: %s", n.Name, n.Reason))
	}
	return lines
}

func (r syncResult) err() error {
	err := r.stopped
	for _, f := range r.failures {
		err = errors.Join(err, fmt.Errorf("%s: %w", f.Name, f.Err))
	}
	if err == nil && len(r.Conflicts) > 0 {
		return fault.Attention("names that someone else has were left alone: %d", len(r.Conflicts))
	}
	return err
}

func (s *syncer) round(ctx context.Context) syncResult {
	r := syncResult{
		Owner: s.reconciler.Owner, Changes: []records.Change{}, Certificates: []reconcile.CertificateChange{},
		Conflicts: []reconcile.Note{}, Skipped: []reconcile.Note{},
	}
	r.stopped = s.work(ctx, &r)
	r.outcome = s.outcome(len(r.Changes)+len(r.Certificates) > 0)
	if err := r.err(); err != nil {
		r.Error, r.Code = err.Error(), fault.KindOf(err)
	}
	return r
}

// finish reports the only round of a run.
func (s *syncer) finish(r syncResult) error {
	for _, line := range r.notes() {
		s.progress("%s", line)
	}
	return cmp.Or(s.report(r), r.err())
}

func (s *syncer) work(ctx context.Context, r *syncResult) error {
	if !s.dryRun {
		patience, cancel := context.WithTimeout(ctx, max(s.settings.Timeout, 10*time.Second))
		defer cancel()
		unlock, err := statefile.Lock(patience, s.reconciler.Ledger)
		if err != nil {
			return err
		}
		defer unlock()
	}
	// A source that cannot be read still has a round, which renews the leases of its records.
	hosts, unread := s.source.Read(ctx)
	if err := s.connect(ctx); err != nil {
		return errors.Join(unread, err)
	}
	done, err := s.reconciler.Run(ctx, hosts, unread)
	r.Changes, r.failures = append(r.Changes, done.Changes...), done.Refusals
	r.Conflicts, r.Skipped = append(r.Conflicts, done.Conflicts...), append(r.Skipped, done.Skipped...)
	if err == nil && s.certificates != nil {
		err = s.certify(ctx, done, r)
	}
	if err == nil {
		err = s.wait(ctx, done.Changes)
	}
	return errors.Join(unread, err)
}

// connect takes the key anew. While OpenBao is away the last one serves, since DNS goes on without it.
func (s *syncer) connect(ctx context.Context) error {
	access, err := s.dnsAccess(ctx)
	if fault.Is(err, fault.KindUnavailable) && s.reconciler.Publisher != nil {
		return nil
	} else if err != nil {
		return err
	}
	publisher, err := s.publisher(ctx)
	if err != nil {
		return err
	}
	if s.watching {
		publisher.Progress = nil // every round may renew leases
	}
	s.reconciler.Publisher = publisher
	s.reconciler.AutoPTR = access.AutoPTR
	if key := access.Issued; key != nil {
		s.reconciler.NoTransfer, s.lease = !key.Transfer, time.Duration(key.ExpireRecordsAfter)*time.Second
	}
	return nil
}

func (s *syncer) certify(ctx context.Context, done reconcile.Result, r *syncResult) error {
	parent := ""
	if p := s.reconciler.Publisher; len(p.Zones) > 0 {
		parent = p.Zones[0]
	}
	changes, failures, err := s.certificates.Follow(ctx, done, parent)
	r.Certificates, r.failures = append(r.Certificates, changes...), append(r.failures, failures...)
	return err
}

// hostIssuer gets a reconciler its certificates.
type hostIssuer struct {
	*app
	exec string
}

func (i hostIssuer) Occupied(dir string) (bool, error) { return certificates.Occupied(i.session, dir) }

func (i hostIssuer) Ensure(ctx context.Context, name, dir string, newKey bool) (string, error) {
	done, err := certificates.Request(ctx, i.session, certificates.Spec{Labels: []string{name}, Dir: dir, Exec: i.exec, NewKey: newKey})
	if !done.Changed() {
		return "", err
	}
	return string(done.Action), err
}

func (i hostIssuer) Revoke(ctx context.Context, name, dir string) (string, error) {
	done, err := certificates.RevokeHost(ctx, i.session, name, dir)
	if !done.Changed() {
		return "", err
	}
	return "revoked", err
}
