// Package mirror follows one of the site's zones by transfer, and keeps a copy of it at a back end. The tenant decides what the
// source holds, and the back end's credential could write any name, so nothing in a transfer is trusted.
//
// A round starts here. source.go reads the zone, and selection.go decides what is mirrored. target.go sorts the back end's
// records into ours and others' by the markers of marker.go, plan.go makes the changes, and writer.go sends them.
package mirror

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// Options say what is mirrored. The session's settings name the tenant and its key, and the target.
type Options struct {
	// Zone is the source. The default is the tenant's own zone.
	Zone string
	// Pool is the view to read. A tenant that has several needs it.
	Pool string
	// From is the source's server, in place of the pool's. With FromKeyFile, the source needs no OpenBao.
	From, FromKeyFile string
	// Owner is the ID in the markers. The default is one for this machine and provider.
	Owner string
	// Private mirrors private addresses too.
	Private    bool
	MaxRecords int
	// AllowEmpty believes a source with nothing to mirror.
	AllowEmpty bool
	// Withdraw removes all that the owner has mirrored of the zone, and does not read the source.
	Withdraw bool
	// CheckEvery is how long Watch trusts the target to stay as it was left.
	CheckEvery time.Duration
}

// Mirror runs the rounds of one owner for one zone. It is for one goroutine.
type Mirror struct {
	session *session.Session
	options Options // Its Owner is always set, and its Zone is empty or full.
}

// New checks the settings. It contacts no server.
func New(s *session.Session, options Options) (*Mirror, error) {
	given := s.Settings
	if err := given.CheckProvider(); err != nil {
		return nil, err
	}
	needsSource := !options.Withdraw || options.Zone == ""
	switch {
	case !given.Provider.IsService() && (given.Server == "" || given.KeyFile == ""):
		// Other commands would fall back on the tenant's key and server, which here are the source.
		return nil, fault.Usage("name the target: give --provider, or another DNS server with --server and --key-file")
	case needsSource && given.Tenant == "" && options.FromKeyFile == "":
		return nil, fault.Usage("name the source: give --tenant, or a ZONE with --from and --from-key-file")
	case options.FromKeyFile != "" && (options.From == "" || options.Zone == ""):
		return nil, fault.Usage("a key file names neither its server nor its zone: give a ZONE and --from too")
	case options.FromKeyFile != "" && options.Pool != "":
		return nil, fault.Usage("the key in --from-key-file chooses the pool: leave --pool out")
	case options.MaxRecords < 1:
		return nil, fault.Usage("--max-records %d leaves no room: give 1 or more", options.MaxRecords)
	case options.CheckEvery < time.Second:
		return nil, fault.Usage("--check-every %s is too short: give 1s or more", options.CheckEvery)
	}
	var err error
	if options.Zone != "" {
		options.Zone, err = parseZone(options.Zone)
		if err != nil {
			return nil, err
		}
	}
	given.Zones = nil // Each source has its markers in its own zone, so no zone goes into the owner.
	options.Owner, err = syncer.Owner(given, syncer.Info{Kind: "zone"}, options.Owner)
	if err != nil {
		return nil, err
	}
	return &Mirror{session: s, options: options}, nil
}

// Round reads the source once, and makes the target agree with it.
func (m *Mirror) Round(ctx context.Context) syncer.Result {
	f := m.follow(m.session)
	defer f.source.session.Close()
	return f.round(ctx)
}

// Watch runs rounds until ctx ends, as a Syncer does. A signal also starts a full check.
func (m *Mirror) Watch(ctx context.Context, options syncer.WatchOptions) error {
	target := m.session.WithTimeout(0) // The next round is the retry.
	defer target.Close()
	f := m.follow(target)
	defer f.source.session.Close()
	if _, err := target.Publisher(ctx); fault.Is(err, fault.KindUsage) {
		return err
	}
	if err := f.connect(ctx); fault.Is(err, fault.KindUsage) {
		return err
	}
	m.session.Progressf("watching as owner %s", m.options.Owner)
	syncer.Repeat(ctx, target, f.round, f.forget, options)
	return nil
}

