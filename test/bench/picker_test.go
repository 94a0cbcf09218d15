package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/pickertest"
)

const modelServers = 16

func (l *lab) servingPool() client.ObjectKey {
	pool := fixture.Pool(l.Namespace, "llama", "epp")
	l.Create(fixture.Service(l.Namespace, "epp"), pool)
	l.each(modelServers, func(i int) error {
		return fixture.RunPod(l.ctx, l.client, fixture.Pod(l.Namespace, name("server", i), pool.Name, address(i)))
	})
	return client.ObjectKeyFromObject(pool)
}

// startPicker runs a picker with its defaults, TLS included.
func (l *lab) startPicker(program pickertest.Program, pool client.ObjectKey) *pickertest.Picker {
	picker, err := pickertest.Start(l.ctx, l.Cluster, pickertest.Options{Program: program, Pool: pool})
	l.Expect(err).NotTo(HaveOccurred())
	l.Eventually(picker.Pick).WithArguments(l.ctx).ShouldNot(BeEmpty())
	return picker
}

// picksPerCore divides by the picker's own CPU time, since the client shares the machine.
func (l *lab) picksPerCore(picker *pickertest.Picker) float64 {
	picks := sized(100000)
	before := l.cpuTime(picker.Process)
	l.each(picks, func(int) error {
		_, err := picker.Pick(l.ctx)
		return err
	})
	return float64(picks) / (l.cpuTime(picker.Process) - before).Seconds()
}

// readyUntilPicked times how long after a Pod is marked ready a request that asks for it gets it.
func (l *lab) readyUntilPicked(picker *pickertest.Picker, pool client.ObjectKey, i int) time.Duration {
	pod := fixture.Pod(l.Namespace, name("server", i), pool.Name, address(i))
	pod.Status.Conditions[0].Status = corev1.ConditionFalse
	l.Expect(fixture.RunPod(l.ctx, l.client, pod)).To(Succeed())
	time.Sleep(20 * time.Millisecond)
	defer l.Delete(pod)
	return timed(func() {
		pod.Status.Conditions[0].Status = corev1.ConditionTrue
		l.Expect(l.client.Status().Update(l.ctx, pod)).To(Succeed())
		l.Eventually(func() bool {
			destination, _ := picker.PickWith(l.ctx, pickertest.Subset(fmt.Sprintf("%s:%d", address(i), fixture.TargetPort)))
			return strings.HasPrefix(destination, address(i)+":")
		}).WithPolling(100 * time.Microsecond).Should(BeTrue())
	})
}

func BenchmarkPickerMemory(b *testing.B) {
	inLab(b, func(l *lab) {
		pool := l.servingPool()
		const streams, body = 200, 2 << 20
		for _, load := range []struct {
			shape   string
			message int
		}{{"whole", body}, {"in chunks", 64 << 10}} {
			work := "200 streams with 2 MiB bodies sent " + load.shape
			for range *runs {
				picker := l.startPicker(pickertest.Poolwarden, pool)
				served, err := picker.Flood(l.ctx, sized(streams), body, load.message)
				l.Expect(err).NotTo(HaveOccurred())
				limit(work+", peak RSS of the picker", l.mebibytes(picker.Process, "VmHWM"), mebibytes, atMost(128))
				limit(work+", how many are not refused", float64(served), " served", noTarget)
				picker.Close()
			}
		}
	})
}

func BenchmarkPicker(b *testing.B) {
	inLab(b, func(l *lab) {
		pool := l.servingPool()
		pods := modelServers
		measure := func(program pickertest.Program) (rate float64, delay time.Duration) {
			picker := l.startPicker(program, pool)
			defer picker.Close()
			rate, delays := l.picksPerCore(picker), make([]time.Duration, sized(100))
			for i := range delays {
				pods++
				delays[i] = l.readyUntilPicked(picker, pool, pods)
			}
			return rate, percentile(delays, 50)
		}
		for range *runs {
			ourRate, ourDelay := measure(pickertest.Poolwarden)
			theirRate, theirDelay := measure(pickertest.LWEPP)
			record(subject{work: "Picks per second per core", peer: "lwepp", ratio: true, target: atLeast(1.5)}, ourRate, theirRate)
			compare("Pod ready until picked, p50", ourDelay, "lwepp", theirDelay, atMost(1))
		}
	})
}
