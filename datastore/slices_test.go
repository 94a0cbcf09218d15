package datastore

import (
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestSlicesMergeIntoPods(t *testing.T) {
	in := func(zone string, endpoint discoveryv1.Endpoint) discoveryv1.Endpoint {
		endpoint.Zone = &zone
		return endpoint
	}
	leaving := listed("a", "192.0.2.1", true)
	leaving.Conditions.Terminating = new(true)
	type layout = [][]discoveryv1.Endpoint
	for name, test := range map[string]struct {
		zone   string
		slices layout
		want   []string
	}{
		"one slice does not erase another": {
			slices: layout{{listed("b", "192.0.2.2", false)}, {}, {listed("a", "192.0.2.1", true)}},
			want:   []string{"a [192.0.2.1] [8000] ready", "b [192.0.2.2] [8000] unready"},
		},
		"copies that disagree": {
			slices: layout{{listed("a", "192.0.2.1", true)}, {listed("a", "192.0.2.1", false)}},
			want:   []string{"a [192.0.2.1] [8000] unready"},
		},
		"dual stack": {
			slices: layout{{listed("a", "2001:db8::1", true)}, {listed("a", "192.0.2.1", true)}},
			want:   []string{"a [192.0.2.1 2001:db8::1] [8000] ready"},
		},
		"no optional fields": {
			slices: layout{{{Addresses: []string{"2001:db8::1"}}}},
			want:   []string{"2001:db8::1 [2001:db8::1] [8000] ready"},
		},
		"no IP address": {slices: layout{{{}, {Addresses: []string{"models.example.com"}}}}},
		"terminating":   {slices: layout{{leaving}}, want: []string{"a [192.0.2.1] [8000] terminating"}},
		"zone filter": {
			zone:   "east",
			slices: layout{{in("east", listed("a", "192.0.2.1", true)), in("west", listed("b", "192.0.2.2", true)), listed("c", "192.0.2.3", true)}},
			want:   []string{"a [192.0.2.1] [8000] ready"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			source := drivenSlices(test.zone).list()
			source.SetPool(llamaPool())
			for i, endpoints := range test.slices {
				source.put(sliceOf(llamaPool(), string(rune('a'+i)), endpoints...))
			}
			source.expect(t, test.want...)
		})
	}
}

func TestEndpointStaysWhileAnySliceListsIt(t *testing.T) {
	first := sliceOf(llamaPool(), "first", listed("a", "192.0.2.1", true), listed("b", "192.0.2.2", true))
	source := drivenSlices("").list(first, sliceOf(llamaPool(), "second", listed("a", "192.0.2.1", true)))
	source.SetPool(llamaPool())
	source.expect(t, "a [192.0.2.1] [8000] ready", "b [192.0.2.2] [8000] ready")

	source.delete(first)
	source.delete(first) // a slice that is already gone is no error
	source.expect(t, "a [192.0.2.1] [8000] ready")

	source.put(sliceOf(fixture.Pool(namespace, "other", ""), "second", listed("a", "192.0.2.1", true)))
	source.expect(t)
}

func TestSlicesOfAnotherSelectorNeverCount(t *testing.T) {
	before, after := llamaPool(), llamaPool()
	after.Spec.Selector.MatchLabels["version"] = "2"
	source := drivenSlices("").list(sliceOf(before, "s", listed("old", "192.0.2.1", true)))

	source.SetPool(after) // the pool's event comes first
	source.expect(t)
	source.put(sliceOf(after, "s", listed("new", "192.0.2.2", true)))
	source.expect(t, "new [192.0.2.2] [8000] ready")

	source.put(sliceOf(before, "s", listed("old", "192.0.2.1", true))) // the slice's event comes first
	source.expect(t)
	source.SetPool(before)
	source.expect(t, "old [192.0.2.1] [8000] ready")
}
