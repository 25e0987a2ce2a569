// Package syncer keeps the names and certificates of a set of machines in step with a source that lists them. It marks
// each name that it makes, and changes or deletes nothing else. Each kind of source has a package below this one.
//
// A round starts in syncer.go. It goes through hosts.go (which names), plan.go (what each should become), entry.go (its
// records) and reconcile.go (the order of the updates), and ends in certificates.go. watch.go repeats it.
package syncer

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/statefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// Options say how a source's hosts are published.
type Options struct {
	// Owner is the ID in the markers. The default is one for this machine and this source.
	Owner string
	TTL   uint32
	// NoPTR adds no PTRs. Those that were added earlier still go with their addresses.
	NoPTR bool
	// Subdomain, if set, is the name that the hosts' names are relative to.
	Subdomain string
	// AllowEmpty believes a source that lists no hosts.
	AllowEmpty bool
	// CertDir, if set, gets a directory with a certificate for each host. Exec is the shell command to run when one changes.
	CertDir, Exec string
}

// Syncer runs the rounds of one owner. It is for one goroutine. Other processes with the same owner take turns with it.
type Syncer struct {
	session      *session.Session
	source       Source
	options      Options           // Its Owner is always set.
	certificates *hostCertificates // It is nil without Options.CertDir.

	// These come from the last key that could be fetched.
	publisher   *records.Publisher
	noTransfer  bool
	recordLease time.Duration // It is 0 if the key's records never expire, or if that is not known.

	watching bool
}

// New checks the options. It contacts neither the source nor a server.
func New(s *session.Session, source Source, options Options) (*Syncer, error) {
	info := source.Info()
	owner, err := Owner(s.Settings, info, options.Owner)
	if err != nil {
		return nil, err
	}
	options.Owner = owner
	options.AllowEmpty = options.AllowEmpty || info.MayBeEmpty
	syncer := &Syncer{session: s, source: source, options: options}
	switch {
	case options.CertDir != "":
		dir, err := certdir.Resolve(options.CertDir)
		if err != nil {
			return nil, err
		}
		syncer.certificates = &hostCertificates{owner: owner, dir: dir, exec: options.Exec, checked: map[string]time.Time{}}
	case options.Exec != "":
		return nil, fault.Usage("--exec runs when a certificate changes: give --certs too")
	}
	return syncer, nil
}

// Round reads the source once, and makes DNS and the certificates agree with it.
func (s *Syncer) Round(ctx context.Context) Result { return s.RoundFor(ctx, nil) }

// RoundFor is Round for the named hosts alone, or for all if names is nil.
func (s *Syncer) RoundFor(ctx context.Context, names []string) Result {
	result := NewResult(s.options.Owner)
	result.Stopped = s.round(ctx, names, &result)
	return result
}

func (s *Syncer) round(ctx context.Context, only []string, result *Result) error {
	ledgerPath := filepath.Join(s.session.Settings.StateOf("sync"), s.options.Owner+".json")
	if !s.session.DryRun {
		limited, cancel := context.WithTimeout(ctx, max(s.session.Settings.Timeout, 10*time.Second))
		defer cancel()
		unlock, err := statefile.Lock(limited, ledgerPath)
		if err != nil {
			return err
		}
		defer unlock()
	}

	// A source that cannot be read still gets its round, which renews the leases of its records.
	hosts, readErr := s.source.Read(ctx)
	if err := s.connect(ctx); err != nil {
		return errors.Join(readErr, err)
	}
	// But where nothing expires, a single round reports a wrong file at once, and not after a look at all the names that it had.
	if len(hosts) == 0 && fault.Is(readErr, fault.KindUsage) && !s.watching && !s.mustRenew(ctx) {
		return readErr
	}
	r := &reconciler{
		policy:     policy{Options: s.options, autoPTR: s.publisher.AutoPTR},
		publisher:  s.publisher,
		dryRun:     s.session.DryRun,
		noTransfer: s.noTransfer,
		ledgerPath: ledgerPath,
		only:       only,
		result:     result,
		listed:     map[string]Host{},
		owned:      map[string]bool{},
	}
	err := r.run(ctx, hosts, readErr)
	result.Remarks = s.publisher.TakeNotes()
	if err == nil && s.certificates != nil {
		err = s.certificates.follow(ctx, s.session, r)
	}
	if err == nil {
		err = s.session.Await(ctx, result.Changes)
	}
	return errors.Join(readErr, err)
}

// mustRenew reports whether a certificate or a record may expire unless a round renews it.
func (s *Syncer) mustRenew(ctx context.Context) bool {
	switch {
	case s.session.DryRun:
		return false
	case s.certificates != nil:
		return true
	case s.publisher.Service != nil:
		return false
	case !s.publisher.Discover:
		return s.recordLease > 0
	case len(s.publisher.Zones) == 0:
		return true
	}
	leases, err := s.publisher.Client.Leases(ctx, s.publisher.Zones[0]) // A key file does not say.
	return leases || err != nil
}

// connect fetches the key anew. While OpenBao is away the last key is used, since DNS goes on without OpenBao.
func (s *Syncer) connect(ctx context.Context) error {
	access, err := s.session.Access(ctx)
	// A service's last publisher is of no use, since it has the listings of the last round.
	if fault.Is(err, fault.KindUnavailable) && s.publisher != nil && s.publisher.Service == nil {
		return nil
	}
	if err != nil {
		return err
	}
	if err := s.session.Wait.CheckFor(access); err != nil {
		return err
	}
	s.publisher = s.session.PublisherFor(access)
	if s.watching {
		s.publisher.Progress = nil // Any round may renew many leases, which is no news.
	}
	if key := access.Issued; key != nil {
		s.noTransfer = !key.Transfer
		s.recordLease = key.ExpireRecordsAfter.Duration()
	}
	return nil
}

// ServerIsAway reports whether a server that a round needs fails to answer in time. It does not take the owner's lock.
func (s *Syncer) ServerIsAway(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := s.connect(ctx)
	if err == nil {
		err = s.askAnything(ctx)
	}
	if err == nil && s.certificates != nil {
		_, err = s.session.Tenant(ctx)
	}
	return fault.Is(err, fault.KindUnavailable) || (err != nil && ctx.Err() != nil)
}

// askAnything puts a cheap question to whatever keeps the zones. With no zone it is about the root, and any answer will do.
func (s *Syncer) askAnything(ctx context.Context) (err error) {
	zone, _ := s.publisher.Name("@")
	if s.publisher.Service != nil {
		_, err = s.publisher.Service.FindZone(ctx, dns.Fqdn(zone))
	} else {
		_, err = s.publisher.Client.Query(ctx, zone, dns.TypeSOA)
	}
	return err
}
