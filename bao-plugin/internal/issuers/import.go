package issuers

import (
	"context"
	"crypto"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// Import is a CA that was held elsewhere.
type Import struct {
	Usage api.Usage
	Key   crypto.Signer
	Certs []*x509.Certificate
	// CRL is its last one, or nil.
	CRL *x509.RevocationList
	// Active says whether it signs from now on. If nil, it does unless the CA that signs has a later start, so that
	// the order of a rebuild's imports does not matter.
	Active *bool
}

// KeepCRL makes a CRL's entries and number durable for an issuer that may not be stored yet. It can be repeated.
type KeepCRL func(ctx context.Context, issuer *ca.Issuer, crl *x509.RevocationList) error

// Import adds an issuer, or gives one that is here its chain and CRL again. A CSR that is out stays out.
func (s *Store) Import(ctx context.Context, config site.Config, in Import, keep KeepCRL, now time.Time) (Issuer, error) {
	if err := ca.CheckImported(in.Key, in.Certs); err != nil {
		return Issuer{}, err
	}
	issuer, err := ca.Accept(in.Key, in.Certs, in.Usage, config, now)
	if err != nil {
		return Issuer{}, err
	}
	if in.CRL != nil {
		if err := issuer.CheckCRL(in.CRL); err != nil {
			return Issuer{}, fmt.Errorf("crl: %w", err)
		}
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	state, err := s.ceremony(ctx, in.Usage)
	if err != nil {
		return Issuer{}, err
	}
	if err := s.checkIdentity(ctx, issuer); err != nil {
		return Issuer{}, err
	}
	active, err := s.shouldSign(ctx, state, issuer, in.Active)
	if err != nil {
		return Issuer{}, err
	}

	// The revocations go first: a stored issuer has a CRL, which must never lack them.
	if in.CRL != nil {
		if err := keep(ctx, issuer, in.CRL); err != nil {
			return Issuer{}, err
		}
	}
	defer s.Invalidate()
	if err := s.putIssuer(ctx, in.Key, issuer); err != nil {
		return Issuer{}, err
	}
	if active && state.Active != issuer.ID {
		state.Active = issuer.ID
		if err := store.Put(ctx, s.storage, ceremonyKey(in.Usage), &state); err != nil {
			return Issuer{}, err
		}
	}
	return Issuer{issuer, active}, nil
}

func (s *Store) shouldSign(ctx context.Context, state ceremony, issuer *ca.Issuer, asked *bool) (bool, error) {
	signs := state.Active == issuer.ID
	switch {
	case asked != nil && !*asked && signs:
		return false, refusal.Invalid("active: this CA signs now, and no other would: leave active out, and import or certify the next CA")
	case asked != nil:
		return *asked, nil
	case signs, state.Active == "":
		return true, nil
	}
	current, err := s.Active(ctx, issuer.Usage)
	if err != nil {
		return false, err
	}
	return !issuer.Chain[0].NotBefore.Before(current.Chain[0].NotBefore), nil
}
