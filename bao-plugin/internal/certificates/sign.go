package certificates

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// Signer is the one way to a certificate, for the sign paths and for ACME.
type Signer struct {
	Issuers   *issuers.Store
	Inventory *Inventory
}

// Signed is the certificate that answers a request.
type Signed struct {
	*profile.Certificate
	Issuer *ca.Issuer
	// Reused is true for an earlier certificate that is returned again.
	Reused bool
}

// Sign checks a request against the profile, and returns a certificate that is already stored.
func (s Signer) Sign(ctx context.Context, session *tenancy.Session, input profile.Input) (Signed, error) {
	if err := session.Tenant.CheckActive(); err != nil {
		return Signed{}, err
	}
	// Validate checks this too, but a tenant that may have no clients should not be sent after their CA.
	if err := session.Tenant.CheckUsage(input.Usage); err != nil {
		return Signed{}, err
	}
	issuer, err := s.Issuers.Active(ctx, cmp.Or(input.Usage, api.UsageServer))
	if err != nil {
		return Signed{}, err
	}
	input.Workload = session.Workload
	request, err := profile.Validate(input, session.Config, session.Tenant, issuer)
	if err != nil {
		return Signed{}, err
	}
	cert, reused, err := s.Inventory.obtain(ctx, request, session.Requester)
	return Signed{Certificate: cert, Issuer: issuer, Reused: reused}, err
}

// obtain returns the stored certificate that answers a request, or else issues and stores one.
func (v *Inventory) obtain(
	ctx context.Context, request *profile.Request, by site.Requester,
) (cert *profile.Certificate, reused bool, err error) {
	fingerprint := request.Fingerprint()
	e := &entry{
		names: hex.EncodeToString(fingerprint.Names[:]), request: hex.EncodeToString(fingerprint.Request[:]),
		issuer: request.Issuer().ID, key: hex.EncodeToString(request.KeyID()),
	}
	if entity := request.Workload(); entity != "" {
		sum := sha256.Sum256([]byte(entity))
		e.workload = hex.EncodeToString(sum[:8])
	}
	f := v.folder(request.Tenant())
	if request.Reusable() {
		unlock, err := f.signing.Lock(ctx, e.request)
		if err != nil {
			return nil, false, err
		}
		defer unlock()
	}
	f.changing.RLock()
	defer f.changing.RUnlock()

	if request.Reusable() {
		cert, err = v.reuse(ctx, f, request, e)
		if cert != nil || err != nil {
			return cert, cert != nil, err
		}
	}
	cert, err = v.issue(ctx, f, request, e, by)
	return cert, false, err
}

func (v *Inventory) reuse(ctx context.Context, f *folder, request *profile.Request, wanted *entry) (*profile.Certificate, error) {
	var newest *entry
	err := f.view(ctx, func(s *snapshot) {
		if e := s.newest[wanted.request]; e != nil && !e.expired(s.now) && !e.revoked(s.revocations) && !s.isBarred(e.key) {
			newest = e
		}
	})
	if newest == nil {
		return nil, err
	}
	der, cached := v.recent.Get(newest)
	if !cached {
		stored, err := store.Get[record](ctx, v.storage, f.prefix+newest.name)
		if stored == nil {
			return nil, err
		}
		der = stored.Certificate
		if len(der) <= largestRecent {
			v.recent.Add(newest, der)
		}
	}
	return request.Reuse(der, time.Unix(0, newest.issuedAt), v.now())
}

// issue completes e from the certificate that it signs.
func (v *Inventory) issue(
	ctx context.Context, f *folder, request *profile.Request, e *entry, by site.Requester,
) (*profile.Certificate, error) {
	displaced, err := f.reserve(ctx, e, request.MaxCerts())
	if err != nil {
		return nil, err
	}
	if displaced != nil {
		err = f.deleteCertificate(ctx, displaced)
	}
	var cert *profile.Certificate
	if err == nil {
		cert, err = request.Issue(v.now())
	}
	if err == nil {
		e.serial = revocation.SerialOf(cert.X509.SerialNumber)
		e.issuedAt, e.notAfter = cert.IssuedAt.UnixNano(), cert.X509.NotAfter.Unix()
		e.name = e.format()
		e.noteContents(cert.X509, request.Footprint())
		e.noteText(cert.X509, by)
		err = store.Put(ctx, v.storage, f.prefix+e.name, &record{Certificate: cert.X509.Raw, Issuer: e.issuer, RequestedBy: by})
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reserved = slices.DeleteFunc(f.reserved, func(other *entry) bool { return other == e })
	if cert == nil { // Nothing was signed, so nothing was stored.
		return nil, err
	}
	if err := f.noteWrite(err, func(x *index) { x.add(e) }); err != nil {
		return nil, err
	}
	return cert, nil
}
