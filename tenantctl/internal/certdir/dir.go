package certdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gofrs/flock"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// Dir is a directory that this process alone may change, until Close.
// It is reached through os.Root, so that whoever else can write there cannot lead root elsewhere with a link.
type Dir struct {
	root, work *os.Root
	lock       *flock.Flock

	// beforeStep lets a test stop the work before any write, as a crash would.
	beforeStep func() error
}

// Resolve returns the one spelling of a directory that need not exist yet: absolute, and with no links.
func Resolve(path string) (string, error) {
	if path == "" || !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return "", fault.Usage("%q cannot be a certificate's directory: give a path in plain text", path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) { // On Windows the top, a drive, can be missing too.
		resolved, err = Resolve(filepath.Dir(path))
		return filepath.Join(resolved, filepath.Base(path)), err
	}
	if info, statErr := os.Stat(path); errors.Is(statErr, syscall.ENOTDIR) || statErr == nil && !info.IsDir() {
		return "", fault.Usage("%s is a file, or lies below one: give a directory", path)
	}
	return resolved, err
}

// Make makes a directory that a server can enter, if need be. The path is one that Resolve returned, so a link in it came later,
// and is not followed.
func Make(path string) error {
	resolved, err := Resolve(path)
	if err != nil {
		return err
	}
	if resolved != path {
		return fault.Attention("%s now leads to %q: if that is meant, remove the link and install there", path, resolved)
	}
	return makeAll(path)
}

// Open calls Make, and waits for other runs to leave the directory.
func Open(ctx context.Context, path string) (_ *Dir, err error) {
	d := &Dir{beforeStep: func() error { return nil }}
	defer func() {
		if err != nil {
			d.Close()
		}
	}()
	if err := Make(path); err != nil {
		return nil, err
	}
	d.root, err = os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	if err := makeWorkDir(d.root); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("in %s: %w", path, err)
	}
	d.work, err = d.root.OpenRoot(workDir)
	if err != nil {
		return nil, err
	}
	if err := checkWorkDir(d.work); err != nil {
		return nil, err
	}
	if err := d.work.WriteFile("lock", nil, 0o600); err != nil {
		return nil, err
	}
	d.lock = flock.New(filepath.Join(d.work.Name(), "lock"), flock.SetFlag(os.O_RDWR))
	if _, err := d.lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for another tenantctl to leave %s: %w", path, err)
	}
	return d, nil
}

// Close lets other runs in.
func (d *Dir) Close() {
	if d.lock != nil {
		_ = d.lock.Close()
	}
	for _, root := range []*os.Root{d.work, d.root} {
		if root != nil {
			_ = root.Close()
		}
	}
}

// Read is the package's Read for the directory that was opened, whatever its path leads to by now.
func (d *Dir) Read() (*Contents, error) { return readContents(d.root) }

// NextKey returns a key that is not yet installed. It is on disk before it is returned, and is returned again until
// it is installed or dropped, so a request that is repeated gets the certificate of the first.
func (d *Dir) NextKey(kind keypair.Type, installed *keypair.Key) (*keypair.Key, error) {
	if found, err := read(d.work, pendingKey); err == nil {
		if key, err := parseKey(found.text); err == nil && key.Is(kind) && (installed == nil || key.PEM != installed.PEM) {
			return key, nil
		}
	}
	key, err := keypair.Generate(kind)
	if err != nil {
		return nil, err
	}
	return key, d.steps(
		d.DropNextKey,
		func() error {
			return writeNew(d.work, pendingKey, key.PEM, Permissions{uid: -1, gid: -1, keyMode: 0o600}, KeyFile)
		},
		func() error { return syncDir(d.work, ".") },
	)
}

// DropNextKey forgets the key that NextKey returned.
func (d *Dir) DropNextKey() error { return d.work.RemoveAll(pendingKey) }

// makeAll makes directories that a server can enter whatever the umask, and leaves those that exist as they are.
func makeAll(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeAll(filepath.Dir(path)); err != nil {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	if err := makeDir(parent, filepath.Base(path)); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("in %s: %w", parent.Name(), err)
	}
	return nil
}

func makeDir(parent *os.Root, name string) error {
	if err := parent.Mkdir(name, 0o755); err != nil {
		return err
	}
	return errors.Join(parent.Chmod(name, 0o755), syncDir(parent, "."))
}

func syncDir(root *os.Root, name string) error { return platform.SyncDirIn(root.Open, name) }
