// Package restore undoes a held delete.
package restore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/text"
)

// swapTimeout bounds the part of a restore that cannot be interrupted.
const swapTimeout = 30 * time.Second

// Options says what to restore, and how.
type Options struct {
	Target kinds.Ref
	// Dir is where the manifest is saved.
	Dir string
	// Yes skips the question.
	Yes bool
}

// restoration works on unstructured objects, so that fields of a newer API survive.
type restoration struct {
	Options

	cluster  *plugin.Cluster
	terminal output.Terminal
	client   dynamic.ResourceInterface
	// held is the terminating object, and fresh is what replaces it.
	held, fresh *unstructured.Unstructured
}

// Kinds returns the kinds whose delete can be held.
func Kinds() []*kinds.Kind { return kinds.Where(func(kind *kinds.Kind) bool { return kind.Finalized }) }

// Run undoes a held delete. A deletion timestamp cannot be taken back, so it
// lets the object go and creates it again.
func Run(ctx context.Context, cluster *plugin.Cluster, terminal output.Terminal, options Options) (err error) {
	target := options.Target
	r := &restoration{Options: options, cluster: cluster, terminal: terminal}
	r.client = cluster.Dynamic.Resource(target.Kind.Resource()).Namespace(target.Namespace)
	switch r.held, err = r.client.Get(ctx, target.Name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		return r.gone()
	case err != nil:
		return err
	case r.held.GetDeletionTimestamp() == nil:
		_, err := fmt.Fprintf(terminal.Out, "%s is not being deleted: there is nothing to restore.\n", target)
		return err
	}

	r.fresh = creatable(r.held)
	r.dropLostOwners(ctx)
	file, err := r.save()
	if err != nil {
		return fmt.Errorf("nothing was changed, because the manifest could not be saved (choose a directory with --save-dir): %w", err)
	}
	terminal.Notef("Saved %s to %s", target, file)
	err = r.preflight(ctx)
	if err == nil && !options.Yes {
		if !r.confirmed() {
			return errors.New("not confirmed, so nothing was changed: answer y, or pass --yes")
		}
		err = r.preflight(ctx) // the question may have stood for a long time
	}
	if err != nil {
		return fmt.Errorf("%s cannot be restored, and was not changed: %w", target, err)
	}

	return r.swap(ctx, text.ShellWord(file))
}

func (r *restoration) confirmed() bool {
	cost := "Its endpoints are gone for a moment, and it keeps its cluster IP."
	if r.Target.Kind == kinds.PoolKind {
		cost = "Gateways and its picker see it go and come back."
	}
	fmt.Fprintf(r.terminal.Err, "This lets the delete of %s finish, and creates it again with a new UID.\n%s\nContinue? [y/N] ", r.Target, cost)
	answer, err := bufio.NewReader(r.terminal.In).ReadString('\n')
	if err != nil {
		fmt.Fprintln(r.terminal.Err)
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

// swap replaces the held object. It puts off signals, because to stop halfway would leave neither.
func (r *restoration) swap(ctx context.Context, file string) error {
	resume := "kubectl create -f " + file
	r.terminal.Notef("If this is interrupted, run it again; or if the object is gone by then: %s", resume)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer signal.Stop(signals)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), swapTimeout)
	defer cancel()

	if err := r.release(ctx); err != nil {
		return fmt.Errorf("removing the finalizer of %s: %w\nRun this again; or if the object is gone: %s", r.Target, err, resume)
	}
	created, err := r.create(ctx)
	if errors.Is(err, errReplaced) {
		return fmt.Errorf("%s was let go, and %w. To compare them: kubectl diff -f %s", r.Target, err, file)
	} else if err != nil {
		return fmt.Errorf("%s is gone and could not be created again: %w\nNothing is lost. To finish: %s", r.Target, err, resume)
	}
	if err := r.returnFields(ctx, created); err != nil {
		r.terminal.Notef("Warning: its field managers were not restored, so the next server-side apply may report conflicts: %v", err)
	}
	_, err = fmt.Fprintf(r.terminal.Out, "%s restored.\n", r.Target)
	return err
}
