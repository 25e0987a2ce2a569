package certstore

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/statefile"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
)

const maxRecord = 1 << 20

// Store is the records in one state directory. Each is replaced whole, so reading needs no lock.
type Store struct {
	// DryRun makes the store accept every change and command, and carry out none.
	DryRun bool

	dir string
}

// Open writes nothing. It refuses a place that a user other than this one or root could write, since records hold commands.
func Open(stateDir string) (*Store, error) {
	if stateDir == "" {
		return nil, fault.Usage("there is no place for the records of certificates: set --state-dir")
	}
	dir, err := certdir.Resolve(filepath.Join(stateDir, "certs"))
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir}
	return s, s.checkPlace()
}

func (s *Store) checkPlace() error {
	for path := s.dir; ; path = filepath.Dir(path) {
		// In a sticky directory such as /tmp, nobody can replace another's entry.
		if err := checkWriters(path, path != s.dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if path == filepath.Dir(path) {
			return nil
		}
	}
}

func (s *Store) path(key, extension string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(s.dir, fmt.Sprintf("%x.%s", sum[:16], extension))
}

// Lock waits until no other run is changing a directory's record, and then returns the record, or nil.
func (s *Store) Lock(ctx context.Context, directory string) (record *Record, unlock func(), err error) {
	unlock, err = s.lock(ctx, s.path(directory, "lock"))
	if err != nil {
		return nil, nil, err
	}
	record, err = s.Get(directory)
	if err != nil {
		unlock()
	}
	return record, unlock, err
}

func (s *Store) lock(ctx context.Context, path string) (unlock func(), err error) {
	if s.DryRun {
		return func() {}, nil
	}
	if err := os.MkdirAll(filepath.Dir(s.dir), 0o755); err != nil {
		return nil, fmt.Errorf("%w: choose another --state-dir", err)
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w: choose another --state-dir", err)
	}
	if err := s.checkPlace(); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for another tenantctl to release %s: %w", path, err)
	}
	return func() { _ = lock.Close() }, nil
}

// Get returns a directory's record, or nil.
func (s *Store) Get(directory string) (*Record, error) {
	record, err := s.read(s.path(directory, "json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return record, err
}

// All returns the records that can be read, by directory, and an error for each of the others.
func (s *Store) All() (records []*Record, unread []error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, []error{err}
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		record, err := s.read(filepath.Join(s.dir, entry.Name()))
		if err != nil {
			unread = append(unread, err)
		} else {
			records = append(records, record)
		}
	}
	slices.SortFunc(records, func(a, b *Record) int { return strings.Compare(a.Directory, b.Directory) })
	return records, unread
}

func (s *Store) read(path string) (*Record, error) {
	if err := errors.Join(checkWriters(s.dir, false), checkWriters(path, false)); err != nil {
		return nil, err
	}
	text, err := textfile.Read(path, maxRecord)
	if err != nil {
		return nil, err
	}
	record, err := parse(text)
	if err == nil && s.path(record.Directory, "json") != path {
		err = errors.New("is another directory's record: delete it, and request the certificate again")
	}
	if err != nil {
		return nil, fault.Attention("%s %w", path, err)
	}
	return record, nil
}

func parse(text string) (*Record, error) {
	var record Record
	err := json.Unmarshal([]byte(text), &record)
	switch {
	case record.Format > serviceFormat:
		return nil, fmt.Errorf("has format %d, and this tenantctl reads %d: upgrade it", record.Format, serviceFormat)
	case err == nil && (record.Format != record.Request.format() || !filepath.IsAbs(record.Directory) || len(record.Request.Names) == 0):
		err = errors.New("it lacks its format, directory or names")
	}
	if err != nil {
		return nil, fmt.Errorf("is damaged (%w): delete it, and request the certificate again", err)
	}
	return &record, nil
}

// Put stores a record durably. The caller holds its lock.
func (s *Store) Put(record *Record) error {
	record.Format = record.Request.format()
	return s.writeJSON(s.path(record.Directory, "json"), record)
}

func (s *Store) writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return s.write(path, append(data, '\n'))
}

func (s *Store) write(path string, data []byte) error {
	if s.DryRun {
		return nil
	}
	return statefile.Replace(path, data)
}

// Change edits a directory's record under its lock, if there is one, and stores it if edit returns true.
func (s *Store) Change(ctx context.Context, directory string, edit func(*Record) bool) error {
	record, unlock, err := s.Lock(ctx, directory)
	if err != nil {
		return err
	}
	defer unlock()
	if record == nil || !edit(record) {
		return nil
	}
	return s.Put(record)
}

// Delete forgets a directory. The caller holds its lock.
func (s *Store) Delete(directory string) error {
	if s.DryRun {
		return nil
	}
	return os.Remove(s.path(directory, "json"))
}
