package privatefile

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/tenantzone/tenantzone/internal/platform"
)

// Create makes a file that must not exist yet, and returns when it is on disk. It is for a secret that has no other copy.
// It writes in place, since a rename would replace another file, and a removable disk may have no hard links.
func Create(path, text string) error {
	file, err := platform.CreatePrivate(path)
	if err != nil {
		return err
	}
	_, writeErr := file.WriteString(text)
	err = errors.Join(writeErr, file.Sync(), file.Close())
	if err != nil {
		_ = os.Remove(path) // Nothing rests on it yet, and half a file would stop the next try.
		return err
	}
	return platform.SyncDir(filepath.Dir(path))
}
