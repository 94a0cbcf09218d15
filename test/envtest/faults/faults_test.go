package faults

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	scenario.Main(m, controlplane.Options{}, func(ctx context.Context, cluster *controlplane.Cluster) (_ func() error, err error) {
		node := fixture.Node()
		if err := errors.Join(cluster.Install(ctx), cluster.Client.Create(ctx, node)); err != nil {
			return nil, err
		}
		shared = stage{cluster: cluster, owner: *metav1.NewControllerRef(node, corev1.SchemeGroupVersion.WithKind("Node"))}
		system := cluster.As("system:serviceaccount:default:owner", "system:masters")
		if shared.system, err = client.NewWithWatch(system, client.Options{Scheme: cluster.Client.Scheme(), Mapper: cluster.Client.RESTMapper()}); err != nil {
			return nil, err
		}
		if shared.etcd, err = etcd.New(etcd.Config{Endpoints: []string{cluster.EtcdURL()}}); err != nil {
			return nil, err
		}
		return shared.etcd.Close, nil
	})
}

// The soak takes these in turn. The lengths have no common factor, so each slow fault meets each set of flags.
var (
	flagSets = []settings{
		{Webhooks: true, Shadows: "always", PoolStatus: "held"},
		{Webhooks: false, Shadows: "in-use", PoolStatus: "in-use"},
		{Webhooks: true, Shadows: "in-use", PoolStatus: "in-use"},
		{Webhooks: false, Shadows: "always", PoolStatus: "held"},
	}
	slowFaults = [][]action{
		{revoke{httpRoutes}, reinstall{grpcRoutes}},
		{freezeLeader{}, revoke{grants}},
		{restartAPIServer{}},
		{reinstall{pools}, revoke{grpcRoutes}},
		{revoke{pools}, reinstall{httpRoutes}},
	}
)

// TestHistories plays one short history with the webhooks and one without, or soaks.
func TestHistories(t *testing.T) {
	seed, counts, started := *seedFlag, newTally(), time.Now()
	if seed == 0 {
		seed = 1 + rand.IntN(1_000_000) //nolint:gosec // not a secret
	}
	t.Logf("seed %d", seed)
	soak := *operationsFlag > 0 || *faultsFlag > 0
	for i := 0; !soak && i < 2 || counts.operations < *operationsFlag || counts.faults < *faultsFlag; i++ {
		// A history depends on its seed alone, so that a run can begin with any.
		n := seed + i
		generator := histories(flagSets[n%len(flagSets)], 600)
		if soak {
			// Chance alone would leave some write without a kill on either side.
			var kills []action
			for _, write := range []call{writes[2*n%len(writes)], writes[(2*n+1)%len(writes)]} {
				kills = append(kills, disturb{write, killBefore, 1}, disturb{write, killAfter, 1})
			}
			generator = histories(flagSets[n%len(flagSets)], *stepsFlag, append(kills, slowFaults[n%len(slowFaults)]...)...)
		}
		h := generator.Example(n)
		if err := play(t, h, counts, strconv.Itoa(n)); err != nil {
			t.Errorf("the history of seed %d, %+v, failed after %s:\n%v", n, h.settings, time.Since(started).Round(time.Second), err)
			explain(t, h, err)
			return
		}
		t.Logf("seed %d passed, %+v: %s in %s so far", n, h.settings, counts, time.Since(started).Round(time.Second))
	}
	t.Logf("faults:\n%s", counts.table())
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
