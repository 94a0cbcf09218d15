package v1alpha1

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// What a shadow Service says about its pool. Pool and picker names can be too
// long for a label value: the annotation always has the whole name, and the
// label of the same key is set when the name fits.
const (
	// PoolKey names the pool.
	PoolKey = "poolwarden.dev/pool"
	// PickerKey names the pool's picker Service.
	PickerKey = "poolwarden.dev/picker"
	// PickerPortKey holds the picker's port number.
	PickerPortKey = "poolwarden.dev/picker-port"
	// FailureModeKey holds the picker's failure mode.
	FailureModeKey = "poolwarden.dev/failure-mode"
	// SelectorHashLabel holds the SelectorHash of the Service's selector.
	// EndpointSlices inherit it, which tells a slice that still reflects an
	// earlier selector from a current one.
	SelectorHashLabel = "poolwarden.dev/selector-hash"
)

const hashLength = 12

// ShadowServiceName returns the name of a pool's shadow Service: a DNS-1035
// label of the form <pool>-pw-<hash>. Clusters store these names, so the result
// for a given pool must never change.
func ShadowServiceName(pool string) string {
	suffix := "-pw-" + shortHash(pool)
	prefix := strings.ReplaceAll(pool, ".", "-")
	if prefix == "" || prefix[0] < 'a' {
		prefix = "p" + prefix // a Service's name starts with a letter
	}
	prefix = prefix[:min(len(prefix), validation.DNS1035LabelMaxLength-len(suffix))]
	return strings.TrimRight(prefix, "-") + suffix
}

var shadowSuffix = regexp.MustCompile(fmt.Sprintf(`-pw-[0-9a-f]{%d}$`, hashLength))

// IsShadowServiceName reports whether a name has the form that ShadowServiceName gives.
func IsShadowServiceName(name string) bool { return shadowSuffix.MatchString(name) }

// SelectorHash returns the value of SelectorHashLabel for a selector.
func SelectorHash[K, V ~string](selector map[K]V) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		text.WriteString(string(key) + "=" + string(selector[key]) + ",")
	}
	return shortHash(text.String())
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:hashLength]
}
