// Package delegations keeps the parent's side of a site's zones on a server that is not the site's, or at a service. It knows
// little of what that side holds: it keeps whatever records the engine's delegations path lists.
//
// A round starts here. listing.go asks the engine, parent.go sorts a parent's records into ours and others' by the markers
// of marker.go, and plan.go makes the changes.
package delegations

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// Options say which delegations are kept.
type Options struct {
	// Owner is the ID in the markers. The default is one for this machine, this engine and Pool.
	Owner string
	// Pool, if set, keeps to the zones of one pool.
	Pool   string
	NoGlue bool
	// AllowEmpty believes a listing with no zone, and Force any listing.
	AllowEmpty, Force bool
}

// Keeper runs the rounds of one owner, in the zones and at the back end of its session's settings. It is for one goroutine.
type Keeper struct {
	session *session.Session
	options Options // Its Owner is always set.
	// settled has the parents in which the last round found nothing to do.
	settled map[string]settled
}

// relistAfter is how long a watcher leaves a parent at a service unlisted, while the engine wants the same of it. A service's
// serial does not show that someone has changed the parent, and each page of a listing counts against the account's rate limit.
const relistAfter = 10 * time.Minute

// settled spares a parent its transfer for as long as neither it nor the listing changes.
type settled struct {
	serial             uint32 // It is 0 at a service.
	readAt             time.Time
	wanted             string
	conflicts, skipped []syncer.Note
	// kept is what would have gone, had the listing not been in doubt.
	kept losses
}

// New checks the settings. It contacts no server.
func New(s *session.Session, options Options) (*Keeper, error) {
	given := s.Settings
	switch {
	case len(given.Zones) == 0:
		return nil, fault.Usage("name the parent zones, as in `tenantctl sync delegations example.net 10.in-addr.arpa`")
	case !given.Provider.IsService() && (given.KeyFile == "" || given.Server == ""):
		return nil, fault.Usage("give the parent's primary server with --server, and a key that may update it with --key-file, " +
			"or name its service with --provider")
	case given.Addr == "":
		return nil, fault.Usage("OpenBao's address is not set: set BAO_ADDR, since the engine lists the delegations")
	}
	// A round looks only into its own zones, so they need not go into the owner, and one can be added later.
	given.Zones = nil
	place := strings.Join([]string{given.Origin(), given.Namespace, given.Mount, options.Pool}, "\n")
	owner, err := syncer.Owner(given, syncer.Info{Kind: "delegations", Place: place}, options.Owner)
	if err != nil {
		return nil, err
	}
	options.Owner = owner
	return &Keeper{session: s, options: options, settled: map[string]settled{}}, nil
}

// Round reads the engine's listing once, and makes the parents agree with it.
func (k *Keeper) Round(ctx context.Context) syncer.Result {
	result := syncer.NewResult(k.options.Owner)
	result.Stopped = k.round(ctx, &result)
	return result
}

// Watch runs rounds until ctx ends, as a Syncer does.
func (k *Keeper) Watch(ctx context.Context, options syncer.WatchOptions) error {
	watching := *k
	watching.session = k.session.WithTimeout(0) // The next round is the retry.
	defer watching.session.Close()
	watching.session.Progress = onceEach(k.session) // The engine repeats its warnings with every listing.
	if _, err := watching.session.Publisher(ctx); err != nil {
		return err
	}
	if _, err := watching.session.Client(); err != nil {
		return err
	}
	k.session.Progressf("watching as owner %s", k.options.Owner)
	// Whoever sends a signal may know of a change that a service does not show.
	forget := func() { clear(watching.settled) }
	syncer.Repeat(ctx, k.session, watching.Round, forget, options)
	return nil
}

func (k *Keeper) round(ctx context.Context, result *syncer.Result) error {
	publisher, err := k.session.Publisher(ctx)
	if err != nil {
		return err
	}
	publisher.Discover = false // The parents are all the zones that a round may touch.
	listed, err := k.list(ctx, publisher)
	if err != nil {
		return err
	}
	for _, zone := range publisher.Zones {
		err := k.keep(ctx, publisher, zone, listed, result)
		if errors.Is(err, records.ErrNoTransfer) {
			err = fmt.Errorf("%w. Let the key transfer the parent, since only that shows what a delegation would hide", err)
		}
		if err != nil {
			result.Failures = append(result.Failures, syncer.Failure{Name: zone, Err: err})
		}
	}
	return k.session.Await(ctx, result.Changes, publisher.Zones...)
}

// keep makes one parent agree with the listing.
func (k *Keeper) keep(ctx context.Context, publisher *records.Publisher, zone string, listed listing, result *syncer.Result) error {
	now := settled{readAt: time.Now(), wanted: listed.text(zone)}
	if publisher.Service == nil {
		soa, err := publisher.Client.SOA(ctx, zone)
		if err != nil {
			return err
		}
		now.serial = soa.Serial
	}
	last, known := k.settled[zone]
	isRecent := publisher.Service == nil || time.Since(last.readAt) < relistAfter
	if known && isRecent && last.serial == now.serial && last.wanted == now.wanted {
		doubt := k.doubt(ctx, zone, listed, last.kept)
		if doubt != nil || last.kept.records == 0 {
			result.Conflicts = append(result.Conflicts, last.conflicts...)
			result.Skipped = append(result.Skipped, last.skipped...)
			return doubt
		}
	}
	delete(k.settled, zone)

	var p plan
	var doubt error
	changes, err := publisher.Edit(ctx, k.session.DryRun, func(d *records.Draft) error {
		all, err := d.Load(zone)
		if err != nil {
			return err
		}
		above := readParent(zone, k.options.Owner, all)
		above.rules = publisher.Rules()
		above.foreign, err = publisher.Foreign(ctx, zone)
		if err != nil {
			return err
		}
		p = newPlan(d, above, listed)
		now.kept = p.losses()
		doubt = k.doubt(ctx, zone, listed, now.kept)
		return p.carryOut(doubt == nil)
	})
	result.Changes = append(result.Changes, changes...)
	result.Conflicts = append(result.Conflicts, p.conflicts...)
	result.Skipped = append(result.Skipped, p.skipped...)
	if err != nil {
		return errors.Join(err, doubt)
	}
	for name, list := range p.wanted {
		for _, rr := range list {
			k.session.Expect(zone, name, rr.Header().Rrtype)
		}
	}
	if len(changes) == 0 {
		now.conflicts, now.skipped = p.conflicts, p.skipped
		k.settled[zone] = now
	}
	return doubt
}

type byName = syncer.RecordsByName
