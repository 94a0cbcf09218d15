package faults

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

var (
	seedFlag       = flag.Int("seed", 1, "The seed of the first history. 0 picks one.")
	operationsFlag = flag.Int("operations", 0, "Soak: play long histories, with the slow faults too, up to this many operations.")
	faultsFlag     = flag.Int("faults", 0, "Soak: go on up to this many faults.")
	stepsFlag      = flag.Int("steps", 6000, "Soak: the length of each history.")
	shrinkFlag     = flag.Duration("shrink", 0, "How long to spend on shrinking a history that fails.")

	shared stage
)

func TestMain(m *testing.M) {
	options := controlplane.Options{CRDs: []string{"inferencepools", "httproutes", "grpcroutes", "tlsroutes", "referencegrants", "gateways"}}
	scenario.Main(m, options, func(ctx context.Context, cluster *controlplane.Cluster) (_ func() error, err error) {
		node := fixture.Node()
		if err := errors.Join(cluster.Install(ctx), cluster.AllowReading(ctx, tlsRoutes.group(), string(tlsRoutes)), cluster.Client.Create(ctx, node)); err != nil {
			return nil, err
		}
		shared = stage{cluster: cluster, owner: *metav1.NewControllerRef(node, corev1.SchemeGroupVersion.WithKind("Node"))}
		if shared.etcd, err = etcd.New(etcd.Config{Endpoints: []string{cluster.EtcdURL()}}); err != nil {
			return nil, err
		}
		return shared.etcd.Close, nil
	})
}

const shortHistory = 600

// busiest are the flags under which the operator makes every kind of watch and write.
var busiest = settings{Webhooks: true, Shadows: "in-use", PoolStatus: "in-use"}

// The soak takes these in turn. The lengths have no common factor, so each slow fault meets each set of flags.
var (
	flagSets = []settings{
		{Webhooks: true, Shadows: "never", PoolStatus: "in-use"},
		{Webhooks: false, Shadows: "in-use", PoolStatus: "in-use"},
		{Webhooks: true, Shadows: "always", PoolStatus: "held"},
		{Webhooks: true, Shadows: "in-use", PoolStatus: "never", TwoServers: true},
		{Webhooks: false, Shadows: "always", PoolStatus: "never", TwoServers: true},
		{Webhooks: true, Shadows: "never", PoolStatus: "held"},
	}
	slowFaults = [][]fault{
		{revoke{httpRoutes}, reinstall{grpcRoutes}, tamper{deleteSecret, answer500}},
		{freezeLeader{}, revoke{grants}, loseLease{Taken: true}, loseLease{Taken: false}},
		{restartAPIServer{}, revoke{tlsRoutes}, tamper{emptyPaths, dropAfter}},
		{reinstall{pools}, revoke{grpcRoutes}, tamper{spoilSecret, landLate}},
		{revoke{pools}, reinstall{httpRoutes}, tamper{distrustValidating, failAfter}},
		{reinstall{gateways}, tamper{distrustMutating, killAfter}, tamper{deleteSecret, killAfter}},
		{deleteLease{}, tamper{spoilSecret, killAfter}, tamper{deletePaths, answer429}, tamper{distrustMutating, answer503}},
	}
)

// everyFault returns one fault of each kind that a soak must see strike.
func everyFault() []fault {
	all := append(slices.Concat(slowFaults...), strip{At: place{pools, 0, "p0"}}, wipeStatus{At: place{poolUsages, 0, "p0"}})
	for _, kind := range watched {
		all = append(all, cutWatch{kind, false}, cutWatch{kind, true})
		// A delay counts only if the journal sees a change meanwhile. It does not follow the operator's own objects, and a reinstall delays CRDs.
		if !slices.Contains([]resource{crds, secrets, validatingConfigs, mutatingConfigs}, kind) {
			all = append(all, delayWatch{kind, lag})
		}
	}
	for _, e := range readEffects {
		all = append(all, disturb{reads[0], e, 1})
	}
	for _, e := range writeEffects {
		all = append(all, disturb{writes[0], e, 1})
	}
	for _, write := range writes {
		all = append(all, disturb{write, killBefore, 1}, disturb{write, killAfter, 1})
	}
	return all
}

// TestHistories plays one short history with the webhooks and one without, or soaks.
func TestHistories(t *testing.T) {
	seed, counts, started := *seedFlag, newTally(), time.Now()
	if seed == 0 {
		seed = 1 + rand.IntN(1_000_000) //nolint:gosec // not a secret
	}
	t.Logf("seed %d", seed)
	defer func() { t.Logf("faults:\n%s", counts.table()) }()
	playNext := func(generator *rapid.Generator[history]) {
		h := generator.Example(seed)
		if err := play(t, h, counts, strconv.Itoa(seed)); err != nil {
			t.Errorf("the history of seed %d, %+v, failed after %s:\n%v", seed, h.settings, time.Since(started).Round(time.Second), err)
			explain(t, h, err)
			t.FailNow()
		}
		t.Logf("seed %d passed, %+v: %s in %s so far", seed, h.settings, counts, time.Since(started).Round(time.Second))
		seed++
	}

	if *operationsFlag == 0 && *faultsFlag == 0 {
		for range 2 {
			playNext(histories(flagSets[seed%len(flagSets)], shortHistory))
		}
		if counts.cuts == 0 || counts.verdicts == 0 {
			t.Errorf("the guards of a path were not put to the test: %s", counts)
		}
		return
	}
	// These histories depend on their seeds alone, so that a soak can begin with any.
	for counts.operations < *operationsFlag || counts.faults < *faultsFlag {
		playNext(histories(flagSets[seed%len(flagSets)], *stepsFlag, slowFaults[seed%len(slowFaults)]...))
	}
	// Chance leaves some kinds of fault out, above all the kills around rare writes.
	for range 3 {
		if unseen := counts.unseen(everyFault()); len(unseen) > 0 {
			t.Logf("aiming at %d kinds of fault that have not struck", len(unseen))
			playNext(histories(busiest, 2*shortHistory, unseen...))
		}
	}
	for _, f := range counts.unseen(everyFault()) {
		t.Errorf("this fault never struck: %s", f.kind())
	}
}

func play(t *testing.T, h history, counts *tally, name string) error {
	t.Helper()
	dir := filepath.Join(t.ArtifactDir(), name)
	if err := errors.Join(os.MkdirAll(dir, 0o750), os.WriteFile(filepath.Join(dir, "history.txt"), []byte(h.String()), 0o600)); err != nil {
		return err
	}
	return shared.play(t.Context(), h, counts, dir)
}

// explain prints the shortest history that it can find which breaks the same property.
func explain(t *testing.T, h history, failure error) {
	t.Helper()
	original, ok := errors.AsType[*violation](failure)
	if !ok || *shrinkFlag == 0 {
		return
	}
	deadline, attempts := time.Now().Add(*shrinkFlag), 0
	h.steps = shrink(h.steps, func(steps []step) bool {
		attempts++
		err := play(t, history{h.settings, steps}, newTally(), "shrink-"+strconv.Itoa(attempts))
		if again, ok := errors.AsType[*violation](err); !ok || again.property != original.property {
			return false
		}
		failure = err
		t.Logf("%d steps still fail", len(steps))
		return true
	}, func() bool { return time.Now().Before(deadline) })
	t.Logf("shrunk to %d steps:\n%s\n%v", len(h.steps), h, failure)
}
