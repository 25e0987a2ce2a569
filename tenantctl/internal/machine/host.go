package machine

import (
	"context"
	"errors"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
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
	h, err := locate(ctx, s, name)
	if err != nil {
		return Result{}, err
	}
	h.Addrs = addrs
	h.TTL = ttl
	var order *certificates.Order
	if spec != nil { // It is checked first, so that bad input changes nothing.
		order, err = certificates.Check(ctx, s, specFor(*spec, h.Name, s.Settings.StateDir))
		if err != nil {
			return Result{}, err
		}
	}
	result, err := h.publish(ctx, s.DryRun)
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
	return result, s.Await(ctx, result.Changes, h.zone)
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
	h, err := locate(ctx, s, name)
	if err != nil {
		return Result{}, err
	}
	result, err := h.publish(ctx, s.DryRun)
	if revoke { // This is done even if the DNS server is unavailable, since the key may be on a disk that has left the site.
		var revokeErr error
		result.Revocations, revokeErr = certificates.RevokeHost(ctx, s, h.Name, "")
		err = errors.Join(err, revokeErr)
	}
	if err != nil {
		return result, err
	}
	return result, s.Await(ctx, result.Changes, h.zone)
}

// host is a machine, and where its records are published.
type host struct {
	Machine
	zone      string
	publisher *records.Publisher
}

// locate finds a machine's full name and zone, and which PTRs the session's key may change.
func locate(ctx context.Context, s *session.Session, name string) (h host, err error) {
	if strings.Contains(name, "*") {
		return h, fault.Usage("%q is a wildcard, and a machine has one name: use dns add and cert request", name)
	}
	h.publisher, err = s.Publisher(ctx)
	if err != nil {
		return h, err
	}
	access, err := s.Access(ctx)
	if err != nil {
		return h, err
	}
	var keyScope Scope
	if key := access.Issued; key != nil {
		keyScope = Scope{Names: key.Names, Types: key.Types}
	}
	h.MayPoint = keyScope.MayPoint
	h.AutoPTR = access.AutoPTR
	h.Name, err = h.publisher.Name(name)
	if err != nil {
		return h, err
	}
	h.zone, err = h.publisher.FindZone(ctx, h.Name)
	return h, err
}

func (h host) publish(ctx context.Context, dryRun bool) (result Result, err error) {
	result.Name = h.Name
	result.Changes, err = h.publisher.Edit(ctx, dryRun, func(d *records.Draft) (err error) {
		result.Notes, err = h.Plan(d)
		return err
	})
	return result, err
}
