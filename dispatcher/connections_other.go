//go:build !linux

package dispatcher

import "time"

// deferAccept does nothing, since only Linux has the option.
func deferAccept(uintptr, time.Duration) error { return nil }
