// Package issuers keeps the CA's keys and chains in storage, and takes them through the ceremony.
package issuers

import (
	"context"
	"crypto"
	"crypto/x509"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// Prefix is where the records are.
const Prefix = "ca/"

var usages = []api.Usage{api.UsageServer, api.UsageClient}

// folder returns where the records of a usage are. A release that knows only servers never looks into the clients' folder,
// so it cannot sign with their CA.
func folder(usage api.Usage) string {
	if usage == api.UsageClient {
		return Prefix + "client/"
	}
	return Prefix
}

func ceremonyKey(usage api.Usage) string { return folder(usage) + "ceremony" }

// issuersPrefix is followed by an issuer's ID.
func issuersPrefix(usage api.Usage) string { return folder(usage) + "issuers/" }

// ceremony says which issuer signs for one usage, and holds the key that waits for its certificate. One write switches both.
type ceremony struct {
	Active  string   `json:"active,omitempty"`
	Pending *pending `json:"pending,omitempty"`
}

type pending struct {
	Spec ca.KeySpec `json:"spec"`
	Key  []byte     `json:"key"` // PKCS #8
	CSR  []byte     `json:"csr"`
}

// issuerRecord stays after another issuer has taken over, since its certificates are still in use.
type issuerRecord struct {
	Key   []byte   `json:"key"` // PKCS #8
	Chain [][]byte `json:"chain"`
}

// Store is safe for concurrent use.
type Store struct {
	storage store.Storage

	// changing is held through each step of the ceremony. Signing does not wait for it.
	changing sync.Mutex

	// mu is held while the cache is filled, so that an invalidation cannot be overtaken by an older read.
	mu     sync.Mutex
	active map[api.Usage]*ca.Issuer // Those that are cached.
	all    []Issuer                 // Nil when not cached.
}

// New returns the issuers in a storage.
func New(storage store.Storage) *Store {
	return &Store{storage: storage, active: map[api.Usage]*ca.Issuer{}}
}

// Invalidate notes that a key under Prefix has changed in storage.
func (s *Store) Invalidate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.active)
	s.all = nil
}

// Active returns the issuer that signs for a usage. It refuses before that usage's first ceremony has ended.
func (s *Store) Active(ctx context.Context, usage api.Usage) (*ca.Issuer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if issuer := s.active[usage]; issuer != nil {
		return issuer, nil
	}
	state, err := s.ceremony(ctx, usage)
	if err != nil {
		return nil, err
	}
	if state.Active == "" {
		return nil, noCA(usage)
	}
	key, chain, err := s.issuer(ctx, usage, state.Active)
	if err != nil {
		return nil, err
	}
	s.active[usage], err = ca.NewIssuer(key, chain, usage)
	return s.active[usage], err
}

func noCA(usage api.Usage) error {
	const mend = "the operator must have the CSR from intermediate/generate/internal signed, " +
		"and write the result to intermediate/set-signed"
	if usage == api.UsageClient {
		return refusal.New(api.CodeNoCA, "the engine has no client CA yet: %s, both with usage=client", mend)
	}
	return refusal.New(api.CodeNoCA, "the engine has no CA yet: %s", mend)
}

// Request returns the CSR that is out, in DER. It makes a key and a CSR if none is out, or if force discards it.
func (s *Store) Request(ctx context.Context, usage api.Usage, config site.Config, asked ca.KeySpec, force bool) ([]byte, error) {
	spec, err := asked.Resolve()
	if err != nil {
		return nil, err
	}
	if err := config.CheckSubject(); err != nil {
		return nil, err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	state, err := s.ceremony(ctx, usage)
	if err != nil {
		return nil, err
	}
	if out := state.Pending; out != nil && !force {
		if asked.Type != "" && spec.Type != out.Spec.Type || asked.Bits != 0 && spec != out.Spec {
			return nil, refusal.Invalid("a CSR is out for another kind of key, %s of %d bits: "+
				"leave out key_type and key_bits to get it again, or add force=true to discard it", out.Spec.Type, out.Spec.Bits)
		}
		return out.CSR, nil
	}
	key, err := spec.Generate()
	if err != nil {
		return nil, fmt.Errorf("making the CA's key: %w", err)
	}
	state.Pending = &pending{Spec: spec}
	state.Pending.Key, err = x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encoding the CA's key: %w", err)
	}
	state.Pending.CSR, err = ca.NewRequest(key, config, usage)
	if err != nil {
		return nil, fmt.Errorf("making the CA's request: %w", err)
	}
	if err := store.Put(ctx, s.storage, ceremonyKey(usage), &state); err != nil {
		return nil, err
	}
	return state.Pending.CSR, nil
}

