// Package cleanup takes everything of poolwarden's off a cluster's objects,
// once the operator has gone. It needs nothing from the install, and can be run again.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kube"
)

const (
	requestTimeout = time.Minute
	workers        = 16
)

// Options are the flags of poolwarden cleanup.
type Options struct {
	// Namespace is where the operator ran.
	Namespace string
	// DryRun lists what would be removed, and writes nothing.
	DryRun bool
	// PostDelete says that a package manager has just deleted the whole install, or else has left all of it.
	PostDelete bool
}

type cleaner struct {
	client    client.Client
	server    *kube.Server
	namespace string
	out       io.Writer
}

// Run cleans the cluster, and says what it does on out.
func Run(ctx context.Context, config *rest.Config, options Options, out io.Writer) error {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	server, err := kube.Connect(config)
	if err != nil {
		return err
	}
	uncached, err := client.New(config, client.Options{Scheme: kube.NewScheme(), FieldOwner: v1alpha1.FieldManager})
	if err != nil {
		return err
	}
	c := &cleaner{client: uncached, server: server, namespace: options.Namespace, out: out}
	switch {
	case options.DryRun:
		return c.preview(ctx)
	case options.PostDelete:
		return c.afterUninstall(ctx, c.clean)
	default:
		return c.withoutOperator(ctx, c.clean)
	}
}

func (c *cleaner) preview(ctx context.Context) error {
	found, err := c.survey(ctx)
	if err != nil {
		return err
	}
	c.listHeld(found)
	for _, step := range found.steps() {
		fmt.Fprintln(c.out, "Would remove", step.what)
	}
	fmt.Fprintf(c.out, "Dry run: nothing was changed. Objects to clean: %d.\n", len(found.steps()))
	return nil
}

func (c *cleaner) clean(ctx context.Context) error {
	found, err := c.survey(ctx)
	if err != nil {
		return err
	}
	c.listHeld(found)
	// While the webhooks are there, a delete that we make or release may fail closed.
	if err := c.perform(ctx, found.webhooks); err != nil {
		return err
	}
	if err := c.perform(ctx, found.objects); err != nil {
		return err
	}
	if left, err := c.survey(ctx); err != nil {
		return err
	} else if steps := left.steps(); len(steps) > 0 {
		return fmt.Errorf("something puts back what cleanup removes, such as %s: stop it, and run cleanup again", steps[0].what)
	}
	fmt.Fprintf(c.out, "Done. Objects cleaned: %d.\n", len(found.steps()))
	return nil
}

func (c *cleaner) listHeld(found plan) {
	if len(found.held) > 0 {
		fmt.Fprintln(c.out, "These were deleted and are held. Without the finalizer they disappear, even if routes use them:")
	}
	for _, ref := range found.held {
		fmt.Fprintln(c.out, " ", ref)
	}
}

// perform goes on after a failure, so that one bad object does not leave the finalizer on the rest.
func (c *cleaner) perform(ctx context.Context, steps []step) error {
	results := slices.Repeat([]error{errors.New("not attempted")}, len(steps))
	workqueue.ParallelizeUntil(ctx, workers, len(steps), func(i int) { results[i] = client.IgnoreNotFound(steps[i].remove(ctx)) })

	var failures []error
	for i, err := range results {
		if err == nil {
			fmt.Fprintln(c.out, "Removed", steps[i].what)
		} else if ctx.Err() == nil {
			fmt.Fprintf(c.out, "Could not remove %s: %v\n", steps[i].what, err)
			failures = append(failures, err)
		}
	}
	if ctx.Err() != nil {
		return fmt.Errorf("stopped early, and can be run again: %w", context.Cause(ctx))
	} else if len(failures) > 0 {
		return fmt.Errorf("%d of %d objects were not cleaned, and cleanup can be run again: %w", len(failures), len(steps), failures[0])
	}
	return nil
}
