package faults

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// call is a kind of request that the operator makes.
type call struct {
	Verb        string
	Resource    resource
	Subresource string
}

func (c call) String() string {
	return strings.TrimSuffix(c.Verb+" "+string(c.Resource)+"/"+c.Subresource, "/")
}

var (
	watched = []resource{
		pools, services, httpRoutes, grpcRoutes, tlsRoutes, grants, namespaces, poolUsages, crds, podSlices, pods,
		gateways, deployments, statefulSets, secrets, validatingConfigs, mutatingConfigs,
	}
	reads = []call{
		{"list", httpRoutes, ""}, {"list", grpcRoutes, ""}, {"list", tlsRoutes, ""}, {"list", grants, ""}, {"list", pools, ""},
		{"get", httpRoutes, ""}, {"get", grpcRoutes, ""}, {"get", tlsRoutes, ""}, {"get", grants, ""}, {"get", pools, ""},
		{"get", namespaces, ""}, {"get", crds, ""}, {"get", services, ""},
		{"get", gateways, ""}, {"get", deployments, ""}, {"get", statefulSets, ""},
	}
	ownReads = []call{{"get", secrets, ""}, {"get", validatingConfigs, ""}, {"get", mutatingConfigs, ""}}
	// writes are all that the operator makes in the course of a history. Its other writes follow only on tampering.
	writes = []call{
		{"patch", pools, ""}, {"patch", pools, "status"},
		{"patch", services, ""}, {"patch", services, "status"}, {"apply", services, ""}, {"delete", services, ""},
		{"create", poolUsages, ""}, {"update", poolUsages, "status"}, {"delete", poolUsages, ""},
		{"create", "events", ""}, {"patch", "events", ""}, {"patch", validatingConfigs, ""},
	}
)

// effect is what becomes of a request.
type effect string

const (
	answer410     effect = "410"
	answer429     effect = "429"
	answer500     effect = "500"
	answer503     effect = "503"
	answer504     effect = "504"
	dropRequest   effect = "connection dropped"
	stallRequest  effect = "request stalled"
	stallResponse effect = "response stalled"
	failAfter     effect = "500 after the write"
	dropAfter     effect = "connection dropped after the write"
	landLate      effect = "504 before the write lands"
	killBefore    effect = "killed before"
	killAfter     effect = "killed after"

	// stall is how long a stalled or late request takes.
	stall = 400 * time.Millisecond
)

func (e effect) kills() bool { return e == killBefore || e == killAfter }

var (
	readEffects  = []effect{answer410, answer429, answer500, answer503, answer504, dropRequest, stallRequest, stallResponse}
	writeEffects = []effect{answer429, answer500, answer503, answer504, dropRequest, stallRequest, stallResponse, failAfter, dropAfter, landLate}
	statusCodes  = map[effect]int32{
		answer410: http.StatusGone, answer429: http.StatusTooManyRequests, answer500: http.StatusInternalServerError,
		answer503: http.StatusServiceUnavailable, answer504: http.StatusGatewayTimeout,
	}
)

// disturb has an effect on the operator's next few calls of a kind.
type disturb struct {
	Call   call
	Effect effect
	Times  int
}

func (a disturb) kind() string {
	switch {
	case a.Effect.kills():
		return string(a.Effect) + " " + a.Call.String()
	case a.Call.Verb == "watch":
		return "watch expired: " + string(a.Call.Resource)
	case slices.Contains(reads, a.Call):
		return "read: " + string(a.Effect)
	case slices.Contains(writes, a.Call):
		return "write: " + string(a.Effect)
	default:
		return "disturbed: " + a.Call.String()
	}
}

func (a disturb) do(_ context.Context, r *run) error {
	r.injector.arm(&trap{disturb: a})
	return nil
}

// stallRelease sets the mode none on an object, and returns while the removal of its finalizer is on the way.
type stallRelease struct{ At place }

func (a stallRelease) do(ctx context.Context, r *run) error {
	t := &trap{disturb: disturb{call{"patch", a.At.Resource, ""}, stallRequest, 1}, only: client.ObjectKeyFromObject(r.object(a.At))}
	r.injector.arm(t)
	err := annotate{a.At, v1alpha1.ProtectionAnnotation, string(v1alpha1.ModeNone)}.do(ctx, r)
	briefly(time.Second, func() bool { return t.sprung.Load() > 0 })
	return err
}

// delayWatch makes the operator's cache of a kind late.
type delayWatch struct {
	Resource resource
	For      time.Duration
}

func (a delayWatch) kind() string { return "watch delayed: " + string(a.Resource) }

func (a delayWatch) do(_ context.Context, r *run) error {
	before, release := r.journal.changesTo(a.Resource), r.proxy.HoldWatches(string(a.Resource))
	r.background.Go(func() error {
		defer release()
		time.Sleep(a.For)
		if r.journal.changesTo(a.Resource) > before && len(r.injector.watchesOf(a.Resource)) > 0 {
			r.tally.fault(a)
		}
		return nil
	})
	return nil
}

// cutWatch closes the operator's watches of a kind. Expire answers the next ones with 410, which forces a new list.
type cutWatch struct {
	Resource resource
	Expire   bool
}

func (a cutWatch) kind() string {
	if a.Expire {
		return a.expiry(1).kind()
	}
	return "watch cut: " + string(a.Resource)
}

func (a cutWatch) expiry(watches int) disturb {
	return disturb{call{"watch", a.Resource, ""}, answer410, watches}
}

func (a cutWatch) do(_ context.Context, r *run) error {
	open := len(r.injector.watchesOf(a.Resource))
	switch {
	case open == 0:
		return nil
	case a.Expire:
		r.injector.arm(&trap{disturb: a.expiry(open)})
	default:
		r.tally.fault(a)
	}
	r.injector.cut(a.Resource)
	return nil
}
