package version

import (
	"runtime/debug"
	"testing"
)

func TestChoose(t *testing.T) {
	module := func(version string) *debug.BuildInfo { return &debug.BuildInfo{Main: debug.Module{Version: version}} }
	const edited = "v0.0.0-20260102030405-0123456789ab+dirty"
	for name, test := range map[string]struct {
		release string
		info    *debug.BuildInfo
		want    string
	}{
		"a release":                    {"v1.2.3", module(edited), "v1.2.3"},
		"go install":                   {"", module("v1.2.0"), "v1.2.0"},
		"an edited checkout":           {"", module(edited), edited},
		"no version control":           {"", module("(devel)"), "devel"},
		"files named on the command":   {"", module(""), "devel"},
		"built without the go command": {"", nil, "devel"},
	} {
		if got := choose(test.release, test.info); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
