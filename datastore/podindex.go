package datastore

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// podIndex matches Pods with pools through their labels, so that an event never
// scans a namespace.
type podIndex struct {
	pods        map[types.NamespacedName]*pod
	podsByLabel multimap[label, *pod]
	selections  map[*Pool]*selection
	// selectionsByAnchor files each pool under one label of its selector. A Pod
	// that matches the pool has that label, so its own labels lead to every match.
	selectionsByAnchor multimap[label, *selection]
}

// selection is a pool and the Pods that it selects.
type selection struct {
	pool     *Pool
	selector []label
	anchor   label
	// endpoints is sorted by name. Snapshots share it, so each change makes a copy.
	endpoints []Endpoint
}

func newPodIndex() index {
	return &podIndex{
		pods:               map[types.NamespacedName]*pod{},
		podsByLabel:        multimap[label, *pod]{},
		selections:         map[*Pool]*selection{},
		selectionsByAnchor: multimap[label, *selection]{},
	}
}

func (x *podIndex) put(object record) []*Pool {
	added := object.(*pod)
	if len(added.addresses) == 0 {
		return x.remove(added.key)
	}
	var affected []*Pool
	joined := x.selectionsOf(added)
	for _, selection := range x.forget(added.key) {
		if !slices.Contains(joined, selection) {
			selection.drop(added.key.Name)
			affected = append(affected, selection.pool)
		}
	}
	x.pods[added.key] = added
	for _, label := range added.labels {
		x.podsByLabel.add(label, added)
	}
	for _, selection := range joined {
		if selection.set(added.endpoint(selection.pool)) {
			affected = append(affected, selection.pool)
		}
	}
	return affected
}

func (x *podIndex) remove(key types.NamespacedName) (affected []*Pool) {
	for _, selection := range x.forget(key) {
		selection.drop(key.Name)
		affected = append(affected, selection.pool)
	}
	return affected
}

// forget takes a Pod out of the lookups, and returns the selections that still list it.
func (x *podIndex) forget(key types.NamespacedName) []*selection {
	old := x.pods[key]
	if old == nil {
		return nil
	}
	delete(x.pods, key)
	for _, label := range old.labels {
		x.podsByLabel.remove(label, old)
	}
	return x.selectionsOf(old)
}

func (x *podIndex) selectionsOf(p *pod) (matches []*selection) {
	for _, label := range p.labels {
		for selection := range x.selectionsByAnchor[label] {
			if p.matches(selection.selector) {
				matches = append(matches, selection)
			}
		}
	}
	return matches
}

func (x *podIndex) addPool(pool *Pool) {
	added := &selection{pool: pool, selector: intern(pool.Key.Namespace, pool.Selector)}
	x.selections[pool] = added
	if len(added.selector) == 0 {
		return // as on a Service, an empty selector selects nothing
	}
	// The least used anchor keeps pools that share a label, such as app=vllm, from piling up under it.
	added.anchor = rarest(added.selector, x.selectionsByAnchor)
	x.selectionsByAnchor.add(added.anchor, added)
	for candidate := range x.podsByLabel[rarest(added.selector, x.podsByLabel)] {
		if candidate.matches(added.selector) {
			added.endpoints = append(added.endpoints, candidate.endpoint(pool))
		}
	}
	slices.SortFunc(added.endpoints, byName)
}

func rarest[V comparable](labels []label, in multimap[label, V]) label {
	return slices.MinFunc(labels, func(a, b label) int { return cmp.Compare(len(in[a]), len(in[b])) })
}

func (x *podIndex) removePool(pool *Pool) {
	removed := x.selections[pool]
	delete(x.selections, pool)
	x.selectionsByAnchor.remove(removed.anchor, removed)
}

func (x *podIndex) endpoints(pool *Pool) (endpoints []Endpoint, lagging bool) {
	return x.selections[pool].endpoints, false
}

// set adds or replaces an endpoint, and reports whether that changed anything.
func (s *selection) set(endpoint Endpoint) bool {
	at, found := slices.BinarySearchFunc(s.endpoints, endpoint, byName)
	rest := s.endpoints[at:]
	if found {
		if rest[0].equal(endpoint) {
			return false
		}
		rest = rest[1:]
	}
	s.endpoints = slices.Concat(s.endpoints[:at], []Endpoint{endpoint}, rest)
	return true
}

func (s *selection) drop(name string) {
	if at, found := slices.BinarySearchFunc(s.endpoints, Endpoint{Name: name}, byName); found {
		s.endpoints = slices.Concat(s.endpoints[:at], s.endpoints[at+1:])
	}
}

func byName(a, b Endpoint) int { return strings.Compare(a.Name, b.Name) }
