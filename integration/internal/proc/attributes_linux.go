package proc

import "syscall"

// The parent-death signal is SIGTERM because a plugin host that is killed outright leaves its plugins running.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
