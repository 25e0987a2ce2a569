// Package privatefile writes a secret to a file that the user has named.
package privatefile

import (
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Mode lets only the owner read.
const Mode os.FileMode = 0o600

// Write replaces a file whole. renameio.WriteFile would not do, since it keeps the mode of the old file, which others may read.
func Write(path, text string) error {
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(Mode), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.WriteString(text); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
