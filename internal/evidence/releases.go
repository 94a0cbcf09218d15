package evidence

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// LateGraph is a graph that follows the API server, and can tell how far it has got.
type LateGraph interface {
	graph.Graph
	Reached(kind *kinds.Kind, resourceVersion string) bool
	Watching(kind *kinds.Kind) bool
}

// Releases says who uses an object, by facts that are no older than its delete.
//
// Asking the API server always does that, but costs a list of every route that
// could be a user. For a held pool it is enough to ask once, when the hold
// begins. Every reference from before the delete that still stands is in that
// answer. Once the cache has reached the versions of those routes and grants,
// it can only lose sight of one by seeing it change later, so it too may say
// "unused".
//
// A Service is always asked about. Its users span two kinds, routes and pools,
// whose caches advance apart: a route that has moved to a second pool can still
// show on the first when that is gone.
type Releases struct {
	cache     LateGraph
	liveUsers func(context.Context, kinds.Object) (graph.Usage, error)

	mu    sync.Mutex
	holds map[kinds.Ref]hold
}

// hold is what the API server said about a pool after its delete.
type hold struct {
	uid types.UID
	// watermarks has, for each kind, the newest resource version among the pool's users and their grants.
	watermarks map[*kinds.Kind]string
}

// NewReleases returns a Releases that has gathered nothing.
func NewReleases(cache LateGraph, liveUsers func(context.Context, kinds.Object) (graph.Usage, error)) *Releases {
	return &Releases{cache: cache, liveUsers: liveUsers, holds: map[kinds.Ref]hold{}}
}

// Gather asks who uses a held pool, unless that has been done.
func (r *Releases) Gather(ctx context.Context, target kinds.Object) error {
	// The routes of an orphaning pool are about to lose their owner, and only those versions will count.
	if _, gathered := r.gathered(target); gathered || target.Kind != kinds.PoolKind || !target.Terminating() || target.Orphaning {
		return nil
	}
	u, err := r.liveUsers(ctx, target)
	if err != nil {
		return err
	}
	watermarks := map[*kinds.Kind]string{}
	raise := func(object kinds.Object) {
		if order, err := resourceversion.CompareResourceVersion(object.ResourceVersion, watermarks[object.Kind]); err != nil || order > 0 {
			watermarks[object.Kind] = object.ResourceVersion
		}
	}
	for _, user := range u.Routes {
		if raise(user.Object); user.Grant != nil {
			raise(user.Grant.Object)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holds[target.Ref] = hold{uid: target.UID, watermarks: watermarks}
	return nil
}

// Forget drops what was gathered about an object.
func (r *Releases) Forget(target kinds.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.holds, target)
}

// Users returns who uses the target. For an object that has not been deleted,
// the answer is good for a write that is locked to the target's resource
// version: a delete in between would change that version.
func (r *Releases) Users(ctx context.Context, target kinds.Object) (graph.Usage, error) {
	if watermarks, gathered := r.gathered(target); gathered && r.cacheHasCaughtUp(watermarks) {
		// Nothing is known of the age of the cached namespace and CRD. Either could be a terminating predecessor of the same name.
		if u := graph.Users(withoutClusterScope{r.cache}, target); !u.InUse() {
			return u, nil
		}
	}
	return r.liveUsers(ctx, target)
}

func (r *Releases) gathered(target kinds.Object) (map[*kinds.Kind]string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	hold, found := r.holds[target.Ref]
	return hold.watermarks, found && hold.uid == target.UID
}

func (r *Releases) cacheHasCaughtUp(watermarks map[*kinds.Kind]string) bool {
	return !slices.ContainsFunc(usageKinds(), func(kind *kinds.Kind) bool {
		watermark, hasUsers := watermarks[kind]
		return !r.cache.Watching(kind) || (hasUsers && !r.cache.Reached(kind, watermark))
	})
}

// withoutClusterScope hides namespaces and CRDs.
type withoutClusterScope struct{ graph.Graph }

func (g withoutClusterScope) Get(ref kinds.Ref) (kinds.Node, error) {
	if ref.Kind.ClusterScoped {
		return nil, nil
	}
	return g.Graph.Get(ref)
}
