//go:build !linux

package proc

import "syscall"

// Only Linux has a parent-death signal: here a child outlives a parent that is killed before it can call Stop.
func endWithParent(*syscall.SysProcAttr) {}
