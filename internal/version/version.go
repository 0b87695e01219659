// Package version tells which build of Entrega is running.
package version

import "runtime/debug"

// Version is set by the linker in a release. Read it through String.
var Version string

// String returns the linker's version, or else the one that the go command recorded.
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
