// Package platform has what the clients do in one way on Linux and macOS, and in another on Windows.
package platform

import (
	"io/fs"
	"os"
	"runtime"
)

// Windows has access lists in place of owners and modes.
const Windows = runtime.GOOS == "windows"

// PrivateMode lets only the owner read.
const PrivateMode fs.FileMode = 0o600

// SyncDir makes the names in a directory durable.
func SyncDir(path string) error { return SyncDirIn(os.Open, path) }

// SyncDirIn is SyncDir for a directory that is reached by another function, such as the Open of an os.Root.
func SyncDirIn(open func(string) (*os.File, error), name string) error {
	if Windows {
		return nil // It refuses to flush a directory that is open for reading. NTFS keeps names in its journal.
	}
	dir, err := open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
