// Package health keeps what the leader has found out about its own working: which
// of its writes keep failing, and whether the API server calls its webhooks.
//
// It is only ever reported. No decision about a delete reads it.
package health

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// State is shared by the controllers. The zero value has checked nothing.
type State struct {
	// Marks are the failures to add the finalizer or the role label, and Releases those to remove the finalizer.
	Marks, Releases Failures
	// Webhooks is about the first webhook configuration, and PathWebhooks about the second.
	Webhooks, PathWebhooks Check
}

// Facts returns the state as package policy takes it.
func (s *State) Facts() policy.Health {
	return policy.Health{Rejection: s.Marks.Cause, Webhooks: s.Webhooks.Finding(), PathWebhooks: s.PathWebhooks.Finding()}
}

// Failing reports whether the metadata of an object cannot be written, so that it is no use waiting for that.
func (s *State) Failing(target kinds.Object) bool {
	return s.Marks.Cause(target) != "" || s.Releases.Cause(target) != ""
}

// WithFailedRelease adds to an object's conditions the note that its release keeps failing, if it does.
func (s *State) WithFailedRelease(target kinds.Object, conditions []metav1.Condition) []metav1.Condition {
	if cause := s.Releases.Cause(target); cause != "" && target.Terminating() {
		return v1alpha1.MergeConditions(conditions, policy.ReleaseFailed(target, cause))
	}
	return conditions
}

// Check holds the latest finding of something that is looked at again and again.
type Check struct {
	mu       sync.Mutex
	finding  policy.Finding
	handlers []func()
}

// Finding returns the latest finding.
func (c *Check) Finding() policy.Finding {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.finding
}

// Set records a finding, and reports whether it is news.
func (c *Check) Set(finding policy.Finding) (changed bool) {
	c.mu.Lock()
	changed, c.finding = c.finding != finding, finding
	handlers := c.handlers
	c.mu.Unlock()
	if changed {
		for _, handle := range handlers {
			handle()
		}
	}
	return changed
}

// OnChange calls handle after each finding that is news.
func (c *Check) OnChange(handle func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handlers = append(c.handlers, handle)
}
