package reconcile

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/statefile"
)

// manyNames is where a transfer costs less than queries.
const manyNames = 10

// Policy is how a reconciler writes.
type Policy struct {
	Owner string
	TTL   uint32
	// NoPTR adds no PTRs. Those that it has made still go with their addresses.
	NoPTR bool
	// AutoPTR says that the server makes them.
	AutoPTR bool
}

// Reconciler makes DNS agree with a list of hosts. Two of one owner must not run at once.
type Reconciler struct {
	Policy
	Publisher *records.Publisher
	// Ledger is a file that lists the names which may be ours, for a key that may
	// not transfer. It only says where to look: the markers say what is ours.
	Ledger     string
	NoTransfer bool
	// Under, if set, is the name that the hosts' names are relative to.
	Under string
	// Only, if not nil, limits a round to these hosts.
	Only       []string
	MayBeEmpty bool
	DryRun     bool
}

// Note says why a name was left as it is.
type Note struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Failure is an error that concerns one name alone.
type Failure struct {
	Name string
	Err  error
}

// Result is what a round did. Its names are full.
type Result struct {
	Changes []records.Change
	// Conflicts are names that someone else has, and Skipped hosts that cannot be published.
	Conflicts, Skipped []Note
	// Refusals are the server's, each for a name. The other names were written.
	Refusals []Failure
	Listed   map[string]Host
	// Held is true for a name that is ours, and false for one that the round found is not.
	Held map[string]bool
	// Certain reports that the round was about a name, and that the source would have listed it if it were there.
	Certain func(name string) bool
}

type round struct {
	Reconciler
	Result
	ledger map[string]bool
	// complete says that a name which is not listed is gone, unless it is below unlisted.
	complete bool
	// unlisted is the full form of a PartialError's name, or empty.
	unlisted string
}

// Run makes one round with what a Source's Read returned. With an error comes what was done before it.
func (c Reconciler) Run(ctx context.Context, hosts []Host, unread error) (Result, error) {
	r := &round{Reconciler: c, Result: Result{Listed: map[string]Host{}, Held: map[string]bool{}}}
	err := r.run(ctx, hosts, unread)
	if held := len(r.held()); err == nil && unread == nil && !r.complete && held > 0 {
		err = fault.Attention("the source lists no usable hosts, so its %d names are kept: give --allow-empty to remove them",
			held)
	}
	return r.Result, err
}

func (r *round) held() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(r.Held)), func(name string) bool { return !r.Held[name] })
}

func (r *round) run(ctx context.Context, hosts []Host, unread error) (err error) {
	if r.ledger, err = statefile.Load[map[string]bool](r.Ledger); err != nil {
		return err
	}
	if err := r.gather(ctx, hosts); err != nil {
		return err
	}
	if err := r.judge(unread); err != nil {
		return err
	}
	scope, err := r.scope(ctx)
	if err != nil {
		return err
	}
	r.Certain = func(name string) bool {
		_, inZones := r.Publisher.ZoneOf(name)
		return !r.inDoubt(name) && (scope[name] || (r.Only == nil && inZones))
	}
	names := slices.Sorted(maps.Keys(scope))
	for _, name := range names {
		if why := r.Listed[name].Unknown; why != "" {
			r.Skipped = append(r.Skipped, Note{name, why})
		}
	}
	if r.DryRun {
		_, _, err := r.edit(ctx, names, (*entry).removePointers, (*entry).writeName, (*entry).addPointers)
		return err
	}

	entries, refusals, err := r.edit(ctx, names, (*entry).renew)
	if err != nil {
		return err
	}
	r.Refusals = refusals
	names = slices.DeleteFunc(names, func(name string) bool { return entries[name] == nil || entries[name].steady() })
	if err := r.remember(names); err != nil {
		return err
	}
	// A server that keeps a PTR for its address refuses to remove it first. So a
	// refusal counts only if a second pass meets it too.
	for range 2 {
		if refusals, err = r.change(ctx, names); err != nil || len(refusals) == 0 {
			break
		}
	}
	r.Refusals = append(r.Refusals, refusals...)
	if err != nil {
		return err
	}
	return r.remember(nil)
}

// renew sends a name that needs no change again, for its TTL and its lease.
func (e *entry) renew() error {
	if !e.steady() {
		return nil
	}
	return errors.Join(e.writeName(), e.addPointers())
}

func (r *round) change(ctx context.Context, names []string) (all []Failure, err error) {
	for _, step := range []func(*entry) error{(*entry).removePointers, (*entry).writeName, (*entry).addPointers} {
		_, refusals, err := r.edit(ctx, names, step)
		if all = append(all, refusals...); err != nil {
			return all, err
		}
	}
	return all, nil
}

// remember saves the names that are ours, and those that are about to be.
func (r *round) remember(coming []string) error {
	if r.ledger == nil {
		r.ledger = map[string]bool{}
	}
	maps.Copy(r.ledger, r.Held)
	maps.DeleteFunc(r.ledger, func(_ string, held bool) bool { return !held })
	for _, name := range coming {
		r.ledger[name] = true
	}
	return statefile.Save(r.Ledger, r.ledger)
}

// edit takes the steps for each name. If the server refuses, it halves the
// names until it knows which, so that one name does not hold up the others.
func (r *round) edit(ctx context.Context, names []string, steps ...func(*entry) error) (entries map[string]*entry, refusals []Failure, err error) {
	entries = map[string]*entry{}
	if len(names) == 0 {
		return entries, nil, nil
	}
	planned := false
	changes, err := r.Publisher.Edit(ctx, r.DryRun, func(d *records.Draft) error {
		planned = false
		if len(names) >= manyNames {
			if _, err := r.transfer(d, nil); err != nil {
				return err
			}
		}
		for _, step := range steps {
			for _, name := range names {
				e, err := r.take(d, name, step)
				if err != nil {
					return err
				}
				entries[name] = e
			}
		}
		planned = true
		return nil
	})
	r.Changes = append(r.Changes, changes...)
	if !planned || !fault.Is(err, fault.KindRefused) {
		for _, name := range names {
			if err == nil {
				r.note(entries[name])
			}
		}
		return entries, nil, err
	}
	if len(names) == 1 {
		return nil, []Failure{{names[0], err}}, nil
	}
	clear(entries)
	for half := range slices.Chunk(names, (len(names)+1)/2) {
		some, more, err := r.edit(ctx, half, steps...)
		if refusals = append(refusals, more...); err != nil {
			return nil, refusals, err
		}
		maps.Copy(entries, some)
	}
	return entries, refusals, nil
}

func (r *round) take(d *records.Draft, name string, step func(*entry) error) (*entry, error) {
	h := r.Listed[name]
	keeps := func(addr netip.Addr) bool { return r.inDoubt(name) || h.keeps(addr) }
	e, err := r.look(d, name, wish{addrs: h.Addrs, keeps: keeps})
	if err != nil {
		return nil, err
	}
	err = step(e)
	if conflict, ok := errors.AsType[*records.ConflictError](err); ok {
		e.conflict, err = conflict.Error(), nil
	}
	if err != nil {
		return nil, err
	}
	after, _, err := r.markerAt(d, name)
	e.marked = after != nil
	return e, err
}

func (r *round) note(e *entry) {
	r.Held[e.name] = e.marked
	if note := (Note{e.name, e.conflict}); e.conflict != "" && !slices.Contains(r.Conflicts, note) {
		r.Conflicts = append(r.Conflicts, note)
	}
}
