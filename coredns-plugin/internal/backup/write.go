package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/durable"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

// parallelSyncs lets the files share the file system's commits.
const parallelSyncs = 32

// Write makes a backup in dir, which must be new. next returns the file of each zone in turn. The files are written and
// synced under another name, so dir is whole or absent, also after a loss of power.
func Write(dir string, takenAt time.Time, zones []store.Info, next func() ([]byte, error)) error {
	dir = filepath.Clean(dir)
	if _, err := os.Lstat(dir); err == nil {
		return fmt.Errorf("%s is already there: name a new directory", dir)
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), "."+filepath.Base(dir)+".partial-")
	if err != nil {
		return fmt.Errorf("cannot make %s: %w", dir, err)
	}
	err = fill(partial, takenAt, zones, next)
	if err == nil {
		err = os.Rename(partial, dir)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(partial))
	}
	return durable.SyncDir(vfs.Default, filepath.Dir(dir))
}

func fill(dir string, takenAt time.Time, zones []store.Info, next func() ([]byte, error)) error {
	m := Manifest{Format: format, TakenAt: takenAt.UTC(), Zones: []Zone{}}
	dirs := map[string]bool{dir: true}
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	for _, info := range zones {
		z := Zone{info, fileFor(info)}
		text, err := next()
		if err != nil {
			return errors.Join(err, group.Wait())
		}
		file := filepath.Join(dir, z.File)
		m.Zones = append(m.Zones, z)
		dirs[filepath.Dir(file)] = true
		group.Go(func() error { return writeFile(file, text) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	text, err := json.MarshalIndent(m, "", "  ")
	if err == nil {
		err = writeFile(filepath.Join(dir, manifestFile), append(text, '\n'))
	}
	for d := range dirs {
		err = errors.Join(err, durable.SyncDir(vfs.Default, d))
	}
	return err
}

func writeFile(file string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	return errors.Join(err, f.Sync(), f.Close())
}
