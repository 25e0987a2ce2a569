package certstore

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

const (
	trustFormat    = 1
	trustExtension = "trust"
)

// Trust is the record of a directory that holds the client CAs and their CRLs, for a server that checks clients.
type Trust struct {
	Format    int       `json:"format"`
	Directory string    `json:"directory"`
	Authority Authority `json:"authority"`
	Exec      string    `json:"exec,omitempty"`

	// CAs is in PEM: the client CA that signs, and then earlier ones whose certificates may still be in use.
	CAs string `json:"cas"`
	// Anchor is in PEM too. It is what lets OpenSSL trust CAs and nothing above them.
	Anchor string `json:"anchor"`
	// ReloadOwed says that Exec has not succeeded since the files changed.
	ReloadOwed bool `json:"reload_owed,omitempty"`
}

// LockTrust waits until no other run is changing a directory's Trust, and then returns it, or nil.
func (s *Store) LockTrust(ctx context.Context, directory string) (trust *Trust, unlock func(), err error) {
	unlock, err = s.lock(ctx, s.path(directory, trustExtension+"-lock"))
	if err != nil {
		return nil, nil, err
	}
	trust, err = s.readTrust(s.path(directory, trustExtension))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		unlock()
		return nil, nil, err
	}
	return trust, unlock, nil
}

// Trusts returns those that can be read, and an error for each of the others.
func (s *Store) Trusts() (trusts []*Trust, unread []error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, []error{err}
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return filepath.Ext(entry.Name()) != "."+trustExtension })
	for _, entry := range entries {
		trust, err := s.readTrust(filepath.Join(s.dir, entry.Name()))
		if err != nil {
			unread = append(unread, err)
		} else {
			trusts = append(trusts, trust)
		}
	}
	return trusts, unread
}

func (s *Store) readTrust(path string) (*Trust, error) {
	text, err := textfile.Read(path, maxRecord)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkWriters(s.dir, false), checkWriters(path, false)); err != nil {
		return nil, err
	}
	var trust Trust
	err = json.Unmarshal([]byte(text), &trust)
	switch {
	case trust.Format > trustFormat:
		return nil, fault.Attention("%s has format %d, and this tenantctl reads %d: upgrade it", path, trust.Format, trustFormat)
	case err != nil || trust.Format != trustFormat || s.path(trust.Directory, trustExtension) != path:
		return nil, fault.Attention("%s is damaged: delete it, and run tenantctl cert trust again", path)
	}
	return &trust, nil
}

// PutTrust stores a Trust durably. The caller holds its lock.
func (s *Store) PutTrust(trust *Trust) error {
	trust.Format = trustFormat
	return s.writeJSON(s.path(trust.Directory, trustExtension), trust)
}

// DeleteTrust forgets a directory. The caller holds its lock.
func (s *Store) DeleteTrust(directory string) error {
	if s.DryRun {
		return nil
	}
	return os.Remove(s.path(directory, trustExtension))
}

// ReloadTrust runs a Trust's command, notes its success, and returns what it printed. The caller holds its lock.
func (s *Store) ReloadTrust(ctx context.Context, trust *Trust) (string, error) {
	if s.DryRun {
		return "", nil
	}
	output, err := s.run(ctx, trust.Exec, []string{trust.Directory}, nil)
	if err != nil {
		return output, err
	}
	trust.ReloadOwed = false
	return output, s.PutTrust(trust)
}