// SetSigned takes the chain for the CSR that is out, and signs with it from then on. It also takes a chain for the key
// that already signs, so the step can be repeated, and the same key can be certified anew.
func (s *Store) SetSigned(
	ctx context.Context, usage api.Usage, config site.Config, certs []*x509.Certificate, now time.Time,
) (*ca.Issuer, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	state, err := s.ceremony(ctx, usage)
	if err != nil {
		return nil, err
	}
	if err := s.checkNotForOther(ctx, usage, certs); err != nil {
		return nil, err
	}
	key, err := s.keyFor(ctx, usage, state, certs)
	if err != nil {
		return nil, err
	}
	issuer, err := ca.Accept(key, certs, usage, config, now)
	if err != nil {
		return nil, err
	}
	if err := s.checkIdentity(ctx, issuer); err != nil {
		return nil, err
	}

	// The issuer goes first. Until the ceremony names it, it is unused, and the CSR is still out for a retry.
	defer s.Invalidate()
	if err := s.putIssuer(ctx, key, issuer); err != nil {
		return nil, err
	}
	if issuer.ID != state.Active {
		if err := store.Put(ctx, s.storage, ceremonyKey(usage), &ceremony{Active: issuer.ID}); err != nil {
			return nil, err
		}
	}
	return issuer, nil
}

// checkNotForOther names the likely slip: the answer to one usage's CSR, sent with the other usage.
func (s *Store) checkNotForOther(ctx context.Context, usage api.Usage, certs []*x509.Certificate) error {
	other := api.UsageClient
	if usage == api.UsageClient {
		other = api.UsageServer
	}
	state, err := s.ceremony(ctx, other)
	if err != nil || state.Pending == nil {
		return err
	}
	key, err := parseKey(state.Pending.Key)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(certs, func(cert *x509.Certificate) bool { return ca.Certifies(cert, key) }) {
		return refusal.Invalid("this is the certificate for the %s CA's CSR: send it with usage=%[1]s", other)
	}
	return nil
}

// keyFor returns the key that certs should be for: the pending one, unless they are for the active one.
func (s *Store) keyFor(ctx context.Context, usage api.Usage, state ceremony, certs []*x509.Certificate) (crypto.Signer, error) {
	if state.Active != "" {
		key, _, err := s.issuer(ctx, usage, state.Active)
		if err != nil {
			return nil, err
		}
		if state.Pending == nil || slices.ContainsFunc(certs, func(cert *x509.Certificate) bool { return ca.Certifies(cert, key) }) {
			return key, nil
		}
	}
	if state.Pending == nil {
		return nil, refusal.Invalid("no CSR is out, so the engine has no key for this certificate: "+
			"write to intermediate/generate/internal%s, and have that CSR signed", ca.FieldFor(usage))
	}
	return parseKey(state.Pending.Key)
}

func (s *Store) ceremony(ctx context.Context, usage api.Usage) (ceremony, error) {
	state, err := store.Get[ceremony](ctx, s.storage, ceremonyKey(usage))
	if state == nil {
		return ceremony{}, err
	}
	return *state, nil
}

func (s *Store) issuer(ctx context.Context, usage api.Usage, id string) (crypto.Signer, []*x509.Certificate, error) {
	record, err := store.Get[issuerRecord](ctx, s.storage, issuersPrefix(usage)+id)
	if err != nil {
		return nil, nil, err
	}
	if record == nil || len(record.Chain) == 0 {
		return nil, nil, fmt.Errorf("issuer %s is missing from storage: restore the mount from a snapshot", id)
	}
	chain, err := x509.ParseCertificates(slices.Concat(record.Chain...))
	if err != nil {
		return nil, nil, fmt.Errorf("reading the chain of issuer %s: %w", id, err)
	}
	key, err := parseKey(record.Key)
	return key, chain, err
}

func parseKey(der []byte) (crypto.Signer, error) {
	key, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		return nil, fmt.Errorf("reading the CA's key: %w", err)
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("the CA's key is a %T, which cannot sign", key)
	}
	return signer, nil
}
