package machine

import (
	"context"
	"errors"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// Result is what was done for a machine, also if a later step failed. In a dry run it is what would be done.
type Result struct {
	Name        string               `json:"name"`
	Changes     []records.Change     `json:"changes"`
	Certificate *certificates.Result `json:"certificate,omitempty"`
	certificates.Revocations
}

// Changed reports whether any record or certificate changed.
func (r Result) Changed() bool {
	return len(r.Changes) > 0 || r.Revocations.Changed() || r.Certificate != nil && r.Certificate.Changed()
}

// Up makes the addresses the name's only ones, and installs a certificate for the name unless spec is nil.
// A spec with no directory gets one in the state directory.
func Up(ctx context.Context, s *session.Session, name string, addrs []netip.Addr, ttl uint32, spec *certificates.Spec) (Result, error) {
	m, err := locate(ctx, s, name)
	if err != nil {
		return Result{}, err
	}
	m.addrs = addrs
	m.ttl = ttl
	var order *certificates.Order
	if spec != nil { // It is checked first, so that bad input changes nothing.
		order, err = certificates.Check(ctx, s, specFor(*spec, m.name, s.Settings.StateDir))
		if err != nil {
			return Result{}, err
		}
	}
	result, err := m.publish(ctx, s.DryRun)
	if err != nil {
		return result, err
	}
	if order != nil {
		certificate, err := order.Fill(ctx)
		if certificate.Action != "" {
			result.Certificate = &certificate
		}
		if err != nil {
			return result, err
		}
	}
	return result, s.Await(ctx, result.Changes, m.zone)
}

func specFor(spec certificates.Spec, name, stateDir string) certificates.Spec {
	spec.Labels = append([]string{name}, spec.Labels...)
	if spec.Dir == "" {
		spec.Dir = filepath.Join(stateDir, "hosts", strings.TrimSuffix(name, "."))
	}
	return spec
}

// Down removes a name's addresses and their PTRs, and with revoke also revokes every certificate that was requested for it.
func Down(ctx context.Context, s *session.Session, name string, revoke bool) (Result, error) {
	m, err := locate(ctx, s, name)
	if err != nil {
		return Result{}, err
	}
	result, err := m.publish(ctx, s.DryRun)
	if revoke { // This is done even if the DNS server is unavailable, since the key may be on a disk that has left the site.
		var revokeErr error
		result.Revocations, revokeErr = certificates.RevokeHost(ctx, s, m.name, "")
		err = errors.Join(err, revokeErr)
	}
	if err != nil {
		return result, err
	}
	return result, s.Await(ctx, result.Changes, m.zone)
}

// locate finds a machine's full name and zone, and which PTRs the session's key may change.
func locate(ctx context.Context, s *session.Session, name string) (m machine, err error) {
	if strings.Contains(name, "*") {
		return m, fault.Usage("%q is a wildcard, and a machine has one name: use dns add and cert request", name)
	}
	m.publisher, err = s.Publisher(ctx)
	if err != nil {
		return m, err
	}
	m.access, err = s.Access(ctx)
	if err != nil {
		return m, err
	}
	m.name, err = m.publisher.Name(name)
	if err != nil {
		return m, err
	}
	m.zone, err = m.publisher.FindZone(ctx, m.name)
	return m, err
}

func (m machine) publish(ctx context.Context, dryRun bool) (result Result, err error) {
	result.Name = m.name
	result.Changes, err = m.publisher.Edit(ctx, dryRun, func(d *records.Draft) (err error) {
		result.Notes, err = m.plan(d)
		return err
	})
	result.Notes = append(result.Notes, m.publisher.TakeNotes()...)
	return result, err
}
