package certstore

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// AccountPath is the file with the key of a tenant's account at an ACME CA.
func (s *Store) AccountPath(a Authority) string {
	return s.path(a.Address+"\n"+a.Tenant, "account.key")
}

// AccountKey returns an account's key, or nil.
func (s *Store) AccountKey(a Authority) (*keypair.Key, error) {
	path := s.AccountPath(a)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !platform.IsPrivate(path, info):
		return nil, fault.Attention("other users may use %s, the key of the account at %s: run chmod 600 on it", path, a.Address)
	}
	text, err := textfile.Read(path, maxRecord)
	if err != nil {
		return nil, err
	}
	key, err := keypair.ParseKey(text)
	if err != nil {
		return nil, fault.Attention("%s is for the account at %s, and %w: restore it, or delete it for a new account", path, a.Address, err)
	}
	return key, nil
}

// UseAccount gives work an account's key, which is made and saved if there is none. Runs take turns, since a CA may
// give two of them the same challenge, and the first to finish would remove the other's answer.
func (s *Store) UseAccount(ctx context.Context, a Authority, work func(*keypair.Key) error) error {
	unlock, err := s.lock(ctx, s.AccountPath(a)+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	key, err := s.AccountKey(a)
	if err != nil {
		return err
	}
	if key == nil {
		key, err = keypair.Generate(keypair.EC)
		if err != nil {
			return err
		}
		if err := s.write(s.AccountPath(a), []byte(key.PEM)); err != nil {
			return err
		}
	}
	return work(key)
}

// ReplaceAccountKey saves a new key of another type for an account, and keeps a copy of the old one beside it.
// Call it from the work of UseAccount.
func (s *Store) ReplaceAccountKey(a Authority, old *keypair.Key, kind keypair.Type) (*keypair.Key, error) {
	key, err := keypair.Generate(kind)
	if err != nil {
		return nil, err
	}
	if err := s.write(s.AccountPath(a)+".replaced", []byte(old.PEM)); err != nil {
		return nil, err
	}
	return key, s.write(s.AccountPath(a), []byte(key.PEM))
}
