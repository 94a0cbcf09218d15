package kinds

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/text"
)

// Manager names the controller or the tool that would undo an edit of the object, or is empty.
// A Syncer comes before a Helm release, because Flux runs Helm.
func (o Object) Manager() string {
	switch {
	case o.Controller != nil:
		return text.OneLine(o.Controller.Kind) + " " + text.Quote(o.Controller.Name)
	case o.Syncer != nil:
		return *o.Syncer
	case o.Release != nil:
		return "the Helm release " + text.Quote(o.Release.Namespace+"/"+o.Release.Name)
	default:
		return ""
	}
}

func syncerOf(object metav1.Object) *string {
	labels := object.GetLabels()
	flux := func(group string) string { return text.Quote(labels[group+"/namespace"] + "/" + labels[group+"/name"]) }
	argoApplication, _, _ := strings.Cut(object.GetAnnotations()["argocd.argoproj.io/tracking-id"], ":")
	switch argoApplication = cmp.Or(argoApplication, labels["argocd.argoproj.io/instance"]); {
	case labels["helm.toolkit.fluxcd.io/name"] != "":
		return new("the Flux HelmRelease " + flux("helm.toolkit.fluxcd.io"))
	case labels["kustomize.toolkit.fluxcd.io/name"] != "":
		return new("the Flux Kustomization " + flux("kustomize.toolkit.fluxcd.io"))
	case argoApplication != "":
		return new("the Argo CD Application " + text.Quote(argoApplication))
	default:
		return nil
	}
}
