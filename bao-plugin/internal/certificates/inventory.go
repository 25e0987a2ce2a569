// Package certificates stores every certificate before it is returned, and follows it to its end: it finds the one that
// answers a repeated request, says which need renewing, picks those to revoke, and deletes those that have lapsed.
//
// A new certificate costs one write and no read. That is possible because a record's name holds all that an index
// would: one listing of a tenant's folder, on its first request, says which certificates it has, for which requests,
// and when they end.
package certificates

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// Prefix is where the records are, as
// <tenant ID>/<serial>.<issued, in ns>.<not after, in s>.<names>.<request>.<issuer ID>.<key ID>[.<workload>].
const Prefix = "certs/"

// Inventory is safe for concurrent use. Only one Inventory may write to a storage at a time.
type Inventory struct {
	storage     store.Storage
	now         func() time.Time
	revocations *revocation.Ledger
	recent      recent

	// A request's turn is held from looking for a certificate, or for its revocation, to storing one, so that equal
	// requests that arrive together get the same. Requests share turns by fingerprint, or by serial number. A turn is
	// taken before a folder's locks.
	turns, revokeTurns [256]sync.Mutex

	discovering sync.Mutex
	discovered  bool // Whether folders has every folder that is in storage.

	mu      sync.Mutex
	folders map[site.TenantID]*folder
}

// New returns the inventory in a storage.
func New(storage store.Storage, now func() time.Time) *Inventory {
	return &Inventory{storage: storage, now: now, revocations: revocation.New(storage, now), folders: map[site.TenantID]*folder{}}
}

// Revocations returns the ledger, for its CRLs and counts. Revoke through the inventory.
func (v *Inventory) Revocations() *revocation.Ledger { return v.revocations }

// Invalidate notes that a key under Prefix or revocation.Prefix has changed in storage.
func (v *Inventory) Invalidate(key string) {
	if strings.HasPrefix(key, revocation.Prefix) {
		v.revocations.Invalidate()
		v.dropSummaries()
		return
	}
	id, _, _ := strings.Cut(strings.TrimPrefix(key, Prefix), "/")
	var tenant site.TenantID
	if tenant.UnmarshalText([]byte(id)) != nil {
		return
	}
	f := v.folder(tenant)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.index, f.summary = nil, nil
}

// Obtain returns the stored certificate that answers a request, or else issues and stores one. It is the only path to
// a signature.
func (v *Inventory) Obtain(ctx context.Context, request *profile.Request) (cert *profile.Certificate, reused bool, err error) {
	fingerprint := request.Fingerprint()
	e := &entry{
		names: hex.EncodeToString(fingerprint.Names[:]), request: hex.EncodeToString(fingerprint.Request[:]),
		issuer: request.Issuer().ID, key: hex.EncodeToString(request.KeyID()),
	}
	if entity := request.Workload(); entity != "" {
		sum := sha256.Sum256([]byte(entity))
		e.workload = hex.EncodeToString(sum[:8])
	}
	if request.Reusable() {
		turn := &v.turns[fingerprint.Request[0]]
		turn.Lock()
		defer turn.Unlock()
	}
	f := v.folder(request.Tenant())
	f.changing.RLock()
	defer f.changing.RUnlock()

	if request.Reusable() {
		if cert, err := v.reuse(ctx, f, request, e); cert != nil || err != nil {
			return cert, cert != nil, err
		}
	}
	cert, err = v.issue(ctx, f, request, e)
	return cert, false, err
}

func (v *Inventory) reuse(ctx context.Context, f *folder, request *profile.Request, wanted *entry) (*profile.Certificate, error) {
	var newest *entry
	err := v.view(ctx, f, func(s *standing) {
		if e := s.newest[wanted.request]; e != nil && !e.expired(s.now) && !e.revoked(s.revocations) && !s.barred[e.key] {
			newest = e
		}
	})
	if newest == nil {
		return nil, err
	}
	der := v.recent.get(newest)
	if der == nil {
		stored, err := store.Get[record](ctx, v.storage, f.prefix+newest.name)
		if stored == nil {
			return nil, err
		}
		der = stored.Certificate
		v.recent.put(newest, der)
	}
	return request.Reuse(der, time.Unix(0, newest.issuedAt), v.now())
}

// issue completes e from the certificate that it signs.
func (v *Inventory) issue(ctx context.Context, f *folder, request *profile.Request, e *entry) (*profile.Certificate, error) {
	if err := v.reserve(ctx, f, e, request.MaxCerts()); err != nil {
		return nil, err
	}
	cert, err := request.Issue(v.now())
	if err == nil {
		e.serial, e.issuedAt, e.notAfter = revocation.SerialOf(cert.X509.SerialNumber), cert.IssuedAt.UnixNano(), cert.X509.NotAfter.Unix()
		e.name = e.format()
		err = store.Put(ctx, v.storage, f.prefix+e.name, &record{Certificate: cert.X509.Raw, Issuer: e.issuer})
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reserved = slices.DeleteFunc(f.reserved, func(other *entry) bool { return other == e })
	if cert == nil {
		return nil, err
	}
	if err := f.written(err, func(x *index) { x.add(e) }); err != nil {
		return nil, err
	}
	return cert, nil
}

// reserve takes a place under max_certs. A revoked certificate keeps its place until it ends, which bounds what one
// tenant can add to the CRL that all share.
func (v *Inventory) reserve(ctx context.Context, f *folder, e *entry, limit int) error {
	return v.withIndex(ctx, f, func(x *index) error {
		if x.barred[e.key] {
			return fmt.Errorf("%w: %w", profile.ErrCSR, refusal.New(api.CodeKeyCompromised, "this key was reported as compromised, and is not signed again: make a new key, and a CSR for it"))
		}
		if count := len(unexpired(x.byEnd, v.now())) + len(f.reserved); limit > 0 && count >= limit {
			return refusal.Limit("the tenant has %d unexpired certificates, revoked ones included, and max_certs is %d: wait for one to end, or ask the operator to raise max_certs", count, limit)
		}
		if e.workload != "" && limit > 0 {
			count := len(unexpired(x.byWorkload[e.workload], v.now()))
			for _, other := range f.reserved {
				if other.workload == e.workload {
					count++
				}
			}
			if count >= site.WorkloadLimit(limit) {
				return refusal.Limit("this entity has %d unexpired certificates, and one workload may have a tenth of max_certs: wait for one to end, or ask the operator to raise max_certs", count)
			}
		}
		f.reserved = append(f.reserved, e)
		return nil
	})
}
