package certificates

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// State is whether a certificate can be used.
type State string

// The states of a certificate. One that is revoked stays so after its end.
const (
	Valid   State = "valid"
	Expired State = "expired"
	Revoked State = "revoked"
)

// Status is a certificate and its state.
type Status struct {
	Leaf     *x509.Certificate
	Issuer   string
	IssuedAt time.Time
	State    State
	// ReplacedBy is a later certificate for the same names that is not revoked, or empty.
	ReplacedBy revocation.Serial
	// Revocation is zero unless the state is Revoked.
	Revocation  revocation.Entry
	RequestedBy site.Requester
}

// Page is a part of a list. The zero Page is all of it.
type Page struct {
	// After is the last certificate of the page before.
	After revocation.Serial
	Limit int
}

// List returns a tenant's certificates in the order of their serial numbers. It reads only those on the page.
func (v *Inventory) List(ctx context.Context, tenant site.TenantID, page Page) ([]Status, error) {
	return v.folder(tenant).statuses(ctx, func(s *snapshot) []*entry {
		rest := after(s.bySerial, &entry{serial: page.After}, serialOrder)
		if page.Limit > 0 {
			rest = rest[:min(page.Limit, len(rest))]
		}
		return slices.Clone(rest)
	})
}

// Expiring returns the certificates of a tenant that end within a time and still need renewing, the soonest first.
func (v *Inventory) Expiring(ctx context.Context, tenant site.TenantID, within time.Duration, page Page) ([]Status, error) {
	return v.folder(tenant).statuses(ctx, func(s *snapshot) []*entry {
		rest := s.byEnd
		if last := s.find(page.After); last != nil { // If it has been deleted, the list starts over.
			rest = after(rest, last, endOrder)
		}
		var due []*entry
		for _, e := range rest {
			if e.notAfter > s.now.Add(within).Unix() || page.Limit > 0 && len(due) == page.Limit {
				break
			}
			if s.needsRenewal(e) {
				due = append(due, e)
			}
		}
		return due
	})
}

// WithName returns the valid certificates of a tenant that hold a DNS name, or a client's URI.
func (v *Inventory) WithName(ctx context.Context, tenant site.Tenant, name string) ([]Status, error) {
	f := v.folder(tenant.ID)
	found, err := f.search(ctx, tenant,
		func(c *contents) bool { return c.mayHold(name) },
		func(leaf *x509.Certificate) bool { return slices.Contains(site.NamesOf(leaf), name) })
	if err != nil {
		return nil, err
	}
	return f.statuses(ctx, func(*snapshot) []*entry { return found })
}

// Get returns one of a tenant's certificates. Another tenant's gets the same answer as an unknown one.
func (v *Inventory) Get(ctx context.Context, tenant site.TenantID, serial revocation.Serial) (Status, error) {
	found, err := v.folder(tenant).statuses(ctx, func(s *snapshot) []*entry {
		if e := s.find(serial); e != nil {
			return []*entry{e}
		}
		return nil
	})
	switch {
	case err != nil:
		return Status{}, err
	case len(found) == 0:
		return Status{}, refusal.NotFound("the tenant has no certificate %s: list certs/ to see those that it has", serial)
	}
	return found[0], nil
}

// Owner returns the tenant, deleted or not, that a serial number names, and whether it is among that tenant's records.
func (v *Inventory) Owner(ctx context.Context, serial revocation.Serial) (tenant site.TenantID, found bool, err error) {
	if err := v.discover(ctx); err != nil {
		return tenant, false, err
	}
	// A serial number starts with its tenant's ID.
	if digits := 2 * len(tenant); len(serial) < digits || tenant.UnmarshalText([]byte(serial[:digits])) != nil {
		return tenant, false, nil //nolint:nilerr // It is then no tenant's.
	}
	v.mu.Lock()
	f := v.folders[tenant]
	v.mu.Unlock()
	if f != nil {
		err = f.withIndex(ctx, func(x *index) error {
			found = x.find(serial) != nil
			return nil
		})
	}
	return tenant, found, err
}

// statuses reads the certificates that pick returns. pick must not return a part of the index itself.
func (f *folder) statuses(ctx context.Context, pick func(*snapshot) []*entry) ([]Status, error) {
	var entries []*entry
	var known, found []Status
	err := f.view(ctx, func(s *snapshot) {
		entries = pick(s)
		for _, e := range entries {
			status := Status{Issuer: e.issuer, IssuedAt: time.Unix(0, e.issuedAt), State: s.state(e)}
			status.Revocation, _ = s.revocations.Find(e.issuer, e.serial)
			if successor := s.successor(e); successor != nil {
				status.ReplacedBy = successor.serial
			}
			known = append(known, status)
		}
	})
	if err != nil {
		return nil, err
	}
	err = f.readRecords(ctx, entries, func(i int, leaf *x509.Certificate, by site.Requester) {
		known[i].Leaf, known[i].RequestedBy = leaf, by
		found = append(found, known[i])
	})
	return found, err
}

func (s *snapshot) state(e *entry) State {
	switch {
	case e.revoked(s.revocations):
		return Revoked
	case e.expired(s.now):
		return Expired
	}
	return Valid
}
