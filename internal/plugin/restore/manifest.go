package restore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/text"
)

// creatable returns an object without what the API server sets. It has the
// finalizer from the start, so it is protected whether or not the operator runs.
func creatable(object *unstructured.Unstructured) *unstructured.Unstructured {
	fresh := object.DeepCopy()
	unstructured.RemoveNestedField(fresh.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields"} {
		unstructured.RemoveNestedField(fresh.Object, "metadata", field)
	}
	fresh.SetFinalizers([]string{v1alpha1.Finalizer})
	return fresh
}

// dropLostOwners keeps the garbage collector from deleting the new object at once.
func (r *restoration) dropLostOwners(ctx context.Context) {
	var kept []metav1.OwnerReference
	for _, owner := range r.fresh.GetOwnerReferences() {
		lost, err := ownerLost(ctx, r.cluster, r.Target.Namespace, owner)
		if lost {
			r.terminal.Notef("Its owner %s %s is deleted, so the reference to it is left out.", owner.Kind, owner.Name)
			continue
		}
		if err != nil {
			r.terminal.Notef("Warning: if its owner %s %s is deleted, it will be deleted again: %v", owner.Kind, owner.Name, err)
		}
		kept = append(kept, owner)
	}
	r.fresh.SetOwnerReferences(kept)
}

func ownerLost(ctx context.Context, c *plugin.Cluster, namespace string, owner metav1.OwnerReference) (bool, error) {
	mapping, err := c.Mapper.RESTMapping(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
	if err != nil {
		return false, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	live, err := c.Dynamic.Resource(mapping.Resource).Namespace(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if err != nil {
		return apierrors.IsNotFound(err), ignoreNotFound(err)
	}
	return live.GetUID() != owner.UID || live.GetDeletionTimestamp() != nil, nil
}

// filePrefix starts the name of every manifest saved for the target. No object's name has an underscore.
func (r *restoration) filePrefix() string {
	return fmt.Sprintf("%s_%s_%.150s_", strings.ToLower(r.Target.Kind.Name), r.Target.Namespace, r.Target.Name)
}

// save writes the manifest to a new file that only the caller can read, and waits for the disk.
func (r *restoration) save() (string, error) {
	// kubectl reads with this library. sigs.k8s.io/yaml wraps it, but fails on text with certain control characters.
	encoded, err := yaml.Marshal(r.fresh.Object)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(r.Dir, r.filePrefix()+"*.yaml")
	if err != nil {
		return "", err
	}
	_, err = file.Write(encoded)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return filepath.Clean(file.Name()), nil
}

// gone explains a target that does not exist, and points to what an earlier restore saved.
func (r *restoration) gone() error {
	files, _ := os.ReadDir(r.Dir) // without it there is just no hint
	var saved []os.FileInfo
	for _, file := range files {
		if info, err := file.Info(); err == nil && strings.HasPrefix(file.Name(), r.filePrefix()) {
			saved = append(saved, info)
		}
	}
	if len(saved) == 0 {
		return fmt.Errorf("%s does not exist: only a delete that is still held can be undone", r.Target)
	}
	newest := slices.MaxFunc(saved, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return fmt.Errorf("%s does not exist, but a restore saved it %s ago. To finish that: kubectl create -f %s",
		r.Target, output.Age(newest.ModTime()), text.ShellWord(filepath.Join(r.Dir, newest.Name())))
}
