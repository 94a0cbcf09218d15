package cleanup

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRemaining(t *testing.T) {
	now := time.Now()
	renewed := func(holder string, ago time.Duration) coordinationv1.LeaseSpec {
		return coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(now.Add(-ago)))}
	}
	for name, test := range map[string]struct {
		spec coordinationv1.LeaseSpec
		want time.Duration
	}{
		"no Lease":                    {coordinationv1.LeaseSpec{}, 0},
		"released":                    {renewed("", 0), 0},
		"just renewed":                {renewed("a", 4*time.Second), 11 * time.Second},
		"long dead":                   {renewed("a", time.Hour), 0},
		"the holder's clock is ahead": {renewed("a", -time.Hour), 15 * time.Second},
	} {
		if got := remaining(&coordinationv1.Lease{Spec: test.spec}, now); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestMayRun(t *testing.T) {
	now := time.Now()
	for name, test := range map[string]struct {
		phase     corev1.PodPhase
		graceEnds *metav1.Time
		want      bool
	}{
		"pending":             {corev1.PodPending, nil, true},
		"evicted":             {corev1.PodFailed, nil, false},
		"in its grace period": {corev1.PodRunning, new(metav1.NewTime(now.Add(time.Second))), true},
		"on a lost node":      {corev1.PodRunning, new(metav1.NewTime(now.Add(-time.Second))), false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: test.graceEnds}, Status: corev1.PodStatus{Phase: test.phase}}
		if got := mayRun(pod, now); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}
