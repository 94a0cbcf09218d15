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

func TestSelectorEditLeavesNoGap(t *testing.T) {
	before, after := llamaPool(), llamaPool()
	after.Spec.Selector.MatchLabels["version"] = "2"
	a, b := listed("a", "192.0.2.1", true), listed("b", "192.0.2.2", true)
	editPool := func(source driven) { source.SetPool(after) }
	editFirst := func(source driven) { source.put(sliceOf(after, "first", a)) }
	editSecond := func(source driven) { source.put(sliceOf(after, "second", b)) }
	for name, events := range map[string][]func(driven){
		"the pool comes first":   {editPool, editFirst, editSecond},
		"the pool comes between": {editFirst, editPool, editSecond},
		"the pool comes last":    {editFirst, editSecond, editPool},
	} {
		t.Run(name, func(t *testing.T) {
			source := drivenSlices("").list(sliceOf(before, "first", a), sliceOf(before, "second", b))
			source.SetPool(before)
			for i, event := range events {
				event(source)
				source.expect(t, "a [192.0.2.1] [8000] ready", "b [192.0.2.2] [8000] ready")
				if got, want := source.Snapshot(llama).Lagging, i < len(events)-1; got != want {
					t.Errorf("after event %d: Lagging is %t, want %t", i, got, want)
				}
			}
		})
	}
}
