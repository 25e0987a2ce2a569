package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// The version of the layout in the package comment. It is a file beside the database, so that a newer one is refused
// before Pebble touches anything.
const (
	formatFile = "TENANTZONE-FORMAT"
	format     = "1\n"
	// signedFormat is that of a store which has had a signed zone. Its nodes include proofs, which v0.1.0 would take for names.
	signedFormat = "2\n"
)

var anyFormat = regexp.MustCompile(`^[1-9][0-9]*\n$`)

// directory is the place of a database.
type directory struct {
	fs   vfs.FS
	dir  string
	logf func(string, ...any)
}

func (p directory) path(name string) string { return p.fs.PathJoin(p.dir, name) }

// takeLock takes the lock that Pebble would, and makes the directory if need be.
func (p directory) takeLock() (io.Closer, error) {
	if err := p.fs.MkdirAll(p.dir, 0o755); err != nil {
		return nil, err
	}
	lock, err := p.fs.Lock(p.path("LOCK"))
	if errors.Is(err, syscall.EAGAIN) {
		return nil, errors.New("they are in use by another process: give each server its own data_dir")
	}
	return lock, err
}

// findings is what inspect learns of an undamaged database.
type findings struct {
	fresh   bool   // There is no database yet.
	signed  bool   // It has signedFormat.
	tallied bool   // tallyFile exists.
	commits uint64 // The number of the last commit, if tallied.
}

// inspect checks all of the database, and writes nothing. Opening it for writing would make a loss final.
func (p directory) inspect() (found findings, err error) {
	names, err := p.fs.List(p.dir)
	if err != nil {
		return found, err
	}
	found.tallied = slices.Contains(names, tallyFile)
	if !slices.Contains(names, formatFile) {
		if found.tallied || slices.ContainsFunc(names, isTable) {
			return found, damaged(errors.New(formatFile + " is missing"))
		}
		return findings{fresh: true}, nil
	}
	stored, err := readFile(p.fs, p.path(formatFile))
	switch {
	case err != nil:
		return found, err
	case !anyFormat.MatchString(stored):
		return found, damaged(fmt.Errorf("%s holds %q", formatFile, stored))
	case stored != format && stored != signedFormat:
		return found, fmt.Errorf("they have format %q, and this release reads up to %q: run the release that wrote them",
			stored, signedFormat)
	}
	found.signed = stored == signedFormat
	if found.tallied {
		text, err := readFile(p.fs, p.path(tallyFile))
		if err != nil {
			return found, err
		}
		var ok bool
		found.commits, ok = parseTally(text)
		if !ok {
			return found, fmt.Errorf("%s is damaged, and nothing was changed: delete it to start without the check for lost updates",
				tallyFile)
		}
	}
	err = p.verify(&found)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		err = damaged(err)
	}
	return found, err
}

func damaged(cause error) error {
	mend := "restore a backup, or move the directory away to start with empty zones"
	if errors.Is(cause, errLost) {
		mend = "restore a backup, or delete " + tallyFile + " there to start with what is left"
	}
	return fmt.Errorf("they are damaged (%s), and nothing was changed: %s", strings.Join(strings.Fields(cause.Error()), " "), mend)
}

func (p directory) verify(found *findings) (err error) {
	defer func() {
		if r := recover(); r != nil { // Pebble asserts on some of what it reads
			err = fmt.Errorf("%v", r)
		}
	}()
	options := newOptions(newFuse(p.fs), func(string, ...any) {})
	options.ReadOnly = true
	db, err := pebble.Open(p.dir, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	levels, err := db.SSTables()
	if err != nil {
		return err
	}
	options.EnsureDefaults()
	for _, table := range slices.Concat(levels...) {
		name := table.BackingSSTNum.String() + ".sst"
		if err := p.verifyTable(name, options.MakeReaderOptions()); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if found.tallied {
		found.commits, err = reader{db}.lastCommit(found.commits)
	}
	return err
}

func (p directory) verifyTable(name string, options sstable.ReaderOptions) error {
	f, err := p.fs.Open(p.path(name))
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return errors.Join(err, f.Close())
	}
	table, err := sstable.NewReader(context.Background(), readable, options)
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	return errors.Join(table.ValidateBlockChecksums(), table.Close())
}

func readFile(fsys vfs.FS, path string) (string, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return "", err
	}
	b, err := io.ReadAll(io.LimitReader(f, 64))
	return string(b), errors.Join(err, f.Close())
}
