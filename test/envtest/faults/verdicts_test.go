package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// verdict is a request that the guards of a path judge, with the paths that the model says it cuts in strict.
type verdict struct {
	verb   string
	object client.Object
	cuts   []path
	send   func(context.Context, client.Client, client.Object) error
}

// checkVerdicts has a cluster at rest answer the dry run of every delete and scale-down on a path.
// Once the caches have caught up, those that cut a route in strict are refused, and no others.
func (r *run) checkVerdicts(ctx context.Context) error {
	worlds, err := r.journal.all(ctx)
	if err != nil || !r.Webhooks {
		return err
	}
	// Or else a webhook that is not called would pass for one that admits.
	if err := r.awaitGuards(ctx, r.namespace(witness)); err != nil {
		return err
	}
	pending := worlds[len(worlds)-1].verdicts(r.opened)
	r.tally.verdicts += len(pending)
	err = patiently(ctx, "the caches", func() error {
		found := r.replicas.revive(ctx)
		pending = slices.DeleteFunc(pending, func(v verdict) bool {
			var err error
			for _, server := range r.each {
				err = errors.Join(err, v.check(ctx, client.NewDryRunClient(server)))
			}
			found = errors.Join(found, err)
			return err == nil
		})
		return found
	})
	if err == nil || len(pending) == 0 {
		return err
	}
	property := map[bool]string{true: "needless refusal", false: "unguarded"}[len(pending[0].cuts) == 0]
	return &violation{property, err.Error() + "\n" + worlds.trace(namespaceOf(pending[0].object))}
}

func (v verdict) check(ctx context.Context, dry client.Client) error {
	var unjudged bool
	answer := v.send(context.WithValue(ctx, unjudgedKey{}, &unjudged), dry, v.object.DeepCopyObject().(client.Object))
	if len(v.cuts) == 0 && answer == nil && !unjudged || len(v.cuts) > 0 && refusedAsCut(answer) {
		return nil
	}
	return fmt.Errorf("the %s of %T %s cuts %v, and the answer is: %w", v.verb, v.object, client.ObjectKeyFromObject(v.object), v.cuts, cmp.Or(answer, errors.New("admitted")))
}

func (w *world) verdicts(opened []string) (all []verdict) {
	paths := w.paths()
	for _, kind := range append([]resource{namespaces}, linkKinds...) {
		for _, object := range w.objects[kind] {
			cuts := w.strictCuts(paths, kind, object)
			// The path to a pool that does not exist is guarded only where another path brings the webhook.
			poolMissing := len(cuts) > 0 && !slices.ContainsFunc(cuts, func(p path) bool { return w.objects[pools][p.pool] != nil })
			if poolMissing || !slices.Contains(opened, namespaceOf(object)) {
				continue
			}
			all = append(all, verdict{"delete", object, cuts, func(ctx context.Context, c client.Client, o client.Object) error { return c.Delete(ctx, o) }})
			if slices.Contains(workloadKinds, kind) {
				all = append(all, verdict{"update to 0 replicas", object, cuts, updateToZero}, verdict{"scale to 0", object, cuts, scaleToZero})
			}
		}
	}
	return all
}

// namespaceOf takes a Namespace to be in itself.
func namespaceOf(object client.Object) string { return cmp.Or(object.GetNamespace(), object.GetName()) }
