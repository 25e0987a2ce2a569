package certificates

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

const (
	maxHolders = 100
	// holdTries is how often a request signs, if each certificate that it gets is revoked before it can hold it.
	holdTries = 3
)

var (
	holderText = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)
	errRevoked = refusal.Invalid("the certificate is revoked, so it takes no holder: sign again for a new one")
)

// Holder is a caller's own name for one user of a certificate. Equal requests get the same certificate, and their senders
// cannot see each other, so only the engine can tell when the last of them is done with it. A holder grants nothing.
type Holder string

// ParseHolder returns no holder for empty text.
func ParseHolder(text string) (Holder, error) {
	if text != "" && !holderText.MatchString(text) {
		return "", refusal.Invalid("%s cannot name a holder: use 1 to 64 ASCII letters, digits and . _ -", refusal.Quote(text))
	}
	return Holder(text), nil
}

// SignFor is Sign, and notes the holder, if there is one, in the certificate's record.
func (s Signer) SignFor(ctx context.Context, session *tenancy.Session, input profile.Input, holder Holder) (Signed, error) {
	for try := 1; ; try++ {
		signed, err := s.Sign(ctx, session, input)
		if err != nil || holder == "" {
			return signed, err
		}
		// The last holder of a reused certificate may let go just now. The next try then signs a new one.
		_, err = s.Inventory.Hold(ctx, session.Tenant.ID, revocation.SerialOf(signed.X509.SerialNumber), holder)
		if !errors.Is(err, errRevoked) || try == holdTries {
			return signed, err
		}
	}
}

// Hold adds a holder to one of a tenant's certificates, and returns how many it has. A known holder costs no write.
func (v *Inventory) Hold(ctx context.Context, tenant site.TenantID, serial revocation.Serial, holder Holder) (int, error) {
	f := v.folder(tenant)
	unlock, err := f.revoking.Lock(ctx, serial)
	if err != nil {
		return 0, err
	}
	defer unlock()
	key, stored, state, err := f.recordOf(ctx, serial)
	switch {
	case err != nil:
		return 0, err
	case stored == nil:
		return 0, refusal.NotFound("the tenant has no certificate %s: list certs/ to see those that it has", serial)
	case state == Revoked:
		return 0, errRevoked
	case slices.Contains(stored.Holders, holder):
		return len(stored.Holders), nil
	case len(stored.Holders) >= maxHolders:
		return 0, refusal.Limit("certificate %s has %d holders, which is the most: ask for one with another key", serial, maxHolders)
	}
	stored.Holders = append(stored.Holders, holder)
	return len(stored.Holders), store.Put(ctx, f.storage, key, stored)
}

// letGo takes a request's holder off its certificate, and returns how many others keep that from being revoked, and its
// state. The last holder stays in the record, so that its revocation is the only write. The caller must hold f.revoking.
func (f *folder) letGo(ctx context.Context, request RevokeRequest) (others int, state State, err error) {
	if request.Holder == "" || request.Reason == revocation.KeyCompromise { // No holder is served by a key that is out.
		return 0, "", nil
	}
	key, stored, state, err := f.recordOf(ctx, revocation.SerialOf(request.Leaf.SerialNumber))
	if err != nil || stored == nil || state == Revoked {
		return 0, state, err
	}
	before := len(stored.Holders)
	stored.Holders = slices.DeleteFunc(stored.Holders, func(holder Holder) bool { return holder == request.Holder })
	others = len(stored.Holders)
	if others == 0 || others == before {
		return others, state, nil
	}
	return others, state, store.Put(ctx, f.storage, key, stored)
}

// recordOf returns a nil record for an unknown certificate. The caller must hold f.revoking, which keeps the record from
// being deleted, so that writing it back cannot revive it.
func (f *folder) recordOf(ctx context.Context, serial revocation.Serial) (key string, stored *record, state State, err error) {
	err = f.view(ctx, func(s *snapshot) {
		if e := s.find(serial); e != nil {
			key, state = f.prefix+e.name, s.state(e)
		}
	})
	if err != nil || key == "" {
		return "", nil, "", err
	}
	stored, err = store.Get[record](ctx, f.storage, key)
	return key, stored, state, err
}

// GetWithin is Get for a caller that may be a workload, which is kept to the certificates that it could revoke.
// It does not learn who else has asked for one.
func (v *Inventory) GetWithin(ctx context.Context, session *tenancy.Session, serial revocation.Serial) (Status, error) {
	status, err := v.Get(ctx, session.Tenant.ID, serial)
	if err != nil {
		return Status{}, err
	}
	if err := checkRoles(session, status.Leaf); err != nil {
		return Status{}, err
	}
	if session.Workload != nil && status.RequestedBy.EntityID != session.Workload.EntityID {
		status.RequestedBy = site.Requester{}
	}
	return status, nil
}
