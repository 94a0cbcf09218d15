package datastore

import "k8s.io/apimachinery/pkg/util/sets"

// multimap holds a set of values for each key, and no empty sets.
type multimap[K, V comparable] map[K]sets.Set[V]

func (m multimap[K, V]) add(key K, value V) {
	if m[key] == nil {
		m[key] = sets.Set[V]{}
	}
	m[key].Insert(value)
}

func (m multimap[K, V]) remove(key K, value V) {
	if m[key].Delete(value).Len() == 0 {
		delete(m, key)
	}
}
