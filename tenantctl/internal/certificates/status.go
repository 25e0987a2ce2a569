package certificates

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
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

	// Only a Finding has these.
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
	contents, err := certdir.Read(r.Directory)
	switch {
	case err != nil:
		return StateDamaged, err
	case !contents.Matches(contents.Pair, permissions) || contents.Pair.Serial() != r.Current.Serial:
		return StateDamaged, errors.New("its files are missing or have been changed: run tenantctl cert renew")
	case r.Current.Expired():
		return StateExpired, nil
	case r.Current.Due():
		return StateDue, nil
	}
	return StateValid, nil
}

// revokedElsewhere is the error for a directory whose certificate was revoked, but not from this machine.
func revokedElsewhere(r *certstore.Record) error {
	return fault.Attention("its certificate was revoked (%s), so it is not renewed: run tenantctl cert request for a new one, "+
		"or tenantctl cert revoke on the directory to give it up", r.Revoked)
}

// Finding is a certificate that needs a person. Directory is set if it is installed on this machine.
type Finding struct {
	Names      []string  `json:"names"`
	Serial     string    `json:"serial_number"`
	State      State     `json:"state"`
	Expiration time.Time `json:"expiration"`
	Directory  string    `json:"directory,omitempty"`
	Mend       string    `json:"mend"`
}

// NeedingAttention looks at this machine's certificates, and if online at those that OpenBao shows the caller. It also
// counts those that end within a time. With an error, it still returns what it found.
func NeedingAttention(ctx context.Context, s *session.Session, online bool, within time.Duration) ([]Finding, error) {
	here, failures := readRecords(s)
	var revoked map[string]string
	var expiring []Finding
	if online {
		own, err := findEngine(ctx, s)
		var expiringErr error
		if err == nil {
			revoked, err = own.revokedAmong(ctx, here)
			expiring, expiringErr = own.expiring(ctx, within)
		}
		failures = append(failures, err, expiringErr)
	}
	findings := []Finding{}
	for _, r := range here {
		state, mend := diagnose(r, revoked[r.Current.Serial], within)
		if mend != "" {
			findings = append(findings, Finding{r.Request.Names, r.Current.Serial, state, r.Current.Expiration, r.Directory, mend})
		}
	}
	for _, found := range expiring { // The first finding about a certificate is the one that counts.
		if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Serial == found.Serial }) {
			findings = append(findings, found)
		}
	}
	return findings, errors.Join(failures...)
}

// diagnose returns no mend for a directory that needs nobody. reason is why its CA says that it is revoked, if it does.
func diagnose(r *certstore.Record, reason string, within time.Duration) (state State, mend string) {
	state, damage := inspect(r)
	switch {
	case state == StateRevoked && r.Retired:
		return state, ""
	case state == StateRevoked:
		return state, revokedElsewhere(r).Error()
	case damage != nil:
		return state, damage.Error()
	case reason != "":
		return StateRevoked, fmt.Sprintf("the reason is %s: request a new one for %s", reason, r.Directory)
	case state != StateValid:
		return state, "run `tenantctl cert renew`, and check that its timer is on"
	case r.NeedsReload():
		return StateNotReloaded, "its --exec command failed: mend that, and run `tenantctl cert renew`"
	case time.Until(r.Current.Expiration) < within:
		return StateEnding, "`tenantctl cert renew` renews it from " + r.Current.RenewAt.Format(time.DateOnly)
	}
	return state, ""
}

// expiring finds the tenant's certificates that have no successor. A workload may not ask, and gets none.
func (own ownEngine) expiring(ctx context.Context, within time.Duration) ([]Finding, error) {
	if len(own.tenant.Roles) > 0 {
		return nil, nil
	}
	due, err := own.Expiring(ctx, 0)
	if err != nil {
		return nil, err
	}
	var ending []api.Certificate
	if within > 0 {
		ending, err = own.Expiring(ctx, api.SecondsOf(within.Round(time.Second)))
	}
	return expiringFindings(due, ending, api.UnixTime(time.Now().Unix())), err
}

// expiringFindings lists the certificates that end within the site's renew_before, and then those that end within the caller's
// time. One may be among both.
func expiringFindings(due, ending []api.Certificate, now api.UnixTime) []Finding {
	// A short-lived certificate is within renew_before from the start, so it is due only in its last third.
	due = slices.DeleteFunc(slices.Clone(due), func(c api.Certificate) bool { return c.Expiration-now > (c.Expiration-c.NotBefore)/3 })
	var findings []Finding
	for i, c := range slices.Concat(due, ending) {
		state := StateEnding
		if c.Expiration <= now {
			state = StateExpired
		} else if i < len(due) {
			state = StateDue
		}
		mend := "renew it where it is installed, or if it is no longer used run `tenantctl cert revoke " + c.SerialNumber + "`"
		findings = append(findings,
			Finding{Names: namesOf(c), Serial: c.SerialNumber, State: state, Expiration: c.Expiration.Time(), Mend: mend})
	}
	return findings
}
