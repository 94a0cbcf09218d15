package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
)

// excerpt is how many bytes of a log go with a crash.
const excerpt = 4 << 10

var trouble = regexp.MustCompile(`Observed a panic|(?m)^panic: |WARNING: DATA RACE`)

// replicas keeps one operator running, as a Deployment would.
type replicas struct {
	cluster *controlplane.Cluster
	options controlplane.OperatorOptions
	logDir  string
	// webhooks says whether it serves them, and shortLease that it may stop at any time for want of CPU.
	webhooks, shortLease bool

	// outages is odd while the operator or the API server is out.
	outages atomic.Int64
	// tamperings is odd while the API server may lack what it takes to call the webhooks.
	tamperings atomic.Int64
	// mu is held for the length of an outage, and guards the rest.
	mu       sync.Mutex
	current  *controlplane.Operator
	launched int
}

// outage runs something during which the webhooks may not answer.
func (f *replicas) outage(during func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.outages.Add(1)
	defer f.outages.Add(1)
	return during()
}

func (f *replicas) up() bool { return f.outages.Load()%2 == 0 }

// watchWebhooks returns a function that says whether the webhooks have been there to answer ever since.
func (f *replicas) watchWebhooks() func() bool {
	started, outages, tamperings := time.Now(), f.outages.Load(), f.tamperings.Load()
	return func() bool {
		const shortestTimeout = 3 * time.Second
		unbroken := outages%2 == 0 && outages == f.outages.Load() && tamperings%2 == 0 && tamperings == f.tamperings.Load()
		return f.webhooks && !f.shortLease && unbroken && time.Since(started) < shortestTimeout
	}
}

func (f *replicas) launch(ctx context.Context) (*controlplane.Operator, error) {
	f.launched++
	f.options.LogFile = f.logFile(f.launched)
	return f.cluster.StartOperator(ctx, f.options)
}

func (f *replicas) logFile(n int) string {
	return filepath.Join(f.logDir, fmt.Sprintf("poolwarden-%d.log", n))
}

// start runs an operator in place of one that is dead, whose Lease need not run out.
func (f *replicas) start(ctx context.Context) error {
	if err := client.IgnoreNotFound(f.cluster.Client.Delete(ctx, lease())); err != nil {
		return err
	}
	operator, err := f.launch(ctx)
	if err == nil {
		f.current, f.options.WebhookPort = operator, operator.WebhookPort
	}
	return err
}

// kill ends the operator at once, unless it is already out. Another starts in the background.
func (f *replicas) kill(ctx context.Context, background func(func() error)) bool {
	if !f.mu.TryLock() {
		return false
	}
	f.outages.Add(1)
	f.current.Kill()
	background(func() error {
		defer f.mu.Unlock()
		defer f.outages.Add(1)
		return patiently(ctx, "a new operator", func() error { return f.start(ctx) })
	})
	return true
}

// revive replaces an operator that has exited. To lose the Lease is the only good reason for that.
func (f *replicas) revive(ctx context.Context) error {
	if !f.mu.TryLock() {
		return nil
	}
	defer f.mu.Unlock()
	select {
	case <-f.current.Exited():
	default:
		return nil
	}
	if err := checkExit(f.current); err != nil {
		return err
	}
	f.outages.Add(1)
	defer f.outages.Add(1)
	return patiently(ctx, "a new operator", func() error { return f.start(ctx) })
}

func checkExit(operator *controlplane.Operator) error {
	if log := operator.Log(); !strings.Contains(log, "leader election lost") {
		return &violation{"crash", log[max(0, len(log)-excerpt):]}
	}
	return nil
}

// checkLogs finds what no exit shows: a data race, or a panic that was recovered or that a kill covered up.
func (f *replicas) checkLogs() error {
	for n := 1; n <= f.launched; n++ {
		log, err := os.ReadFile(f.logFile(n))
		if err != nil {
			return err
		}
		if at := trouble.FindIndex(log); at != nil {
			return &violation{"crash", string(log[at[0]:min(len(log), at[0]+excerpt)])}
		}
	}
	return nil
}

// restart stops the operator in good order, calls between, and returns once its successor leads.
func (f *replicas) restart(ctx context.Context, between func()) error {
	return f.outage(func() error {
		if err := f.current.Stop(); err != nil && checkExit(f.current) != nil {
			return &violation{"crash", err.Error()}
		}
		between()
		if err := f.start(ctx); err != nil {
			return err
		}
		return f.awaitLeaderOtherThan(ctx, "")
	})
}

// freeze stops the leader until a second replica has taken over and worked for a while.
// The first then wakes with old caches and half-made decisions, and must give up.
func (f *replicas) freeze(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.awaitLeaderOtherThan(ctx, ""); err != nil {
		return err
	}
	first, leader := f.current, f.leader(ctx)
	defer first.Kill()
	f.options.WebhookPort = 0
	second, err := f.launch(ctx)
	if err != nil {
		return err
	}
	f.current, f.options.WebhookPort = second, second.WebhookPort
	if f.webhooks {
		if err := f.cluster.RouteWebhooks(ctx, names.DefaultNamespace, second.WebhookPort); err != nil {
			return err
		}
	}
	first.Signal(syscall.SIGSTOP)
	f.outages.Add(1)
	err = f.awaitLeaderOtherThan(ctx, leader)
	f.outages.Add(1)
	if err != nil {
		return err
	}
	time.Sleep(time.Second)
	first.Signal(syscall.SIGCONT)
	return awaitResignation(first)
}

// depose has the leader lose its Lease in some way, after which it must stop. Another then starts.
func (f *replicas) depose(ctx context.Context, lose func() (undo func(), err error)) error {
	return f.outage(func() error {
		if err := f.awaitLeaderOtherThan(ctx, ""); err != nil {
			return err
		}
		undo, err := lose()
		if err != nil {
			return err
		}
		err = awaitResignation(f.current)
		if undo(); err != nil {
			return err
		}
		return patiently(ctx, "a new operator", func() error { return f.start(ctx) })
	})
}

func awaitResignation(deposed *controlplane.Operator) error {
	select {
	case <-deposed.Exited():
		return checkExit(deposed)
	case <-time.After(patience):
		return &violation{"two leaders", "a replica ran on without the Lease"}
	}
}

func (f *replicas) awaitLeaderOtherThan(ctx context.Context, previous string) error {
	return patiently(ctx, "a leader", func() error {
		if leader := f.leader(ctx); leader == "" || leader == previous {
			return errors.New("no replica has taken the Lease")
		}
		return nil
	})
}

func (f *replicas) leader(ctx context.Context) string {
	held := lease()
	if f.cluster.Client.Get(ctx, client.ObjectKeyFromObject(held), held) != nil {
		return ""
	}
	return ptr.Deref(held.Spec.HolderIdentity, "")
}

func lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: names.DefaultNamespace, Name: names.Lease}}
}
