package pebblestore

import (
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/durable"
)

// The fuse rests on two facts about Pebble, which exports a name for neither. The tests in pebble_test.go watch the real
// Pebble at work, and so fail when a new one differs.

// compactionWrites is the one kind of write whose failure Pebble survives: it drops the output, and tries again later.
const compactionWrites vfs.DiskWriteCategory = "pebble-compaction"

// isTable reports the only files that Pebble reads back while it is open.
func isTable(name string) bool { return strings.HasSuffix(name, ".sst") }

// fuse is the file system that Pebble sees. It keeps failed writes from Pebble, which cannot survive them: a failed write
// to its log or manifest ends the process, in places where no recover helps, and a failed flush stalls commits for ever.
//
// The first failure blows the fuse. The disk then stays as a crash at that point would have left it, and all later writes
// report success without being made. The database can still be read and closed. A caller that needs its write to be
// durable calls blown afterwards.
type fuse struct {
	vfs.FS
	tables *vfs.MemFS // flushed since the fuse blew, by base name: they are all that Pebble reads back
	cause  atomic.Pointer[error]
	busy   sync.RWMutex // held for reading by every change to the disk
}

func newFuse(disk vfs.FS) *fuse { return &fuse{FS: disk, tables: vfs.NewMem()} }

// blown returns the failure, or nil if every write so far has reached the disk.
func (f *fuse) blown() error {
	if cause := f.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (f *fuse) blow(cause error) { f.cause.CompareAndSwap(nil, &cause) }

// settle waits for the changes that began before the fuse blew.
func (f *fuse) settle() {
	f.busy.Lock()
	defer f.busy.Unlock()
}

// try makes a change to the disk unless the fuse is blown, and reports whether it was made.
func (f *fuse) try(change func() error) bool {
	f.busy.RLock()
	defer f.busy.RUnlock()
	if f.blown() != nil {
		return false
	}
	err := change()
	if err != nil {
		f.blow(err)
	}
	return err == nil
}

func (f *fuse) pretend(change func() error) error {
	f.try(change)
	return nil
}

func (f *fuse) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if category != compactionWrites {
		// Pebble makes the file that points at a new manifest before the manifest's name is durable, and a loss of power
		// could keep the pointer alone. Files are made seldom, so each waits for the names of those before it.
		f.try(func() error { return durable.SyncDir(f.FS, f.PathDir(name)) })
		return f.create(name, func() (vfs.File, error) { return f.FS.Create(name, category) })
	}
	f.busy.RLock()
	defer f.busy.RUnlock()
	if err := f.blown(); err != nil {
		return nil, err
	}
	return f.FS.Create(name, category)
}

func (f *fuse) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.create(name, func() (vfs.File, error) { return f.FS.ReuseForWrite(old, name, category) })
}

func (f *fuse) create(name string, onDisk func() (vfs.File, error)) (vfs.File, error) {
	file := &fusedFile{fuse: f, name: name}
	made := f.try(func() (err error) {
		file.File, err = onDisk()
		return err
	})
	if made {
		return file, nil
	}
	var err error
	file.File, err = vfs.NewMem().Create("stand-in", vfs.WriteCategoryUnspecified)
	return file, err
}

func (f *fuse) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &fusedFile{File: dir, fuse: f, name: name}, nil
}

func (f *fuse) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if table, err := f.tables.Open(f.PathBase(name)); err == nil {
		return table, nil
	}
	return f.FS.Open(name, options...)
}

func (f *fuse) Stat(name string) (vfs.FileInfo, error) {
	if info, err := f.tables.Stat(f.PathBase(name)); err == nil {
		return info, nil
	}
	return f.FS.Stat(name)
}

// Remove may fail: Pebble removes only what it no longer needs, and sometimes what is not there.
func (f *fuse) Remove(name string) (err error) {
	f.try(func() error {
		err = f.FS.Remove(name)
		return nil
	})
	return err
}

func (f *fuse) Rename(old, name string) error {
	return f.pretend(func() error { return f.FS.Rename(old, name) })
}

func (f *fuse) MkdirAll(dir string, mode os.FileMode) error {
	return f.pretend(func() error { return f.FS.MkdirAll(dir, mode) })
}

// Lock takes nothing: the Store holds the lock, across all of its sessions.
func (*fuse) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (f *fuse) Unwrap() vfs.FS { return f.FS }

// fusedFile is a directory, or a file that is written from start to end.
type fusedFile struct {
	vfs.File
	fuse    *fuse
	name    string
	written int64    // to the disk
	table   vfs.File // in fuse.tables
}

func (f *fusedFile) Write(p []byte) (int, error) {
	onDisk := f.fuse.try(func() error {
		_, err := f.File.Write(p)
		return err
	})
	if onDisk {
		f.written += int64(len(p))
		return len(p), nil
	}
	if !isTable(f.name) {
		return len(p), nil
	}
	if f.table == nil {
		table, err := f.fuse.tables.Create(f.fuse.PathBase(f.name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return 0, err
		}
		f.table = table
		// If the start cannot be read back, reads of this table fail on its checksums.
		if start, err := f.fuse.FS.Open(f.name); err == nil {
			_, _ = io.CopyN(table, start, f.written)
			_ = start.Close()
		}
	}
	return f.table.Write(p)
}

func (f *fusedFile) Sync() error     { return f.fuse.pretend(f.File.Sync) }
func (f *fusedFile) SyncData() error { return f.fuse.pretend(f.File.SyncData) }

func (f *fusedFile) SyncTo(length int64) (full bool, _ error) {
	f.fuse.try(func() (err error) {
		full, err = f.File.SyncTo(length)
		return err
	})
	return full, nil
}

// Preallocate is a hint, and the write may fit where it does not.
func (f *fusedFile) Preallocate(offset, length int64) error {
	return f.fuse.pretend(func() error {
		_ = f.File.Preallocate(offset, length)
		return nil
	})
}

func (f *fusedFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.fuse.blow(err)
	}
	if f.table != nil {
		return f.table.Close()
	}
	return nil
}
