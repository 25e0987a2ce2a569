package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certify"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
)

// dueCertificate is a certificate that needs a person. Directory is set if it is installed on this machine.
type dueCertificate struct {
	Names      []string  `json:"names"`
	Serial     string    `json:"serial_number"`
	State      string    `json:"state"`
	Expiration time.Time `json:"expiration"`
	Directory  string    `json:"directory,omitempty"`
	Mend       string    `json:"mend"`
}

// endingSoon is the state of a certificate that is not due, and ends within the time that was asked about.
const endingSoon = "ending"

func (c dueCertificate) String() string {
	return fmt.Sprintf("certificate %s is %s (until %s, %s)", strings.Join(c.Names, ","), c.State,
		c.Expiration.Format(time.DateOnly), cmp.Or(c.Directory, "serial "+c.Serial))
}

// dueCertificates looks at this machine's certificates, and if online at those that OpenBao shows the caller.
// With an error, it still returns what it found.
func (a *app) dueCertificates(ctx context.Context, online bool, within time.Duration) ([]dueCertificate, error) {
	var revoked map[string]string
	var expiring []dueCertificate
	var revokedErr, expiringErr error
	if online {
		installed, _ := a.certificateRecords() // localCertificates reports those that cannot be read
		revoked, revokedErr = a.revokedAmong(ctx, installed)
		expiring, expiringErr = a.expiringCertificates(ctx, within)
	}
	local, localErr := a.localCertificates()
	due := []dueCertificate{}
	for _, c := range local {
		d := dueCertificate{c.Names, c.Serial, c.State, c.Expiration, c.Directory, "run `tenantctl cert renew`, and check that its timer is on"}
		switch state := certify.State(c.State); {
		case state == certify.StateRevoked && c.Problem == "": // retired on purpose
			continue
		case c.Problem != "":
			d.Mend = c.Problem
		case revoked[c.Serial] != "":
			d.State, d.Mend = string(certify.StateRevoked), fmt.Sprintf("the reason is %s: request a new one for %s", revoked[c.Serial], c.Directory)
		case state != certify.StateValid:
		case c.ReloadOwed:
			d.State, d.Mend = "not reloaded", "its --exec command failed: mend that, and run `tenantctl cert renew`"
		case time.Until(c.Expiration) < within:
			d.State, d.Mend = endingSoon, "`tenantctl cert renew` renews it from "+c.RenewAt.Format(time.DateOnly)
		default:
			continue
		}
		due = append(due, d)
	}
	for _, c := range expiring {
		if !slices.ContainsFunc(due, func(d dueCertificate) bool { return d.Serial == c.Serial }) {
			due = append(due, c)
		}
	}
	return due, errors.Join(localErr, revokedErr, expiringErr)
}

// revokedAmong returns the reasons for which certificates were revoked, by serial number. It asks the tenant's engine,
// and the built-in PKI mounts beside it.
func (a *app) revokedAmong(ctx context.Context, records []*certstore.Record) (map[string]string, error) {
	own, err := a.ownCA(ctx)
	if err != nil {
		return nil, err
	}
	reasons := map[string]string{}
	for _, r := range records {
		var ca certify.Issuer = own
		switch from := r.Authority; {
		case r.Revoked != "":
			continue
		case from.Kind == certstore.KindPKI && from.Address == own.Authority.Address && from.Namespace == own.Authority.Namespace:
			ca = certify.NewPKI(a.client, from, a.settings.Timeout)
		case from != own.Authority:
			continue
		}
		if reasons[r.Current.Serial], err = ca.Revocation(ctx, r.Current); err != nil {
			return reasons, err
		}
	}
	return reasons, nil
}

// expiringCertificates asks for the tenant's certificates that have no successor. A workload may not, and gets none.
func (a *app) expiringCertificates(ctx context.Context, within time.Duration) (due []dueCertificate, err error) {
	c, err := a.engine(ctx)
	if err != nil {
		return nil, err
	}
	if tenant, err := c.Tenant(ctx); err != nil || len(tenant.Roles) > 0 {
		return nil, err
	}
	type page struct {
		Keys []string `json:"keys"`
		Info map[string]struct {
			Names      []string `json:"names"`
			NotBefore  int64    `json:"not_before"`
			Expiration int64    `json:"expiration"`
		} `json:"key_info"`
	}
	// The first question is for what ends within the site's renew_before.
	questions := []url.Values{{}}
	if within > 0 {
		questions = append(questions, url.Values{"within": {within.Round(time.Second).String()}})
	}
	seen := map[string]bool{}
	for i, question := range questions {
		found, err := engine.Read[page](ctx, c, c.Self("expiring"), question)
		if err != nil {
			return due, err
		}
		for _, serial := range found.Keys {
			info := found.Info[serial]
			d := dueCertificate{
				Names: info.Names, Serial: serial, State: endingSoon, Expiration: time.Unix(info.Expiration, 0).UTC(),
				Mend: "renew it where it is installed, or if it is no longer used run `tenantctl cert revoke " + serial + "`",
			}
			switch left := info.Expiration - time.Now().Unix(); {
			case seen[serial]:
				continue
			case left <= 0:
				d.State = string(certify.StateExpired)
			case i == 0 && left > (info.Expiration-info.NotBefore)/3: // a short one is due only in its last third
				continue
			case i == 0:
				d.State = string(certify.StateDue)
			}
			seen[serial], due = true, append(due, d)
		}
	}
	return due, nil
}
