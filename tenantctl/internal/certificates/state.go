package certificates

import (
	"errors"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

// State is the condition of a certificate.
type State string

// The states that a directory's record and files show, with no server asked.
const (
	StateValid   State = "valid"
	StateDue     State = "due"
	StateExpired State = "expired"
	StateDamaged State = "damaged"
	StateRevoked State = "revoked"
)

// Only a Finding has these states.
const (
	StateEnding      State = "ending" // It is not due, but ends within the time that was asked about.
	StateNotReloaded State = "not reloaded"
)

// inspect returns the state of a directory, and the cause if it is damaged.
func inspect(r *certstore.Record) (State, error) {
	if r.Revoked != "" {
		return StateRevoked, nil
	}
	permissions, err := r.Request.Access.Resolve()
	if err != nil {
		return StateDamaged, err
	}
	contents, err := certdir.Look(r.Directory)
	switch {
	case err != nil:
		return StateDamaged, err
	case !contents.Matches(contents.Pair, permissions) || contents.Pair.Serial() != r.Current.Serial:
		return StateDamaged, errors.New("its files are missing or have been changed: run tenantctl cert renew")
	case time.Now().After(r.Current.Expiration):
		return StateExpired, nil
	case !time.Now().Before(r.Current.RenewAt):
		return StateDue, nil
	}
	return StateValid, nil
}

// revokedElsewhere is the error for a directory whose certificate was revoked, but not from this machine.
func revokedElsewhere(r *certstore.Record) error {
	return fault.Attention("its certificate was revoked (%s), so it is not renewed: run tenantctl cert request for a new one, "+
		"or tenantctl cert revoke on the directory to give it up", r.Revoked)
}
