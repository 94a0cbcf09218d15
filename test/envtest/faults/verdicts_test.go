package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// checkVerdicts has a cluster at rest answer the dry run of every delete and scale-down that the guards of a path judge.
// Once the caches have caught up, exactly those are refused that the model says would cut a route in strict.
func (r *run) checkVerdicts(ctx context.Context) error {
	worlds, err := r.journal.all(ctx)
	if err != nil || !r.Webhooks {
		return err
	}
	w, dry := worlds[len(worlds)-1], client.NewDryRunClient(r.person)
	paths := w.paths()
	for _, kind := range append([]resource{namespaces}, linkKinds...) {
		for key, stored := range w.objects[kind] {
			namespace := cmp.Or(key.Namespace, key.Name)
			if !slices.Contains(r.opened, namespace) {
				continue
			}
			requests := map[string]func(client.Object) error{"delete": func(object client.Object) error { return dry.Delete(ctx, object) }}
			if slices.Contains(workloadKinds, kind) {
				requests["update to 0 replicas"] = func(object client.Object) error { return scaleToZero(ctx, dry, object, false) }
				requests["scale to 0"] = func(object client.Object) error { return scaleToZero(ctx, dry, object, true) }
			}
			cut := w.strictCuts(paths, kind, stored)
			for verb, send := range requests {
				if err := patiently(ctx, "the caches", func() error {
					answer := send(stored.DeepCopyObject().(client.Object))
					if len(cut) == 0 && answer == nil || len(cut) > 0 && refusedAsCut(answer) {
						return nil
					}
					return errors.Join(fmt.Errorf("the %s of %s %s cuts %v, and the answer is: %w", verb, kind, key, cut, cmp.Or(answer, errAdmitted)), r.replicas.revive(ctx))
				}); err != nil {
					return &violation{map[bool]string{true: "needless refusal", false: "unguarded"}[len(cut) == 0], err.Error() + "\n" + worlds.trace(namespace)}
				}
				r.tally.verdicts++
			}
		}
	}
	return nil
}

var errAdmitted = errors.New("admitted")
