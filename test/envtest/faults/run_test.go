package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
)

const (
	// patience outlasts the longest back-off of an informer and of a reconcile, one after the other.
	patience = 150 * time.Second
	// silence is longer than the operator's interval between two writes of one status.
	silence = 1500 * time.Millisecond
)

// stage is what all histories share.
type stage struct {
	cluster *controlplane.Cluster
	etcd    *etcd.Client
	// owner stands for a controller's object that owns pools, Services and routes.
	owner metav1.OwnerReference
}

// run is one history being played, with an operator and namespaces of its own.
type run struct {
	*stage
	settings
	*apiServers

	journal  *journal
	proxy    *controlplane.Proxy
	injector *injector
	replicas *replicas
	tally    *tally
	// background and slowFaults have the faults that are under way. A slow one holds slow.
	background, slowFaults errgroup.Group
	slow                   sync.Mutex

	mu sync.Mutex
	// homes has the namespace of each lane, and then that of each site.
	homes        [lanes + sites]string
	opened       []string
	requests     []request
	guardedSince map[string]int64
}

// play runs a history and judges it. The error is a *violation if the operator is to blame.
func (s *stage) play(ctx context.Context, h history, counts *tally, logDir string) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &run{stage: s, settings: h.settings, tally: counts, guardedSince: map[string]int64{}}
	defer func() { err = errors.Join(err, r.close(ctx)) }()
	if err := r.open(ctx, h, logDir); err != nil {
		return err
	}
	// Safety is judged after each phase, since to wait for rest after a breach can take long.
	for _, phase := range []func(context.Context) error{
		func(ctx context.Context) error { return r.perform(ctx, h.steps) }, r.settle, r.checkVerdicts, r.staysQuiet, r.tearDown,
	} {
		phaseErr := phase(ctx)
		worlds, err := r.journal.all(ctx)
		if err != nil {
			return err
		}
		if err := errors.Join(safety{r.Webhooks, r.requests, r.injector.notedLocks(), r.guardedSince}.check(worlds), r.replicas.checkLogs(), phaseErr); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) open(ctx context.Context, h history, logDir string) (err error) {
	if r.journal, err = openJournal(ctx, r.etcd); err != nil {
		return err
	}
	if r.apiServers, err = openAPIServers(r.cluster, h.TwoServers); err != nil {
		return err
	}
	account, err := r.cluster.ServiceAccount(ctx, names.DefaultNamespace, names.ServiceAccount)
	if err != nil {
		return err
	}
	if r.proxy, err = controlplane.NewProxy(controlplane.Balanced(account, r.hosts...)); err != nil {
		return err
	}
	r.injector = &injector{tally: r.tally, watches: map[*openWatch]bool{}, kill: func() bool { return r.replicas.kill(ctx, r.background.Go) }}
	r.proxy.Intercept(r.injector.intercept)

	// An operator that lost its Lease would start afresh, and that would hide a missed event.
	shortLease := slices.ContainsFunc(h.steps, func(s step) bool {
		return s.action == freezeLeader{} || s.action == loseLease{true} || s.action == loseLease{false}
	})
	r.replicas = &replicas{cluster: r.cluster, logDir: logDir, webhooks: h.Webhooks, shortLease: shortLease, options: controlplane.OperatorOptions{
		Config: r.proxy.Config,
		Args: []string{
			"--referrer={group: gateway.networking.k8s.io, kind: TLSRoute, plural: tlsroutes, versions: [v1], backendRefs: ['spec.rules[].backendRefs[]']}",
			fmt.Sprint("--webhooks=", h.Webhooks), "--shadow-services=" + h.Shadows, "--pool-status=" + h.PoolStatus,
			"--leader-elect-lease-duration=" + map[bool]string{true: "4s", false: "2m"}[shortLease],
		},
	}}
	if err := r.replicas.start(ctx); err != nil {
		return err
	}
	if h.Webhooks {
		if err := r.cluster.InstallWebhooks(ctx, r.replicas.options.WebhookPort); err != nil {
			return err
		}
		if err := r.cluster.WaitForWebhooks(ctx); err != nil {
			return err
		}
	}
	for lane := range lanes {
		if err := r.openNamespace(ctx, lane); err != nil {
			return err
		}
	}
	return r.openSites(ctx)
}

// close leaves the cluster fit for another history, also after a failure.
func (r *run) close(ctx context.Context) error {
	if r.replicas != nil && r.replicas.current != nil {
		r.replicas.current.Kill()
	}
	if r.proxy != nil {
		r.proxy.Close()
	}
	err := r.cluster.RemoveWebhooks(ctx)
	if r.apiServers != nil {
		err = errors.Join(err, r.stopSecond())
	}
	for _, name := range r.opened {
		err = errors.Join(err, patiently(ctx, "the webhooks to go", func() error { return r.deleteNamespace(ctx, name) }))
	}
	return err
}

