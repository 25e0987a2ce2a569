package feedcache

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The bucket that describes a file, and its keys.
const (
	metaBucket = "meta"
	formatKey  = "format"
	// bbolt has no checksums on its data. sumKey has the ID of a transaction, and the sum of the checksums of all pools'
	// entries after it. A release that keeps no sum leaves an older ID there.
	sumKey = "sum"
	// keysKey, in feed.db, is the ID of the transaction of keys.db that it rests on. bbolt falls back to the one before,
	// unasked, if the last one's header is damaged, and that could bring back a revoked key.
	keysKey = "keys"
)

var errNewerFormat = errors.New("run the release that wrote it")

// file is a bbolt database with a checksum.
type file struct {
	db   *bbolt.DB
	last uint64 // the ID of the last transaction
	sum  uint64
	keys uint64 // as under keysKey
}

func checksum(bucket, key, value []byte) uint64 {
	sum := crc32.Update(crc32.ChecksumIEEE(bucket), crc32.IEEETable, key)
	return uint64(crc32.Update(sum, crc32.IEEETable, value))
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged (%w), and nothing was changed: move it away, and the feed will fill it again", path, cause)
}

// openFile checks all of a file, and writes nothing. It returns nil if there is none, or only the empty one that a
// crash can leave.
func openFile(path string) (*file, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	f := &file{}
	err = f.open(path, info.Size())
	if err == nil {
		return f, nil
	}
	if f.db != nil {
		_ = f.db.Close()
	}
	var system syscall.Errno
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, inUse(path)
	case errors.Is(err, errNewerFormat) || errors.As(err, &system):
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return nil, damaged(path, err)
}

func inUse(path string) error {
	return fmt.Errorf("%s is in use by another process: give each server its own data_dir", path)
}

func (f *file) open(path string, size int64) (err error) {
	// bbolt trusts the offsets that it reads from its mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	// Opening for writing reads the list of free pages, which may lie past the end of a file that is cut short.
	f.db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, ReadOnly: true})
	if err != nil {
		return err
	}
	if err := errors.Join(f.db.View(func(tx *bbolt.Tx) error { return f.verify(tx, size) }), f.db.Close()); err != nil {
		return err
	}
	f.db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return err
	}
	return f.db.View(func(tx *bbolt.Tx) error {
		if uint64(tx.ID()) != f.last {
			return bolterrors.ErrTimeout // another process came between
		}
		return verifyPages(tx)
	})
}

// verifyPages finds the damage that only a later write would show, such as a page that is both free and in use.
func verifyPages(tx *bbolt.Tx) (first error) {
	// Check would count to any length that a page claims.
	pages := int(tx.Size()) / tx.DB().Info().PageSize
	for id := 2; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type != "free" {
			id += page.OverflowCount
			if id >= pages {
				return fmt.Errorf("page %d ends outside the file", page.ID)
			}
		}
	}
	for err := range tx.Check() {
		first = cmp.Or(first, err)
	}
	return first
}

func (f *file) verify(tx *bbolt.Tx, size int64) error {
	f.last = uint64(tx.ID())
	if tx.Size() > size {
		return fmt.Errorf("it has %d of %d bytes", size, tx.Size())
	}
	meta := tx.Bucket([]byte(metaBucket))
	if meta == nil {
		if name, _ := tx.Cursor().First(); name == nil && f.last <= 1 {
			return nil // never written to
		}
		return errors.New("it has no format")
	}
	if stored := meta.Get([]byte(formatKey)); len(stored) == 0 || len(stored) > 8 || len(bytes.Trim(stored, "0123456789")) > 0 {
		return errors.New("it has no format")
	} else if string(stored) != format && string(stored) != firstFormat {
		return fmt.Errorf("it has format %q, and this release reads %q: %w", stored, format, errNewerFormat)
	}
	err := eachPool(tx, func(name []byte, b *bbolt.Bucket) error {
		return b.ForEach(func(k, v []byte) error {
			f.sum += checksum(name, k, v)
			if b.Get(k) == nil {
				return errors.New("its entries are out of order")
			}
			return nil
		})
	})
	if stored := meta.Get([]byte(sumKey)); err == nil && len(stored) == 16 && binary.BigEndian.Uint64(stored) == f.last {
		if binary.BigEndian.Uint64(stored[8:]) != f.sum {
			return errors.New("its checksum is wrong")
		}
		if keys := meta.Get([]byte(keysKey)); len(keys) == 8 {
			f.keys = binary.BigEndian.Uint64(keys)
		}
	}
	return err
}

// createFile leaves no part of a file behind when the disk is full.
func createFile(path string) (*file, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, inUse(path)
	}
	if err != nil {
		_ = os.Remove(path)
		return nil, fmt.Errorf("making %s: %w", path, err)
	}
	f := &file{db: db}
	if err := f.update(func(*change) error { return nil }); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return f, nil
}

// change is a transaction that keeps the sum.
type change struct {
	tx  *bbolt.Tx
	sum uint64
}

// set replaces an entry, or removes it if value is nil.
func (c *change) set(pool, key string, value []byte) error {
	name, k := []byte(poolPrefix+pool), []byte(key)
	b, err := c.tx.CreateBucketIfNotExists(name)
	if err != nil {
		return err
	}
	if old := b.Get(k); old != nil {
		c.sum -= checksum(name, k, old)
	}
	if value == nil {
		return b.Delete(k)
	}
	c.sum += checksum(name, k, value)
	return b.Put(k, value)
}

func (f *file) update(edit func(*change) error) error {
	c, id := change{sum: f.sum}, uint64(0)
	err := f.db.Update(func(tx *bbolt.Tx) error {
		c.tx, id = tx, uint64(tx.ID())
		meta, err := tx.CreateBucketIfNotExists([]byte(metaBucket))
		if err != nil {
			return err
		}
		// From the file where it can be, since a transaction whose last sync failed is there all the same.
		if stored := meta.Get([]byte(sumKey)); len(stored) == 16 && binary.BigEndian.Uint64(stored) == id-1 {
			c.sum = binary.BigEndian.Uint64(stored[8:])
		}
		if err := edit(&c); err != nil {
			return err
		}
		return errors.Join(meta.Put([]byte(formatKey), []byte(format)),
			meta.Put([]byte(sumKey), binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, id), c.sum)),
			meta.Put([]byte(keysKey), binary.BigEndian.AppendUint64(nil, f.keys)))
	})
	if err != nil {
		return fmt.Errorf("saving %s: %w", f.db.Path(), err)
	}
	f.last, f.sum = id, c.sum
	return nil
}

func eachPool(tx *bbolt.Tx, fn func(name []byte, b *bbolt.Bucket) error) error {
	return tx.ForEach(func(name []byte, b *bbolt.Bucket) error {
		if bytes.HasPrefix(name, []byte(poolPrefix)) {
			return fn(name, b)
		}
		return nil
	})
}

func (f *file) each(fn func(pool, key string, value []byte) error) error {
	err := f.db.View(func(tx *bbolt.Tx) error {
		return eachPool(tx, func(name []byte, b *bbolt.Bucket) error {
			pool := string(name[len(poolPrefix):])
			return b.ForEach(func(k, v []byte) error { return fn(pool, string(k), v) })
		})
	})
	if err != nil {
		return damaged(f.db.Path(), err)
	}
	return nil
}

func (f *file) close() error {
	if f == nil {
		return nil
	}
	return f.db.Close()
}
