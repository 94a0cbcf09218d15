package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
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
	reads = []call{
		{"list", httpRoutes, ""}, {"list", grpcRoutes, ""}, {"list", grants, ""}, {"list", pools, ""},
		{"get", namespaces, ""}, {"get", crds, ""}, {"get", pools, ""}, {"get", services, ""}, {"get", httpRoutes, ""},
	}
	writes = []call{
		{"patch", pools, ""}, {"patch", pools, "status"},
		{"patch", services, ""}, {"patch", services, "status"}, {"delete", services, ""},
		{"create", poolUsages, ""}, {"update", poolUsages, "status"}, {"delete", poolUsages, ""},
		{"create", "events", ""},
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

func (a delayWatch) do(_ context.Context, r *run) error {
	before, release := r.journal.changesTo(a.Resource), r.proxy.HoldWatches(string(a.Resource))
	r.background.Go(func() error {
		defer release()
		time.Sleep(a.For)
		if r.journal.changesTo(a.Resource) > before && len(r.injector.watchesOf(a.Resource)) > 0 {
			r.tally.fault("watch delayed")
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

func (a cutWatch) do(_ context.Context, r *run) error {
	open := len(r.injector.watchesOf(a.Resource))
	if open == 0 {
		return nil
	}
	if a.Expire {
		r.injector.arm(&trap{disturb: disturb{call{"watch", a.Resource, ""}, answer410, open}})
	}
	r.injector.cut(a.Resource)
	r.tally.fault("watch cut")
	return nil
}

// injector intercepts the operator's requests.
type injector struct {
	tally *tally
	// kill ends the operator, unless it is already out.
	kill func() bool
	// striking counts the requests that sprang a trap and are not over.
	striking sync.WaitGroup

	mu      sync.Mutex
	armed   []*trap
	watches map[*openWatch]bool
	writes  []controlplane.Request
}

type trap struct {
	disturb

	// only limits the trap to one object, unless it is zero.
	only   client.ObjectKey
	sprung atomic.Int64
}

func (t *trap) catches(c call, key client.ObjectKey) bool {
	return t.Call == c && t.sprung.Load() < int64(t.Times) && (t.only == client.ObjectKey{} || t.only == key)
}

type openWatch struct {
	resource resource
	cut      context.CancelFunc
}

func (in *injector) intercept(request controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
	c := call{request.Verb, resource(request.Resource), request.Subresource}
	if c.Verb == "watch" {
		ctx, cancel := context.WithCancel(r.Context())
		defer in.track(&openWatch{c.Resource, cancel})()
		r = r.WithContext(ctx)
	}
	e := in.spring(request, c)
	if e == "" {
		next.ServeHTTP(w, r)
		return
	}
	defer in.striking.Done()
	switch e {
	case dropRequest:
		panic(http.ErrAbortHandler)
	case stallRequest:
		time.Sleep(stall)
		next.ServeHTTP(w, r)
	case stallResponse:
		response := httptest.NewRecorder()
		next.ServeHTTP(response, r)
		time.Sleep(stall)
		maps.Copy(w.Header(), response.Header())
		w.WriteHeader(response.Code)
		_, _ = response.Body.WriteTo(w)
	case failAfter:
		next.ServeHTTP(httptest.NewRecorder(), r)
		fail(w, answer500)
	case dropAfter:
		next.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case landLate:
		// It is sent in the client's absence, so it needs a body and a context of its own.
		body, _ := io.ReadAll(r.Body)
		detached := r.Clone(context.Background())
		detached.Body = io.NopCloser(bytes.NewReader(body))
		in.striking.Go(func() {
			time.Sleep(stall)
			next.ServeHTTP(httptest.NewRecorder(), detached)
		})
		fail(w, answer504)
	case killBefore, killAfter:
		if e == killAfter {
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		if in.kill() {
			in.tally.fault(string(e) + " " + c.String())
		}
		panic(http.ErrAbortHandler)
	default:
		fail(w, e)
	}
}

// spring notes a request, and returns the effect of the oldest trap that is set for it, if any.
func (in *injector) spring(request controlplane.Request, c call) effect {
	in.mu.Lock()
	defer in.mu.Unlock()
	if request.IsWrite() && request.Resource != "leases" {
		in.writes = append(in.writes, request)
	}
	key := client.ObjectKey{Namespace: request.Namespace, Name: request.Name}
	i := slices.IndexFunc(in.armed, func(t *trap) bool { return t.catches(c, key) })
	if i < 0 {
		return ""
	}
	in.striking.Add(1)
	t := in.armed[i]
	if t.sprung.Add(1) == 1 && t.Effect != killBefore && t.Effect != killAfter {
		in.tally.fault(string(t.Effect))
	}
	return t.Effect
}

func fail(w http.ResponseWriter, e effect) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(statusCodes[e]))
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: statusCodes[e], Message: "injected fault",
		Reason: map[effect]metav1.StatusReason{answer410: metav1.StatusReasonExpired}[e],
	})
}

func (in *injector) track(watch *openWatch) (forget func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.watches[watch] = true
	return func() {
		watch.cut()
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.watches, watch)
	}
}

func (in *injector) watchesOf(r resource) []*openWatch {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(in.watches)), func(watch *openWatch) bool { return watch.resource != r })
}

func (in *injector) cut(r resource) {
	for _, watch := range in.watchesOf(r) {
		watch.cut()
	}
}

func (in *injector) arm(t *trap) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.armed = append(in.armed, t)
}

// disarm ends the faults.
func (in *injector) disarm() {
	in.mu.Lock()
	in.armed = nil
	in.mu.Unlock()
	in.striking.Wait()
}

// takeWrites returns the operator's writes since the last call, but for those to its Lease.
func (in *injector) takeWrites() []controlplane.Request {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.writes
	in.writes = nil
	return taken
}
