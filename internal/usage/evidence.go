package usage

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// Evidence says who uses an object, by facts that are no older than its delete.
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
type Evidence struct {
	cache *Cache
	live  *Live

	mu    sync.Mutex
	holds map[refs.Ref]hold
}

// hold is what the API server said about a pool after its delete.
type hold struct {
	uid   types.UID
	users []policy.User
}

// NewEvidence returns an Evidence that has gathered nothing.
func NewEvidence(cache *Cache, live *Live) *Evidence {
	return &Evidence{cache: cache, live: live, holds: map[refs.Ref]hold{}}
}

// Gather asks who uses a held pool, unless that has been done.
func (e *Evidence) Gather(ctx context.Context, target refs.Target) error {
	if _, gathered := e.gathered(target); gathered || target.Kind != refs.KindPool || !target.Terminating() {
		return nil
	}
	if target.Orphaning {
		return nil // its routes are about to lose their owner, and only those versions will count
	}
	u, err := e.live.Usage(ctx, target)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.holds[target.Ref] = hold{uid: target.UID, users: u.Routes}
	return nil
}

// Forget drops what was gathered about an object.
func (e *Evidence) Forget(target refs.Ref) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.holds, target)
}

// Usage returns who uses the target. For an object that has not been deleted,
// the answer is good for a write that is locked to the target's resource
// version: a delete in between would change that version.
func (e *Evidence) Usage(ctx context.Context, target refs.Target) (policy.Usage, error) {
	if users, gathered := e.gathered(target); gathered && e.cache.readsEveryKind() && e.cache.reached(users) {
		if u := Of(routesOnly{e.cache}, target); !u.InUse() {
			return u, nil
		}
	}
	return e.live.Usage(ctx, target)
}

func (e *Evidence) gathered(target refs.Target) ([]policy.User, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	hold, found := e.holds[target.Ref]
	return hold.users, found && hold.uid == target.UID
}

// readsEveryKind reports whether the cache follows every kind of route and grant that is installed.
func (c *Cache) readsEveryKind() bool {
	return c.httpRoutes.Following() && c.grpcRoutes.Following() && c.grants.Following()
}

// reached reports whether the cache is at least as new as each user and its grant.
func (c *Cache) reached(users []policy.User) bool {
	for _, user := range users {
		routes := c.httpRoutes
		if user.Kind == refs.KindGRPCRoute {
			routes = c.grpcRoutes
		}
		if !routes.Reached(user.ResourceVersion) || (user.Grant != nil && !c.grants.Reached(user.Grant.ResourceVersion)) {
			return false
		}
	}
	return true
}

// routesOnly hides the cached namespace and CRD, of whose age nothing is known.
// Either could be a terminating predecessor of the same name.
type routesOnly struct{ *Cache }

func (routesOnly) Namespace(string) refs.Scope { return refs.Scope{} }
func (routesOnly) PoolCRD() refs.Scope         { return refs.Scope{} }
