//go:build unix

package platform

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// CreatePrivate makes a file that must not exist yet, and that no other user can open.
func CreatePrivate(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, PrivateMode)
}

// Replace writes a file whole or not at all. One that exists keeps its mode, and a new one gets this one whatever the umask.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return renameio.WriteFile(path, data, mode, renameio.IgnoreUmask(), renameio.WithTempDir(filepath.Dir(path)))
}

// ReplacePrivate is Replace for a secret. It does not keep the mode of the old file, which others may read.
func ReplacePrivate(path string, data []byte) error {
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(PrivateMode), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// IsPrivate reports whether a file is closed to other users.
func IsPrivate(_ string, info fs.FileInfo) bool { return info.Mode().Perm()&0o077 == 0 }
