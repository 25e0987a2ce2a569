package privatefile

import (
	"errors"
	"os"
	"path/filepath"
)

// Create makes a file that must not exist yet, and returns when it is on disk. It is for a secret that has no other copy.
// It writes in place, since a rename would replace another file, and a removable disk may have no hard links.
func Create(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, Mode)
	if err != nil {
		return err
	}
	_, writeErr := file.WriteString(text)
	err = errors.Join(writeErr, file.Sync(), file.Close())
	if err != nil {
		_ = os.Remove(path) // Nothing rests on it yet, and half a file would stop the next try.
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
