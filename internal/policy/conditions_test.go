package policy_test

import (
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/policy"
)

func expectCondition(t *testing.T, got metav1.Condition, want, phrase string) {
	t.Helper()
	if state := string(got.Status) + "/" + got.Reason; state != want {
		t.Errorf("%s is %s, want %s", got.Type, state, want)
	}
	expectText(t, got.Message, phrase)
}

func TestInUse(t *testing.T) {
	forbidden := errors.New("routes are forbidden")
	for name, test := range map[string]struct {
		usage      graph.Usage
		unreadable error
		want, says string
	}{
		"nothing":               {pool(), nil, "False/NotInUse", "Nothing"},
		"routes come first":     {pool(used, pinned("x"), exported), nil, "True/ReferencedByRoutes", "Used by 1 route: HTTPRoute models/chat."},
		"then pins":             {pool(pinned("x"), exported), nil, "True/Pinned", `pinned: "x"`},
		"then exports":          {pool(exported), nil, "True/Exported", "exported"},
		"unreadable":            {pool(), forbidden, "Unknown/Unreadable", "forbidden"},
		"unreadable but in use": {pool(used), forbidden, "True/ReferencedByRoutes", "chat"},
	} {
		t.Run(name, func(t *testing.T) {
			if test.unreadable != nil {
				test.usage.Gaps = []graph.Gap{{Err: test.unreadable}}
			}
			expectCondition(t, policy.InUse(test.usage), test.want, test.says)
		})
	}
}

func TestDeletionBlocked(t *testing.T) {
	now := deletedAt.Add(time.Hour)
	refusedAgo := func(age time.Duration) []metav1.Condition {
		return []metav1.Condition{policy.Refused("alice", now.Add(-age))}
	}
	const notBlocked = "False/NotBlocked"
	for name, test := range map[string]struct {
		usage      graph.Usage
		before     []metav1.Condition
		want, says string
		since      time.Time
	}{
		"never deleted":             {pool(used), nil, notBlocked, "No delete", time.Time{}},
		"an unknown mode":           {pool(mode("off")), nil, notBlocked, `"off"`, time.Time{}},
		"held":                      {pool(used, terminating), nil, "True/Held", "kubectl poolwarden why inferencepool/llama -n models", deletedAt.Time},
		"held after a refusal":      {pool(used, terminating), refusedAgo(0), "True/Held", "chat", deletedAt.Time},
		"refused 14m59s ago":        {pool(used), refusedAgo(899 * time.Second), "True/Refused", "alice", now.Add(-899 * time.Second)},
		"refused 15m ago":           {pool(used), refusedAgo(15 * time.Minute), notBlocked, "No delete", time.Time{}},
		"refused, no longer in use": {pool(), refusedAgo(0), notBlocked, "No delete", time.Time{}},
		"refused, then none":        {pool(used, mode("none")), refusedAgo(0), notBlocked, "No delete", time.Time{}},
	} {
		t.Run(name, func(t *testing.T) {
			got := defaults.DeletionBlocked(test.usage, test.before, now)
			expectCondition(t, got, test.want, test.says)
			if !got.LastTransitionTime.Time.Equal(test.since) {
				t.Errorf("since %s, want %s", got.LastTransitionTime, test.since)
			}
		})
	}
	if got := policy.RefusalExpiresIn(refusedAgo(time.Minute), now); got != 14*time.Minute {
		t.Errorf("a refusal a minute ago expires in %s", got)
	}
}
