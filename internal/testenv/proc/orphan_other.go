//go:build !linux

package proc

import "syscall"

// Only Linux can tell a child that its parent has died.
func signalOrphan(*syscall.SysProcAttr, syscall.Signal) {}
