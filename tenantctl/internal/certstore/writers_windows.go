package certstore

import (
	"golang.org/x/sys/windows"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
)

// checkWriters refuses a path that a user other than this one or an administrator could change.
// Others may add entries to a directory above the records, as they may to C:\.
func checkWriters(path string, isAbove bool) error {
	var rights windows.ACCESS_MASK = platform.Write
	if isAbove {
		rights = platform.Swap
	}
	exposed, err := platform.OthersMay(path, rights)
	if exposed {
		return fault.Attention("other users can change %s, and so could choose the commands that tenantctl runs: "+
			"choose a --state-dir in your own profile", path)
	}
	return err
}
