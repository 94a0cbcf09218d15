package faults

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// The API server takes two steps to remove a deleted object that loses its last finalizer. It checks the write's
// lock, and then removes whichever version is stored by then. Only the second step shows in etcd's log.

// notingLocks keeps the lock of each accepted patch that leaves an object without finalizers.
func (in *injector) notingLocks(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		response := httptest.NewRecorder()
		next.ServeHTTP(response, r)
		var patch metav1.PartialObjectMetadata
		if response.Code == http.StatusOK && json.Unmarshal(body, &patch) == nil && len(patch.Finalizers) == 0 {
			in.mu.Lock()
			in.locks = append(in.locks, patch.ResourceVersion)
			in.mu.Unlock()
		}
		relay(w, response)
	})
}

func (in *injector) notedLocks() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clip(in.locks)
}

// released returns the version of an object that a change took the finalizer from.
func (s safety) released(past timeline, c change) client.Object {
	for _, w := range past {
		version := w.change.after
		if version == nil || version.GetUID() != c.before.GetUID() || !terminating(version) {
			continue
		}
		if slices.Contains(s.operatorLocks, version.GetResourceVersion()) ||
			slices.ContainsFunc(s.requests, func(r request) bool { return r.finishing && r.version == version.GetResourceVersion() }) {
			return version
		}
	}
	return c.before
}

func TestAReleaseIsJudgedByTheVersionThatItWasLockedTo(t *testing.T) {
	pool := fixture.Pool("models", "llama", "")
	pool.UID, pool.Finalizers, pool.DeletionTimestamp = "1", []string{v1alpha1.Finalizer}, new(metav1.Now())
	worlds := timeline{{objects: map[resource]map[client.ObjectKey]client.Object{}}}
	store := func(r resource, key client.ObjectKey, object client.Object) {
		worlds = append(worlds, worlds[len(worlds)-1].with(int64(len(worlds)), r, key, object))
	}
	store(namespaces, client.ObjectKey{Name: pool.Namespace}, &corev1.Namespace{})
	store(crds, client.ObjectKey{Name: pools.crdName()}, &metav1.PartialObjectMetadata{})
	store(crds, client.ObjectKey{Name: httpRoutes.crdName()}, &metav1.PartialObjectMetadata{})
	route := fixture.HTTPRoute("models", "chat", pool)
	store(httpRoutes, client.ObjectKeyFromObject(route), route)
	for _, mode := range []v1alpha1.Mode{v1alpha1.ModeNone, v1alpha1.ModeHold} {
		pool = pool.DeepCopy()
		pool.ResourceVersion, pool.Annotations = string(mode), map[string]string{v1alpha1.ProtectionAnnotation: string(mode)}
		store(pools, client.ObjectKeyFromObject(pool), pool)
	}
	store(pools, client.ObjectKeyFromObject(pool), nil)

	g := NewWithT(t)
	g.Expect(safety{operatorLocks: []string{"none"}}.check(worlds)).To(Succeed())
	g.Expect(safety{operatorLocks: []string{"hold"}}.check(worlds)).To(MatchError(HavePrefix("early release")))
	g.Expect(safety{operatorLocks: []string{""}}.check(worlds)).To(MatchError(HavePrefix("early release")), "a patch with no lock")
}
