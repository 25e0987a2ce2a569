package issuers

import (
	"bytes"
	"context"
	"crypto"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// Issuer is a CA that the engine holds. Of each usage, only the active one signs certificates; each signs its own CRL.
type Issuer struct {
	*ca.Issuer
	Active bool
}

// Issuers returns every issuer in order of ID, and none before the first ceremony has ended. Callers share the list, and
// must not change it.
func (s *Store) Issuers(ctx context.Context) ([]Issuer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all != nil {
		return s.all, nil
	}
	all := []Issuer{}
	for _, usage := range usages {
		some, err := s.load(ctx, usage)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	slices.SortFunc(all, func(a, b Issuer) int { return strings.Compare(a.ID, b.ID) })
	s.all = all
	return all, nil
}

func (s *Store) load(ctx context.Context, usage api.Usage) ([]Issuer, error) {
	state, err := s.ceremony(ctx, usage)
	if err != nil {
		return nil, err
	}
	ids, err := s.storage.List(ctx, issuersPrefix(usage))
	if err != nil {
		return nil, fmt.Errorf("listing the issuers in storage: %w", err)
	}
	all := make([]Issuer, len(ids))
	for i, id := range ids {
		key, chain, err := s.issuer(ctx, usage, id)
		if err != nil {
			return nil, err
		}
		all[i].Issuer, err = ca.NewIssuer(key, chain, usage)
		if err != nil {
			return nil, err
		}
		all[i].Active = id == state.Active
	}
	return all, nil
}

// Issuer returns one issuer, and refuses an unknown ID. Once the cache is filled, neither costs a read from storage.
func (s *Store) Issuer(ctx context.Context, id string) (Issuer, error) {
	all, err := s.Issuers(ctx)
	if err != nil {
		return Issuer{}, err
	}
	for _, issuer := range all {
		if issuer.ID == id {
			return issuer, nil
		}
	}
	return Issuer{}, refusal.NotFound("there is no issuer %s: list issuers for the IDs, or import its key at config/ca", refusal.Quote(id))
}

// SignerOf returns the issuer that signed a certificate.
func (s *Store) SignerOf(ctx context.Context, leaf *x509.Certificate) (Issuer, error) {
	all, err := s.Issuers(ctx)
	if err != nil {
		return Issuer{}, err
	}
	for _, issuer := range all {
		if leaf.CheckSignatureFrom(issuer.Chain[0]) == nil {
			return issuer, nil
		}
	}
	return Issuer{}, refusal.Invalid("certificate: none of the engine's issuers signed it: " +
		"revoke it where it was issued, or import that CA at config/ca")
}

// IssuerOrActive is Issuer, but for the empty ID it returns the issuer that signs for a usage.
func (s *Store) IssuerOrActive(ctx context.Context, id string, usage api.Usage) (*ca.Issuer, error) {
	if id == "" {
		return s.Active(ctx, usage)
	}
	issuer, err := s.Issuer(ctx, id)
	return issuer.Issuer, err
}

// IssuerOf returns the issuer that signed a CRL. It refuses a CRL that is not a full one by an issuer of this mount.
func (s *Store) IssuerOf(ctx context.Context, crl *x509.RevocationList) (Issuer, error) {
	all, err := s.Issuers(ctx)
	if err != nil {
		return Issuer{}, err
	}
	if err := ca.CheckCRLAlgorithm(crl); err != nil {
		return Issuer{}, err
	}
	for _, issuer := range all {
		if issuer.Signed(crl) {
			return issuer, issuer.CheckCRL(crl)
		}
	}
	return Issuer{}, refusal.Invalid("no issuer of this mount signed this CRL from %s, so it is damaged or another CA's: "+
		"send a copy of issuer/<id>/crl/pem, or import that CA with its CRL at config/ca", refusal.Quote(crl.Issuer.String()))
}

// checkIdentity keeps one subject and key identifier to one key, since clients find a leaf's issuer and CRL by those.
// It also keeps the CAs of the two usages apart.
func (s *Store) checkIdentity(ctx context.Context, issuer *ca.Issuer) error {
	all, err := s.Issuers(ctx)
	if err != nil {
		return err
	}
	own := issuer.Chain[0]
	for _, other := range all {
		if other.Usage != issuer.Usage {
			if err := issuer.CheckApart(other.Issuer); err != nil {
				return err
			}
		}
		alike := bytes.Equal(own.RawSubject, other.Chain[0].RawSubject) && bytes.Equal(own.SubjectKeyId, other.Chain[0].SubjectKeyId)
		switch {
		case other.ID == issuer.ID && !alike:
			return refusal.Invalid(
				"this gives the CA's key another subject or key identifier, and its certificates would not chain to it: " +
					"keep both, or start with a new key at intermediate/generate/internal")
		case other.ID != issuer.ID && alike:
			return refusal.Invalid("clients could not tell this CA from issuer %s, as neither the subject nor a key identifier differs: "+
				"have it signed with subjectKeyIdentifier=hash", other.ID)
		}
	}
	return nil
}

func (s *Store) putIssuer(ctx context.Context, key crypto.Signer, issuer *ca.Issuer) error {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return fmt.Errorf("encoding the CA's key: %w", err)
	}
	record := issuerRecord{Key: der}
	for _, cert := range issuer.Chain {
		record.Chain = append(record.Chain, cert.Raw)
	}
	return store.Put(ctx, s.storage, issuersPrefix(issuer.Usage)+issuer.ID, &record)
}
