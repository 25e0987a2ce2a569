package proc

import "syscall"

// The signal is SIGTERM because a plugin host that is killed outright leaves its plugins running.
func endWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGTERM }
