package bench

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

const (
	// clients is how many requests a bulk step has under way.
	clients = 16
	// patience is how long the largest step may take.
	patience = 15 * time.Minute
)

// lab is a control plane that one contestant has to itself.
type lab struct {
	*scenario.Scenario

	ctx    context.Context
	client client.WithWatch
}

// inLab runs work on a new control plane, in which poolwarden is installed and not running.
func inLab(b *testing.B, work func(l *lab)) {
	b.Helper()
	g := NewWithT(b)
	cluster, err := controlplane.Start(b.Context(), controlplane.Options{Controllers: []string{"persistentvolumeclaim-protection-controller"}})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(cluster.Stop()).To(Succeed()) }()
	g.Expect(cluster.Install(b.Context())).To(Succeed())
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	l := &lab{Scenario: scenario.New(b, cluster), ctx: ctx, client: cluster.Client}
	l.SetDefaultEventuallyTimeout(patience)
	l.Create(fixture.Node())
	work(l)
}

// nextDoor returns the same lab with a new namespace.
func (l *lab) nextDoor() *lab {
	moved := *l.Scenario
	moved.Namespace = l.NewNamespace().Name
	return &lab{Scenario: &moved, ctx: l.ctx, client: l.client}
}

// skipRouteValidation makes routes much quicker to create, for the benchmarks that
// only need them to be there. It drops the CRD's CEL rules, and keeps its defaults.
func (l *lab) skipRouteValidation() {
	var strip func(schema *apiextensionsv1.JSONSchemaProps)
	strip = func(schema *apiextensionsv1.JSONSchemaProps) {
		schema.XValidations = nil
		for field, property := range schema.Properties {
			strip(&property)
			schema.Properties[field] = property
		}
		if schema.Items != nil {
			strip(schema.Items.Schema)
		}
	}
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: kinds.HTTPRouteKind.CRD().Name}}
	l.Update(crd, func() {
		for _, version := range crd.Spec.Versions {
			strip(version.Schema.OpenAPIV3Schema)
		}
	})
}

// operate starts the operator with its webhooks. The caller kills it.
func (l *lab) operate(args ...string) *controlplane.Operator {
	operator, err := l.Cluster.StartOperatorWithWebhooks(l.ctx, controlplane.OperatorOptions{Args: args})
	l.Expect(err).NotTo(HaveOccurred())
	return operator
}

// dismiss stops an operator, which then gives up the Lease, and removes its webhooks.
func (l *lab) dismiss(operator *controlplane.Operator) {
	l.Expect(operator.Stop()).To(Succeed())
	l.Expect(l.Cluster.RemoveWebhooks(l.ctx)).To(Succeed())
}

// each calls step for 0 to n-1, from several clients at once.
func (l *lab) each(n int, step func(i int) error) {
	var group errgroup.Group
	group.SetLimit(clients)
	for i := range n {
		group.Go(func() error { return step(i) })
	}
	l.Expect(group.Wait()).To(Succeed())
}

func (l *lab) createEach(n int, object func(i int) client.Object) {
	l.each(n, func(i int) error { return l.client.Create(l.ctx, object(i)) })
}

// watch starts a watch of all namespaces, from now. It resumes if the API server drops it in a burst.
func (l *lab) watch(list client.ObjectList) watch.Interface {
	l.Expect(l.client.List(l.ctx, list, client.Limit(1))).To(Succeed())
	changes, err := watchtools.NewRetryWatcherWithContext(l.ctx, list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return l.client.Watch(ctx, list, &client.ListOptions{Raw: &options})
		},
	})
	l.Expect(err).NotTo(HaveOccurred())
	return changes
}

// await reads a watch until n different objects have matched.
func (l *lab) await(changes watch.Interface, n int, match func(watch.Event) bool) {
	matched, deadline := map[client.ObjectKey]bool{}, time.After(patience)
	for len(matched) < n {
		select {
		case event, open := <-changes.ResultChan():
			object, ok := event.Object.(client.Object)
			l.Expect(open && ok).To(BeTrue(), "the watch ended: %v", event.Object)
			if match(event) {
				matched[client.ObjectKeyFromObject(object)] = true
			}
		case <-deadline:
			l.T.Fatalf("only %d of %d objects got there", len(matched), n)
		}
	}
}

func deleted(event watch.Event) bool { return event.Type == watch.Deleted }

// rest waits until nothing has been written for two seconds, so that one step's aftermath is not in the next one's time.
func (l *lab) rest() {
	revision := func() int {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMapList"}}
		l.Expect(l.client.List(l.ctx, list, client.InNamespace(l.Namespace))).To(Succeed())
		n, err := strconv.Atoi(list.ResourceVersion)
		l.Expect(err).NotTo(HaveOccurred())
		return n
	}
	const leaseRenewals = 3
	for before := -leaseRenewals - 1; ; {
		now := revision()
		if now-before <= leaseRenewals {
			return
		}
		before = now
		time.Sleep(2 * time.Second)
	}
}

// mebibytes returns a figure such as VmRSS from a process's status.
func (l *lab) mebibytes(process *controlplane.Process, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	l.Expect(err).NotTo(HaveOccurred(), "memory is read from Linux's /proc")
	return l.number(string(status), field+`:\s+(\d+) kB`) / 1024
}

// cpuTime returns the time that a process has spent on a core.
func (l *lab) cpuTime(process *controlplane.Process) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.PID()))
	l.Expect(err).NotTo(HaveOccurred())
	const user, system, tick = 13, 14, 10 * time.Millisecond
	fields := strings.Fields(string(stat))
	return time.Duration(l.number(fields[user], `(\d+)`)+l.number(fields[system], `(\d+)`)) * tick
}

// apiServerCount adds up the API server's own series that match a pattern.
func (l *lab) apiServerCount(series string) (sum float64) {
	clientset, err := kubernetes.NewForConfig(l.Cluster.Config)
	l.Expect(err).NotTo(HaveOccurred())
	text, err := clientset.RESTClient().Get().AbsPath("/metrics").DoRaw(l.ctx)
	l.Expect(err).NotTo(HaveOccurred())
	for _, line := range regexp.MustCompile(`(?m)^`+series+`.*$`).FindAllString(string(text), -1) {
		sum += l.number(line, `} (\S+)$`)
	}
	return sum
}

func (l *lab) number(text, pattern string) float64 {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	l.Expect(match).To(HaveLen(2), pattern)
	value, err := strconv.ParseFloat(match[1], 64)
	l.Expect(err).NotTo(HaveOccurred())
	return value
}

func name(prefix string, i int) string { return fmt.Sprintf("%s-%d", prefix, i) }

// address returns the i-th address of the IPv4 range set aside for benchmarks. Nothing dials it.
func address(i int) string { return fmt.Sprintf("198.18.%d.%d", i/250, i%250+1) }
