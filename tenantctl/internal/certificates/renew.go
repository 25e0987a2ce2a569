package certificates

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// RenewAll replaces each of this machine's certificates that is due or damaged, and never one that is revoked. It goes on
// past a failure. If the session names a tenant, it leaves other tenants' alone. The results are nil only if it could not start.
func RenewAll(ctx context.Context, s *session.Session) ([]Result, error) {
	m, err := open(s)
	if err != nil {
		return nil, err
	}
	defer m.close()
	all, unread := m.store.All()
	results := []Result{}
	var failures []error
	for i, record := range all {
		if ctx.Err() != nil {
			break
		}
		chosen, tenant := m.session.Settings.Tenant, record.Authority.Tenant
		if chosen != "" && tenant != "" && chosen != tenant {
			continue
		}
		if i > 0 && i%100 == 0 {
			m.session.Progressf("%d of %d certificates", i, len(all))
		}
		result, err := m.renew(ctx, record)
		results = append(results, result)
		failures = append(failures, err)
	}
	failures = append(failures, m.reload(ctx, results), ctx.Err())
	return results, errors.Join(append(failures, unread...)...)
}

// renew has a result also for a directory that fails.
func (m *manager) renew(ctx context.Context, listed *certstore.Record) (Result, error) {
	result, err := m.renewIfDue(ctx, listed)
	if err == nil {
		return result, nil
	}
	if result.Action == "" {
		result = resultOf(listed, Failed)
	}
	result.Error = err.Error()
	// A pending reload need not wait for the CA, as long as the files are sound.
	state, _ := inspect(listed)
	if result.Action != Failed || state != StateDue {
		result.pendingCommand = ""
	}
	return result, fmt.Errorf("%s: %w", listed.Directory, err)
}

// renewIfDue reads the listed record again under its lock, since another run may have changed it.
func (m *manager) renewIfDue(ctx context.Context, listed *certstore.Record) (Result, error) {
	r, unlock, err := m.store.Lock(ctx, listed.Directory)
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	if r == nil {
		return resultOf(listed, Skipped), nil
	}
	state, _ := inspect(r) // If it is damaged, the plan meets the same cause.
	switch {
	case r.Retired && r.Current.Expired():
		return resultOf(r, Revoked), m.store.Delete(r.Directory)
	case r.Retired:
		return resultOf(r, Revoked), nil
	case state == StateRevoked:
		return resultOf(r, Revoked), revokedElsewhere(r)
	}

	issuer, err := m.issuerOf(r)
	if err == nil {
		r.Revoked, err = issuer.RevocationReason(ctx, r.Current)
	}
	switch {
	case err != nil && state == StateValid:
		return resultOf(r, Unchanged, "it is not due, but whether it is revoked is not known: "+err.Error()), nil
	case err != nil:
		return Result{}, err
	case r.Revoked != "":
		return resultOf(r, Revoked), errors.Join(revokedElsewhere(r), m.store.Put(r))
	}

	// A new time for the renewal is saved first, so that status knows that the certificate is due if the renewal fails.
	// A CA that cannot be asked for the time must not stop a renewal.
	action := Unchanged
	renewAt, refreshErr := renewalTime(ctx, issuer, r.Current)
	if !renewAt.Equal(r.Current.RenewAt) {
		action = Updated
		r.Current.RenewAt = renewAt
		if err := m.store.Put(r); err != nil {
			return Result{}, err
		}
	}
	state, _ = inspect(r)
	switch {
	case state == StateValid && refreshErr != nil:
		return resultOf(r, action, "it is not due, but whether the CA wants it renewed early is not known: "+refreshErr.Error()), nil
	case state == StateValid:
		return resultOf(r, action), nil
	}
	order := &Order{manager: m, issuer: issuer, want: certstore.Record{Directory: r.Directory, Authority: r.Authority, Request: r.Request}}
	return order.planAndApply(ctx, r)
}

// renewalTime returns when the CA now wants a certificate renewed. Only an ACME CA changes its mind, and it is not asked about
// one that has expired (RFC 9773 section 4.3). Without an answer, the time stays as it was.
func renewalTime(ctx context.Context, issuer certissuer.Issuer, cert certstore.Certificate) (time.Time, error) {
	ca, isACME := issuer.(certissuer.ACME)
	if !isACME || cert.Expired() {
		return cert.RenewAt, nil
	}
	leaf, err := keypair.ParseLeaf(cert.Leaf)
	if err != nil {
		return cert.RenewAt, err
	}
	suggested, err := ca.Client.RenewAt(ctx, leaf)
	if suggested.IsZero() {
		return cert.RenewAt, err
	}
	return dueAt(leaf, suggested), err
}

// dueAt is the time that an outside CA suggests, as long as that leaves a tenth of the lifetime. Without one, it leaves a third.
func dueAt(leaf *x509.Certificate, suggested time.Time) time.Time {
	lifetime := leaf.NotAfter.Sub(leaf.NotBefore)
	left := lifetime / 3
	if !suggested.IsZero() {
		left = max(leaf.NotAfter.Sub(suggested), lifetime/10)
	}
	return leaf.NotAfter.Add(-left).UTC().Truncate(time.Second)
}