func (r *run) locked(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *run) namespace(lane int) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.homes[lane]
}

func (r *run) openNamespace(ctx context.Context, lane int) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: fmt.Sprintf("lane%d-", lane)}}
	if err := r.cluster.Client.Create(ctx, namespace); err != nil {
		return err
	}
	r.locked(func() { r.homes[lane], r.opened = namespace.Name, append(r.opened, namespace.Name) })
	return nil
}

// perform runs the steps, and returns when every fault is over.
func (r *run) perform(ctx context.Context, steps []step) error {
	var clients errgroup.Group
	for lane := range lanes {
		clients.Go(func() error {
			for _, s := range steps {
				if s.lane != lane {
					continue
				}
				// Some steps should fall into an outage, but not all that are left.
				briefly(250*time.Millisecond, r.replicas.up)
				if err := errors.Join(r.replicas.revive(ctx), s.action.do(ctx, r)); err != nil {
					return fmt.Errorf("%T%+v: %w", s.action, s.action, err)
				}
			}
			return nil
		})
	}
	// The slow faults set traps of their own, and a trap that kills starts an operator in the background.
	err := errors.Join(clients.Wait(), r.slowFaults.Wait())
	r.injector.disarm()
	return errors.Join(err, r.background.Wait())
}

// settle checks liveness: the cluster comes to equal the model, and the operator then falls silent.
func (r *run) settle(ctx context.Context) error {
	var found []string
	for deadline, lastWrite := time.Now().Add(patience), time.Now(); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		worlds, err := r.journal.all(ctx)
		if err != nil {
			return err
		}
		w := worlds[len(worlds)-1]
		// The other controller lets go of what would hold up a namespace or the garbage collector.
		if err := errors.Join(r.replicas.revive(ctx), r.finishOthers(ctx, func(_ resource, object client.Object) bool {
			return w.closing(namespaces, object.GetNamespace()) || len(object.GetOwnerReferences()) > 0
		})); err != nil {
			return err
		}
		if len(r.injector.takeWrites()) > 0 {
			lastWrite = time.Now()
		}
		if found = differences(w, r.settings, r.opened); len(found) == 0 && time.Since(lastWrite) > silence {
			return nil
		}
	}
	if len(found) == 0 {
		return &violation{"not quiet", "the cluster equals the model, and the operator goes on writing"}
	}
	worlds, err := r.journal.all(ctx)
	namespace, _, _ := strings.Cut(strings.Fields(found[0])[1], "/")
	return errors.Join(err, &violation{"not live", strings.Join(found, "\n") + "\n" + worlds.trace(namespace)})
}

// staysQuiet checks that a new operator, which computes everything afresh, finds nothing to write.
func (r *run) staysQuiet(ctx context.Context) error {
	// The old one may still note a refusal, or retry an Event, on its way out.
	if err := r.replicas.restart(ctx, func() { r.injector.takeWrites() }); err != nil {
		return err
	}
	if err := patiently(ctx, "the leader's caches", func() error {
		if len(r.injector.watchesOf(podSlices)) == 0 {
			return errors.New("it does not watch EndpointSlices")
		}
		return nil
	}); err != nil {
		return err
	}
	time.Sleep(silence)
	if written := r.injector.takeWrites(); len(written) > 0 {
		return &violation{"not quiet", fmt.Sprintf("a new operator wrote %v", written)}
	}
	return nil
}

// finishOthers removes the other controller's finalizer from some objects.
func (r *run) finishOthers(ctx context.Context, which func(resource, client.Object) bool) error {
	for kind, objects := range r.journal.latest().objects {
		for _, stored := range objects {
			if !carries(stored, otherFinalizer) || !which(kind, stored) {
				continue
			}
			object := stored.DeepCopyObject().(client.Object)
			controllerutil.RemoveFinalizer(object, otherFinalizer)
			if err := r.update(ctx, object, func(ctx context.Context) error { return r.cluster.Client.Update(ctx, object) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// patiently repeats an attempt until it succeeds.
func patiently(ctx context.Context, what string, attempt func() error) error {
	var last error
	if wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		last = attempt()
		return last == nil, nil
	}) != nil {
		return fmt.Errorf("waiting for %s: %w", what, last)
	}
	return nil
}

// briefly waits for something that need not happen.
func briefly(limit time.Duration, done func() bool) {
	for deadline := time.Now().Add(limit); !done() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}
