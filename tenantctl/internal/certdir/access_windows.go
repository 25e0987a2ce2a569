package certdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
)

// Every file inherits the access list of the work directory, so none has permissions of its own to compare or to set.

func (Permissions) matches(string, fs.FileInfo) bool { return true }

func (Permissions) apply(string, *os.File) error { return nil }

func makeWorkDir(root *os.Root) error {
	return platform.MakePrivateDir(filepath.Join(root.Name(), workDir))
}

// checkWorkDir also tries a link, so that no certificate is signed that could not be installed.
func checkWorkDir(work *os.Root) error {
	exposed, err := platform.OthersMay(work.Name(), platform.Write)
	if err != nil {
		return err
	}
	if exposed {
		return fault.Attention("another user can write %s: run tenantctl as its owner, or take that right away with icacls", work.Name())
	}
	const trial = "trial-link"
	defer func() { _ = work.Remove(trial) }()
	if errors.Is(work.Symlink(currentLink, trial), windows.ERROR_PRIVILEGE_NOT_HELD) {
		return fault.Usage("a certificate is installed as symbolic links: run tenantctl as an administrator, or turn on Developer Mode")
	}
	return nil
}
