package dispatcher

import (
	"syscall"
	"time"
)

// deferAccept has the kernel keep a new connection until its client sends something, or for about as long as wait.
func deferAccept(socket uintptr, wait time.Duration) error {
	return syscall.SetsockoptInt(int(socket), syscall.IPPROTO_TCP, syscall.TCP_DEFER_ACCEPT, int(wait/time.Second))
}
