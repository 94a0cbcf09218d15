// Package version says which build of poolwarden is running.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in release builds.
var release string

// String returns the version, with the Go version and the platform.
func String() string {
	version := release
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	return fmt.Sprintf("%s (%s, %s/%s)", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
