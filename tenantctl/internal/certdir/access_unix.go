//go:build unix

package certdir

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/tenantzone/tenantzone/internal/fault"
)

func (p Permissions) matches(name string, info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.Mode().Perm() == p.mode(name) && int(stat.Uid) == p.uid && (p.gid < 0 || int(stat.Gid) == p.gid)
}

func (p Permissions) apply(name string, file *os.File) error {
	if err := file.Chown(p.uid, p.gid); err != nil {
		return fmt.Errorf("%w: only root can give a file to another user, or to a group that it is not in", err)
	}
	return file.Chmod(p.mode(name))
}

func makeWorkDir(root *os.Root) error { return makeDir(root, workDir) }

func checkWorkDir(work *os.Root) error {
	info, err := work.Stat(".")
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() || info.Mode()&0o022 != 0 {
		return fault.Attention("another user can write %s: run tenantctl as its owner, or make it yours with mode 0755", work.Name())
	}
	return nil
}
