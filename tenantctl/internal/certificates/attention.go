package certificates

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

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
		var revokedErr, expiringErr error
		revoked, revokedErr = revokedAmong(ctx, s, here)
		expiring, expiringErr = expiringInEngine(ctx, s, within)
		failures = append(failures, revokedErr, expiringErr)
	}
	findings := []Finding{}
	for _, r := range here {
		state, mend := diagnose(r, revoked[r.Current.Serial], within)
		if mend != "" {
			findings = append(findings, Finding{r.Request.Names, r.Current.Serial, state, r.Current.Expiration, r.Directory, mend})
		}
	}
	for _, found := range expiring {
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

// expiringInEngine finds the tenant's certificates that have no successor. A workload may not ask, and gets none.
func expiringInEngine(ctx context.Context, s *session.Session, within time.Duration) ([]Finding, error) {
	issuer, tenant, err := ownEngine(ctx, s)
	if err != nil || len(tenant.Roles) > 0 {
		return nil, err
	}
	due, err := issuer.Expiring(ctx, 0)
	if err != nil {
		return nil, err
	}
	var ending []certissuer.Issued
	if within > 0 {
		ending, err = issuer.Expiring(ctx, within)
	}
	return expiringFindings(due, ending, time.Now()), err
}

// expiringFindings merges the certificates that end within the site's renew_before with those that end within the caller's time.
func expiringFindings(due, ending []certissuer.Issued, now time.Time) []Finding {
	var findings []Finding
	seen := map[string]bool{}
	add := func(c certissuer.Issued, state State) {
		if seen[c.Serial] {
			return
		}
		seen[c.Serial] = true
		if c.Expiration <= now.Unix() {
			state = StateExpired
		}
		mend := "renew it where it is installed, or if it is no longer used run `tenantctl cert revoke " + c.Serial + "`"
		expiration := time.Unix(c.Expiration, 0).UTC()
		findings = append(findings, Finding{Names: c.Names, Serial: c.Serial, State: state, Expiration: expiration, Mend: mend})
	}
	for _, c := range due {
		// A short-lived certificate is within renew_before from the start, so it is due only in its last third.
		if c.Expiration-now.Unix() <= (c.Expiration-c.NotBefore)/3 {
			add(c, StateDue)
		}
	}
	for _, c := range ending {
		add(c, StateEnding)
	}
	return findings
}
