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
	info, _ := debug.ReadBuildInfo()
	return fmt.Sprintf("%s (%s, %s/%s)", choose(release, info), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// choose falls back on what the go command recorded: the module's version after
// go install, and the tag or commit after a build in a checkout. A build that
// recorded neither claims no number.
func choose(release string, info *debug.BuildInfo) string {
	switch {
	case release != "":
		return release
	case info != nil && info.Main.Version != "" && info.Main.Version != "(devel)":
		return info.Main.Version
	default:
		return "devel"
	}
}
