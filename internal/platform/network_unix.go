//go:build unix

package platform

import "syscall"

// ErrAddressInUse is what listening on a port that is taken fails with.
const ErrAddressInUse = syscall.EADDRINUSE
