//go:build unix

package certstore

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// checkWriters refuses a path that a user other than this one or root could change.
func checkWriters(path string, allowSticky bool) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	const why = "could choose the commands that tenantctl runs"
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || stat.Uid != 0 && int(stat.Uid) != os.Geteuid() {
		return fault.Attention("%s belongs to another user, who %s: run tenantctl as that user, or choose another --state-dir", path, why)
	}
	if info.Mode()&0o022 != 0 && (!allowSticky || info.Mode()&fs.ModeSticky == 0) {
		return fault.Attention("other users can write %s, and so %s: "+
			"check what it holds and run chmod go-w on it, or choose another --state-dir", path, why)
	}
	return nil
}
