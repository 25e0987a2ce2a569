package pebblestore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// The version of the layout in the package comment. It is a file beside the database, so that a newer one is refused
// before Pebble touches anything.
const (
	formatFile = "TENANTZONE-FORMAT"
	format     = "1\n"
)

func openChecked(fsys vfs.FS, dir string, logf func(string, ...any)) (*pebble.DB, error) {
	path := fsys.PathJoin(dir, formatFile)
	stored, err := readFile(fsys, path)
	fresh := errors.Is(err, fs.ErrNotExist)
	if err != nil && !fresh {
		return nil, err
	}
	if !fresh && stored != format {
		return nil, fmt.Errorf("they have format %q, and this release reads %q: run the release that wrote them", stored, format)
	}
	db, err := pebble.Open(dir, &pebble.Options{
		FS: fsys,
		// Named, so that a new Pebble does not move the files past what the previous release can open.
		FormatMajorVersion: pebble.FormatValueSeparation,
		ErrorIfNotExists:   !fresh,
		Logger:             logger{logf},
		// Queries never read the store, so it can compact less often than Pebble's defaults have it.
		MemTableSize: 8 << 20, L0CompactionThreshold: 16, L0StopWritesThreshold: 64,
	})
	if err != nil {
		return nil, err
	}
	if fresh {
		if err := writeFile(fsys, dir, path, format); err != nil {
			return nil, errors.Join(err, db.Close())
		}
	}
	return db, nil
}

func readFile(fsys vfs.FS, path string) (string, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return "", err
	}
	b, err := io.ReadAll(io.LimitReader(f, 64))
	return string(b), errors.Join(err, f.Close())
}

// writeFile makes path whole or not at all, and durable.
func writeFile(fsys vfs.FS, dir, path, content string) error {
	f, err := fsys.Create(path+".new", vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = io.WriteString(f, content)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := fsys.Rename(path+".new", path); err != nil {
		return err
	}
	d, err := fsys.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// logger passes on Pebble's errors, and drops its notes on compactions.
type logger struct{ logf func(string, ...any) }

func (logger) Infof(string, ...any)                {}
func (l logger) Errorf(format string, args ...any) { l.logf(format, args...) }
func (l logger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
