package certdir

import (
	"io/fs"
	"os"
	"os/user"
	"strconv"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
)

// Access says who may read the files that hold the key. Its zero value keeps them to the present user.
type Access struct {
	Owner   string `json:"owner,omitempty"`    // A name or a number.
	Group   string `json:"group,omitempty"`    // A name or a number.
	KeyMode string `json:"key_mode,omitempty"` // In octal. The default is 0600, or 0640 with a group.
}

// Permissions is an Access as this machine understands it.
type Permissions struct {
	uid, gid int // A gid of -1 is any.
	keyMode  fs.FileMode
}

// Resolve looks up the owner and the group.
func (a Access) Resolve() (Permissions, error) {
	p := Permissions{uid: os.Geteuid(), gid: -1, keyMode: 0o600}
	if platform.Windows && a != (Access{}) {
		return p, fault.Usage(`--owner, --group and --key-mode are not for Windows: let an account read DIR\%s with icacls`, workDir)
	}
	if a.Owner != "" {
		id := a.Owner
		if found, err := user.Lookup(id); err == nil {
			id = found.Uid
		}
		uid, err := strconv.ParseUint(id, 10, 31)
		if err != nil {
			return p, fault.Usage("--owner: this machine has no user %q: make it first, or give its number", a.Owner)
		}
		p.uid = int(uid)
	}
	if a.Group != "" {
		id := a.Group
		if found, err := user.LookupGroup(id); err == nil {
			id = found.Gid
		}
		gid, err := strconv.ParseUint(id, 10, 31)
		if err != nil {
			return p, fault.Usage("--group: this machine has no group %q: make it first, or give its number", a.Group)
		}
		p.gid = int(gid)
		p.keyMode = 0o640
	}
	if a.KeyMode != "" {
		mode, err := strconv.ParseUint(a.KeyMode, 8, 9)
		if err != nil || mode&^0o240 != 0o400 { // The owner must read. Beyond that, only the owner may write and the group read.
			return p, fault.Usage("--key-mode: %q is not safe for a key: use 0600, 0400, 0640 or 0440", a.KeyMode)
		}
		p.keyMode = fs.FileMode(mode)
	}
	return p, nil
}

func (p Permissions) mode(name string) fs.FileMode {
	if name == KeyFile || name == CombinedFile {
		return p.keyMode
	}
	return 0o644
}
