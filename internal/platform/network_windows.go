package platform

import "golang.org/x/sys/windows"

// ErrAddressInUse is what listening on a port that is taken fails with. Windows never returns syscall.EADDRINUSE.
const ErrAddressInUse = windows.WSAEADDRINUSE
