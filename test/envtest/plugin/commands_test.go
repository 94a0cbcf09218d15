package plugin

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

type suite struct {
	ctx     context.Context
	cluster *controlplane.Cluster
}

func (s *suite) commands() map[string]func(*testscript.TestScript, bool, []string) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range map[string]func(*testscript.TestScript, []string){
		"plugin": plugin, "eventually": s.eventually, "make": s.make, "protect": s.protect, "hold": s.hold,
		"allow": s.allow, "own": s.own, "saved": saved, "fault": s.fault,
		"model": model, "replica": s.replica, "edit": edit, "follow": follow, "refused": s.refused,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			command(ts, args)
		}
	}
	return commands
}

// plugin CODE ARGS... runs kubectl poolwarden, and expects that exit code.
func plugin(ts *testscript.TestScript, args []string) {
	code, err := 0, ts.Exec("kubectl", append([]string{"poolwarden"}, args[1:]...)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// eventually PATTERN ARGS... runs kubectl until its output matches.
func (s *suite) eventually(ts *testscript.TestScript, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	s.waitFor(ts, func() bool {
		return ts.Exec("kubectl", args[1:]...) == nil && pattern.MatchString(ts.ReadFile("stdout"))
	})
}

func (s *suite) waitFor(ts *testscript.TestScript, done func() bool) {
	ts.Check(wait.PollUntilContextTimeout(s.ctx, 200*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }))
}

// objectFor turns KIND/NAME or KIND/NAMESPACE/NAME, and what such a kind needs, into an object:
//
//	namespace/N   service/N   pool/N [PICKER]   grant/N FROM   pod/N APP ADDRESS   httproute/N BACKEND...   grpcroute/N BACKEND...
func objectFor(ts *testscript.TestScript, id string, args ...string) client.Object {
	parts := strings.Split(id, "/")
	namespace, name := ts.Getenv("NS"), parts[len(parts)-1]
	if len(parts) == 3 {
		namespace = parts[1]
	}
	backends := func() (targets []metav1.Object) {
		for _, backend := range args {
			targets = append(targets, objectFor(ts, backend))
		}
		return targets
	}
	switch parts[0] {
	case "namespace":
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	case "service":
		return fixture.Service(namespace, name)
	case "pool":
		return fixture.Pool(namespace, name, strings.Join(args, ""))
	case "grant":
		return fixture.Grant(namespace, name, strings.Join(args, ""))
	case "pod":
		return fixture.Pod(namespace, name, args[0], args[1])
	case "httproute":
		return fixture.HTTPRoute(namespace, name, backends()...)
	case "grpcroute":
		return fixture.GRPCRoute(namespace, name, backends()...)
	}
	ts.Fatalf("unknown kind in %q", id)
	return nil
}

// make OBJECT ARGS... creates an object.
func (s *suite) make(ts *testscript.TestScript, args []string) {
	object := objectFor(ts, args[0], args[1:]...)
	if pod, isPod := object.(*corev1.Pod); isPod {
		ts.Check(fixture.RunPod(s.ctx, s.cluster.Client, pod))
		return
	}
	ts.Check(s.cluster.Client.Create(s.ctx, object))
}

// protect OBJECT... puts the finalizer on, as the operator would.
func (s *suite) protect(ts *testscript.TestScript, args []string) {
	for _, id := range args {
		s.patchMetadata(ts, objectFor(ts, id), fmt.Sprintf(`"finalizers":[%q]`, v1alpha1.Finalizer))
	}
}

// hold OBJECT... protects and deletes.
func (s *suite) hold(ts *testscript.TestScript, args []string) {
	s.protect(ts, args)
	for _, id := range args {
		ts.Check(s.cluster.Client.Delete(s.ctx, objectFor(ts, id)))
	}
}

// own OWNER OBJECT makes one object the only owner of another.
func (s *suite) own(ts *testscript.TestScript, args []string) {
	owner := objectFor(ts, args[0])
	ts.Check(s.cluster.Client.Get(s.ctx, client.ObjectKeyFromObject(owner), owner))
	kind, err := s.cluster.Client.GroupVersionKindFor(owner)
	ts.Check(err)
	s.patchMetadata(ts, objectFor(ts, args[1]), fmt.Sprintf(`"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q}]`,
		kind.GroupVersion(), kind.Kind, owner.GetName(), owner.GetUID()))
}

func (s *suite) patchMetadata(ts *testscript.TestScript, object client.Object, field string) {
	ts.Check(s.cluster.Client.Patch(s.ctx, object, client.RawPatch(client.Merge.Type(), []byte(`{"metadata":{`+field+`}}`))))
}

// allow USER VERBS RESOURCES [everywhere] gives a user rights in the script's namespace, or in all.
func (s *suite) allow(ts *testscript.TestScript, args []string) {
	user, verbs, resources := args[0], strings.Split(args[1], ","), strings.Split(args[2], ",")
	meta := metav1.ObjectMeta{Namespace: ts.Getenv("NS"), GenerateName: user + "-"}
	role := &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: resources, Verbs: verbs}}}
	ts.Check(s.cluster.Client.Create(s.ctx, role))
	roleRef, subjects := rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}, []rbacv1.Subject{{Kind: "User", Name: user}}
	if args[len(args)-1] == "everywhere" {
		ts.Check(s.cluster.Client.Create(s.ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: roleRef, Subjects: subjects}))
	} else {
		ts.Check(s.cluster.Client.Create(s.ctx, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: roleRef, Subjects: subjects}))
	}
	s.waitFor(ts, func() bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: meta.Namespace, Verb: verbs[0], Resource: resources[0]},
		}}
		ts.Check(s.cluster.Client.Create(s.ctx, review))
		return review.Status.Allowed
	})
}

// saved PATTERN sets $SAVED to the one file that matches.
func saved(ts *testscript.TestScript, args []string) {
	files, err := filepath.Glob(ts.MkAbs(args[0]))
	ts.Check(err)
	if len(files) != 1 {
		ts.Fatalf("want one file, got %v", files)
	}
	ts.Setenv("SAVED", files[0])
}
