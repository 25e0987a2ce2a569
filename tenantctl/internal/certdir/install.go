package certdir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

const (
	versionPrefix = "version-"
	keptPrefix    = "replaced-" // Files that the user had there. They are never deleted.
)

// Install puts a pair in the directory. Wherever it stops, the names lead to all the old files or all the new ones.
// It returns where it kept the plain files that were in the way, if there were any.
func (d *Dir) Install(pair *keypair.Pair, p Permissions) (kept string, err error) {
	contents, err := d.Read()
	if err != nil {
		return "", err
	}
	version := versionPrefix + rand.Text()
	steps := []func() error{func() error { return makeDir(d.work, version) }}
	for name, text := range render(pair) {
		steps = append(steps, func() error { return writeNew(d.work, filepath.Join(version, name), text, p, name) })
	}
	steps = append(steps, func() error { return syncDir(d.work, version) })

	// Plain files first move behind the links as they are, since five renames could be stopped halfway.
	hasPlainFiles := slices.Contains(slices.Collect(maps.Values(contents.linked)), false)
	if hasPlainFiles {
		name := keptPrefix + rand.Text()
		kept = filepath.Join(d.work.Name(), name)
		steps = append(steps, d.keep(contents, name)...)
	}
	for _, name := range fileNames {
		if !contents.linked[name] {
			steps = append(steps, func() error { return d.link(linkTarget(name), name) })
		}
	}
	previous, _ := d.work.Readlink(currentLink) // There is none the first time.
	steps = append(steps,
		func() error { return d.switchTo(version) },
		d.DropNextKey,
		func() error { return d.prune(version, previous) },
	)
	if err := d.steps(steps...); err != nil {
		if current, _ := d.work.Readlink(currentLink); current != version {
			err = errors.Join(err, d.steps(func() error { return d.work.RemoveAll(version) }))
		}
		return "", err
	}
	return kept, nil
}

// keep returns the steps that make the files that are there now into a version. Hard links keep owners and modes.
func (d *Dir) keep(contents *Contents, version string) []func() error {
	steps := []func() error{func() error { return makeDir(d.work, version) }}
	for name, linked := range contents.linked {
		source := name
		if linked {
			if contents.version[name].info == nil {
				continue // The link leads nowhere.
			}
			source = linkTarget(name)
		}
		steps = append(steps, func() error { return d.root.Link(source, filepath.Join(workDir, version, name)) })
	}
	return append(steps, func() error { return syncDir(d.work, version) }, func() error { return d.switchTo(version) })
}

// switchTo makes a version the current one.
func (d *Dir) switchTo(version string) error {
	// A copy that followed the links, as from a backup, has a directory here.
	if info, err := d.work.Lstat(currentLink); err == nil && info.IsDir() {
		if err := d.work.Rename(currentLink, versionPrefix+rand.Text()); err != nil {
			return err
		}
	}
	return d.link(version, filepath.Join(workDir, currentLink))
}

// link makes or replaces a link at once, and durably.
func (d *Dir) link(target, name string) error {
	const draft = "link"
	if err := d.work.RemoveAll(draft); err != nil {
		return err
	}
	if err := d.work.Symlink(target, draft); err != nil {
		return err
	}
	if err := d.root.Rename(filepath.Join(workDir, draft), name); err != nil {
		return err
	}
	return syncDir(d.root, filepath.Dir(name))
}

// prune leaves the previous version for a reader that is still in it.
func (d *Dir) prune(current, previous string) error {
	entries, err := fs.ReadDir(d.work.FS(), ".")
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, versionPrefix) && name != current && name != previous {
			err = errors.Join(err, d.work.RemoveAll(name))
		}
	}
	return err
}

func (d *Dir) steps(steps ...func() error) error {
	for _, step := range steps {
		err := d.beforeStep()
		if err == nil {
			err = step()
		}
		if err != nil {
			return fmt.Errorf("writing in %s: %w", d.root.Name(), err)
		}
	}
	return nil
}

// writeNew writes a file with the permissions of the installed file that is named like. Nobody else can open it before it has them.
func writeNew(root *os.Root, path, text string, p Permissions, like string) error {
	f, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, p.apply(like, f), f.Sync(), f.Close())
}
