package cloudflare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// Apply implements backend.Backend.
//
// The API changes a record by its ID, whatever it holds by then, and has no conditions. So Apply reads the zone anew and plans from
// that, both at the start and after a lost reply. It never sends the same batch twice on a guess.
func (b *Backend) Apply(ctx context.Context, zone string, groups []backend.Group) (int, error) {
	if len(groups) == 0 {
		return 0, nil
	}
	run := &run{Backend: b, zone: zone, groups: groups, maxSteps: maxBatch}
	lost := func(err error) bool { return errors.Is(err, errNoReply) && run.wrote }
	for run.contents == nil || len(run.steps) > 0 {
		err := b.client.retry(ctx, lost, func() error { return run.advance(ctx) })
		if err != nil {
			return run.done, run.qualify(err)
		}
	}
	if run.obstacle != nil {
		return run.done, run.qualify(run.obstacle)
	}
	return run.done, nil
}

// run is one call of Apply.
type run struct {
	*Backend
	zone   string
	groups []backend.Group
	// done counts the groups that are known to be made.
	done int

	// contents is nil when the zone must be read. The steps are planned from it, and make the groups before end. Unless that is
	// all of them, obstacle says why.
	contents *contents
	steps    []step
	end      int
	obstacle error

	// maxSteps bounds a batch. It shrinks in the search for a step that Cloudflare refuses.
	maxSteps int
	// wrote says that the latest advance came as far as a write, and unsure that a write has got no reply.
	wrote, unsure bool
}

func (r *run) qualify(err error) error {
	if r.unsure {
		return fmt.Errorf("%w; %w", err, backend.ErrMaybeApplied)
	}
	return err
}

// advance sends the next batch, if one is needed.
func (r *run) advance(ctx context.Context) error {
	r.wrote = false
	if r.contents == nil {
		contents, err := r.read(ctx, r.zone)
		if err != nil {
			return err
		}
		r.contents = contents
		r.steps, r.end, r.obstacle = contents.plan(r.groups, r.done)
		r.finish(0)
	}
	if len(r.steps) == 0 {
		return nil
	}

	next, count := r.nextBatch()
	r.wrote = true
	made, err := r.send(ctx, next)
	switch {
	case errors.Is(err, errNoReply):
		r.contents, r.unsure = nil, true
		return err
	case errors.Is(err, errInvalid) && count > 1:
		// The refusal does not say which record it is about, and nothing was changed.
		r.maxSteps = count / 2
		return nil
	case errors.Is(err, errInvalid):
		return fmt.Errorf("the change that begins with %s: %w", r.steps[0].first, err)
	case err != nil:
		return err
	}
	r.finish(count)
	return r.restoreChanged(ctx, made.Deletes)
}

// nextBatch returns as many steps as one batch holds, and their number.
func (r *run) nextBatch() (next batch, count int) {
	for count < min(len(r.steps), r.maxSteps) && next.size()+r.steps[count].size() <= maxBatch {
		next = merge(next, r.steps[count].batch)
		count++
	}
	return next, count
}

// finish drops the first steps, which are made.
func (r *run) finish(count int) {
	r.steps = r.steps[count:]
	r.done = r.end
	if len(r.steps) > 0 {
		r.done = r.steps[0].group
	}
}

// send makes a batch, and returns the records that it changed.
func (r *run) send(ctx context.Context, changes batch) (batch, error) {
	body, err := json.Marshal(changes)
	if err != nil {
		return batch{}, err
	}
	reply, err := r.client.call(ctx, http.MethodPost, r.contents.zone.recordsPath()+"/batch", body)
	if err != nil {
		return batch{}, err
	}
	var made batch
	err = json.Unmarshal(reply.Result, &made)
	if err != nil || made.size() != changes.size() {
		return batch{}, fault.Unavailable("Cloudflare %w: it does not list the %d changes of the batch", errNoReply, changes.size())
	}
	return made, nil
}

// restoreChanged puts back each deleted record that somebody had changed since the zone was read. The reply to a batch has the
// records as they were when it deleted them.
func (r *run) restoreChanged(ctx context.Context, deleted []record) error {
	var back batch
	for _, gone := range deleted {
		if r.contents.differs(gone) {
			gone.ID, gone.Meta = "", meta{}
			if len(gone.Data) > 0 {
				gone.Content = "" // It is read-only where there is data.
			}
			back.Posts = append(back.Posts, gone)
		}
	}
	if back.size() == 0 {
		return nil
	}
	// An interrupt must not cost the other writer's record.
	_, err := r.send(context.WithoutCancel(ctx), back)
	if err != nil {
		lost, _ := json.Marshal(back.Posts) // They came from JSON.
		return fault.Attention("records were changed just before they were deleted, and could not be put back (%s): add them again: %+q",
			err.Error(), lost)
	}
	return fault.Refused("%w: %.300q was changed just before it was deleted, and has been put back", backend.ErrChanged, back.Posts[0].Name)
}
