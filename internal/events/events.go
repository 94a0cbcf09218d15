// Package events records Kubernetes Events about the objects on a serving path.
package events

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// The reasons of poolwarden's Events.
const (
	InUse               = "InUse"
	NotInUse            = "NotInUse"
	DeletionHeld        = "DeletionHeld"
	DeletionRefused     = "DeletionRefused"
	DeletionUnprotected = "DeletionUnprotected"
	ProtectionLowered   = "ProtectionLowered"
	ProtectionImpaired  = "ProtectionImpaired"
	PoolUsageFailed     = "PoolUsageFailed"
	PathCut             = "PathCut"
	Released            = "Released"
	ReleaseFailed       = "ReleaseFailed"
	UnknownProtection   = "UnknownProtection"
)

// Recorder writes Events in the background. It never blocks, and drops what it cannot keep up with.
type Recorder struct{ recorder record.EventRecorder }

// NewRecorder returns a Recorder that works until ctx ends.
func NewRecorder(ctx context.Context, client typedcorev1.EventsGetter) *Recorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		LRUCacheSize: 512, // only repeats need remembering
		// By reason too, so that a stream of refusals does not use up the object's allowance.
		SpamKeyFunc: func(event *corev1.Event) string { return string(event.InvolvedObject.UID) + event.Reason },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.Events(metav1.NamespaceAll)})
	return &Recorder{broadcaster.NewRecorder(nil, corev1.EventSource{Component: v1alpha1.FieldManager})}
}

// Normal records something expected.
func (r *Recorder) Normal(about kinds.Object, reason, message string) {
	r.recorder.Event(reference(about), corev1.EventTypeNormal, reason, message)
}

// Warning records something that someone should look at.
func (r *Recorder) Warning(about kinds.Object, reason, message string) {
	r.recorder.Event(reference(about), corev1.EventTypeWarning, reason, message)
}

// Transitions records what changed between two sets of conditions. Call it
// after the write succeeded: the lock on that write makes each Event happen once.
func (r *Recorder) Transitions(ctx context.Context, about kinds.Object, before, after []metav1.Condition) {
	for _, now := range after {
		if was := meta.FindStatusCondition(before, now.Type); was == nil || was.Reason != now.Reason {
			log.FromContext(ctx).V(1).Info("Set a condition", "type", now.Type, "status", now.Status, "reason", now.Reason)
		}
	}
	wasInUse := meta.IsStatusConditionTrue(before, v1alpha1.ConditionInUse)
	if now := meta.FindStatusCondition(after, v1alpha1.ConditionInUse); now != nil {
		if now.Status == metav1.ConditionTrue && !wasInUse {
			r.Normal(about, InUse, now.Message)
		} else if now.Status == metav1.ConditionFalse && wasInUse {
			r.Normal(about, NotInUse, now.Message)
		}
	}
	if now := held(after); now != nil && held(before) == nil {
		r.Warning(about, DeletionHeld, now.Message)
	}
	if was, now := impaired(before), impaired(after); now != nil && (was == nil || was.Reason != now.Reason) {
		r.Warning(about, ProtectionImpaired, now.Reason+": "+now.Message)
	}
}

// impaired returns Protected if that is False, and not by choice.
func impaired(conditions []metav1.Condition) *metav1.Condition {
	protected := meta.FindStatusCondition(conditions, v1alpha1.ConditionProtected)
	if protected != nil && protected.Status == metav1.ConditionFalse && protected.Reason != v1alpha1.ReasonModeNone {
		return protected
	}
	return nil
}

func held(conditions []metav1.Condition) *metav1.Condition {
	if blocked := meta.FindStatusCondition(conditions, v1alpha1.ConditionDeletionBlocked); blocked != nil && blocked.Reason == v1alpha1.ReasonHeld {
		return blocked
	}
	return nil
}

func reference(object kinds.Object) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: object.Kind.APIVersion(), Kind: object.Kind.Name, Namespace: object.Namespace, Name: object.Name, UID: object.UID}
}