// follower is what one round leaves for the next.
type follower struct {
	options Options
	source  *source
	target  *session.Session

	// version is the last transfer, or nil. It spares the source another while its serial stays.
	version *version
	// settled is the last writer that came to its end, or nil. It spares the target all requests while the same is wanted.
	settled *writer
	// Both are forgotten at nextCheck, and after a signal.
	nextCheck time.Time
}

type version struct {
	selection
	soa *dns.SOA
}

func (m *Mirror) follow(target *session.Session) *follower {
	return &follower{options: m.options, source: openSource(target, m.options), target: target}
}

func (f *follower) round(ctx context.Context) syncer.Result {
	result := syncer.NewResult(f.options.Owner)
	if f.options.Withdraw {
		result.Stopped = f.withdraw(ctx, &result)
	} else {
		result.Stopped = f.mirror(ctx, &result)
	}
	return result
}

func (f *follower) withdraw(ctx context.Context, result *syncer.Result) error {
	if err := f.source.findZone(ctx); err != nil {
		return fmt.Errorf("the tenant's zone is not known: %w. Name it as the argument, and no source is needed", err)
	}
	return f.write(ctx, &version{}, result)
}

// forget makes the next round a full check.
func (f *follower) forget() { f.version, f.settled, f.source.fresh = nil, nil, false }

func (f *follower) mirror(ctx context.Context, result *syncer.Result) error {
	if f.version != nil && time.Now().After(f.nextCheck) {
		f.forget()
	}
	if err := f.read(ctx); err != nil {
		return err
	}
	result.Skipped = append(result.Skipped, f.version.skipped...)
	if f.version.tooLarge != nil {
		return f.version.tooLarge
	}
	// The serial also rises for new signatures, and for records that are not mirrored.
	if f.settled != nil && f.settled.wanted.Text() == f.version.wanted.Text() {
		return f.settled.report(result)
	}
	return f.write(ctx, f.version, result)
}

// connect also refuses a target that is the source's server. Its SOA gives it away under any other address.
func (f *follower) connect(ctx context.Context) error {
	if err := f.source.connect(ctx); err != nil {
		return err
	}
	server := f.target.Settings.Server
	if server != "" && strings.EqualFold(rfc2136.HostPort(server), f.source.client.Server) {
		return fault.Usage("%s is the source, and --server names the target: give another server, or --provider", server)
	}
	return nil
}

// read brings version up to date.
func (f *follower) read(ctx context.Context) error {
	if err := f.connect(ctx); err != nil {
		return err
	}
	if f.version != nil {
		serial, err := f.source.serial(ctx)
		if err != nil || serial == f.version.soa.Serial {
			return err
		}
		f.source.fresh = false // The new serial may be another view's, since a tenant can move the key to another pool.
		if err := f.connect(ctx); err != nil {
			return err
		}
	}
	file, err := f.source.transfer(ctx)
	if err != nil {
		return err
	}
	publisher, err := f.target.Publisher(ctx)
	if err != nil {
		return err
	}
	chosen, err := (&selector{
		zone: f.source.zone, private: f.options.Private, maxRecords: f.options.MaxRecords, types: publisher.Rules().Types,
		isChild: func(name string) (bool, error) { return f.source.serves(ctx, name) },
	}).choose(file.Records)
	if err != nil {
		return err
	}
	if f.version == nil {
		f.nextCheck = time.Now().Add(f.options.CheckEvery)
	}
	f.version = &version{chosen, file.SOA}
	return nil
}

func (f *follower) write(ctx context.Context, v *version, result *syncer.Result) error {
	f.settled = nil
	w := &writer{options: f.options, dryRun: f.target.DryRun, zone: f.source.zone, soa: v.soa, wanted: v.wanted}
	if err := w.open(ctx, f.target); err != nil {
		return err
	}
	err := w.write(ctx, nil)
	result.Changes = append(result.Changes, w.changes...)
	doubt := w.report(result)
	if err == nil {
		err = f.target.Await(ctx, result.Changes, w.hosted)
	}
	if err != nil {
		return err
	}
	f.settled = w
	return doubt
}
