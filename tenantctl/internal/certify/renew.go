package certify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// State is what a directory's record and files say, with no server asked.
type State string

const (
	StateValid   State = "valid"
	StateDue     State = "due"
	StateExpired State = "expired"
	StateDamaged State = "damaged"
	StateRevoked State = "revoked"
)

// Inspect returns the state of a directory, and the cause if it is damaged.
func Inspect(r *certstore.Record) (State, error) {
	if r.Revoked != "" {
		return StateRevoked, nil
	}
	permissions, err := r.Request.Access.Resolve()
	if err != nil {
		return StateDamaged, err
	}
	now, err := certdir.Look(r.Directory)
	switch {
	case err != nil:
		return StateDamaged, err
	case !now.Shows(now.Pair, permissions) || keypair.Serial(now.Pair.Leaf.SerialNumber) != r.Current.Serial:
		return StateDamaged, errors.New("its files are missing or have been changed: run tenantctl cert renew")
	case time.Now().After(r.Current.Expiration):
		return StateExpired, nil
	case !time.Now().Before(r.Current.RenewAt):
		return StateDue, nil
	}
	return StateValid, nil
}

// RevokedElsewhere is the finding for a directory whose certificate was revoked, but not from this machine.
func RevokedElsewhere(r *certstore.Record) error {
	return fault.Attention("its certificate was revoked (%s), so it is not renewed: run tenantctl cert request for a new one, or tenantctl cert revoke on the directory to give it up", r.Revoked)
}

// Renew replaces a directory's certificate if it is due or damaged, and never if it is revoked. Call Reload next.
func (k Keeper) Renew(ctx context.Context, listed *certstore.Record, reach Reach) (Result, error) {
	result, err := k.withRecord(ctx, listed.Directory, func(r *certstore.Record) (Result, error) {
		if r == nil {
			return resultOf(listed, Skipped), nil
		}
		return k.renew(ctx, r, reach)
	})
	if err != nil {
		if result.Action == "" {
			result = resultOf(listed, Failed)
		}
		result.Error, result.owes = err.Error(), ""
		// A reload that is owed for sound files need not wait for the CA.
		if state, _ := Inspect(listed); result.Action == Failed && state == StateDue {
			result.owes = resultOf(listed, Failed).owes
		}
		err = fmt.Errorf("%s: %w", listed.Directory, err)
	}
	return result, err
}

func (k Keeper) renew(ctx context.Context, r *certstore.Record, reach Reach) (Result, error) {
	state, _ := Inspect(r) // fill meets the same cause.
	if r.Retired {
		if !k.DryRun && time.Now().After(r.Current.Expiration) {
			return resultOf(r, Revoked), k.Store.Delete(r.Directory)
		}
		return resultOf(r, Revoked), nil
	}
	if state == StateRevoked {
		return resultOf(r, Revoked), RevokedElsewhere(r)
	}
	ca, err := reach(r)
	if err == nil {
		r.Revoked, err = ca.Revocation(ctx, r.Current)
	}
	switch {
	case err != nil && state == StateValid:
		result := resultOf(r, Unchanged)
		result.Notes = []string{"it is not due, but whether it is revoked is not known: " + err.Error()}
		return result, nil
	case err != nil:
		return Result{}, err
	case r.Revoked != "":
		if !k.DryRun {
			err = k.Store.Put(r)
		}
		return resultOf(r, Revoked), errors.Join(RevokedElsewhere(r), err)
	}
	// Advice that cannot be had must not stop a renewal.
	known := r.Current
	r.Current, err = ca.advise(ctx, known)
	if state, _ = Inspect(r); state == StateValid {
		result := resultOf(r, Unchanged)
		if err != nil {
			result.Notes = []string{"it is not due, but whether the CA wants it renewed early is not known: " + err.Error()}
		}
		if r.Current == known {
			return result, nil
		}
		if result.Action = Updated; k.DryRun {
			return result, nil
		}
		return result, k.Store.Put(r)
	}
	if r.Current != known && !k.DryRun { // If the renewal fails, status knows that it is due.
		if err := k.Store.Put(r); err != nil {
			return Result{}, err
		}
	}
	return k.fill(ctx, Order{ca: ca, record: certstore.Record{Directory: r.Directory, Authority: r.Authority, Request: r.Request}}, r)
}

// Reload runs each command that the results owe, once, and notes the outcome in them. say is given what it printed.
func (k Keeper) Reload(ctx context.Context, results []Result, say func(output string)) error {
	var commands []string
	sharing := map[string][]string{}
	byDirectory := map[string]*Result{}
	for i, result := range results {
		if result.owes == "" {
			continue
		}
		if sharing[result.owes] == nil {
			commands = append(commands, result.owes)
		}
		sharing[result.owes], byDirectory[result.Directory] = append(sharing[result.owes], result.Directory), &results[i]
	}
	var failures error
	for _, command := range commands {
		done := sharing[command]
		if !k.DryRun {
			var (
				output string
				err    error
			)
			done, output, err = k.Store.Reload(ctx, command, done)
			say(output)
			if err != nil {
				failures = errors.Join(failures, err)
				for _, directory := range sharing[command] {
					byDirectory[directory].Error = err.Error()
				}
			}
		}
		for _, directory := range done {
			byDirectory[directory].Reloaded = true
		}
	}
	return failures
}
