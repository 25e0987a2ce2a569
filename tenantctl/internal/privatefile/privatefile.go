// Package privatefile writes a secret to a file that the user has named.
package privatefile

import (
	"github.com/tenantzone/tenantzone/internal/platform"
)

// Mode lets only the owner read.
const Mode = platform.PrivateMode

// Write replaces a file whole, and closes it to other users.
func Write(path, text string) error { return platform.ReplacePrivate(path, []byte(text)) }
