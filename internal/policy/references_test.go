package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// answer is what a finding does to a request: by default, and with references enforced.
type answer [2]policy.Outcome

var (
	admitted          = answer{policy.Allow, policy.Allow}
	refusedIfEnforced = answer{policy.Allow, policy.Refuse}
	refused           = answer{policy.Refuse, policy.Refuse}
)

func expectAnswer(t *testing.T, request policy.WriteRequest, cluster []kinds.Node, want answer, phrase string) {
	t.Helper()
	var g graph.Memory
	g.Put(cluster...)
	problems := request.NewReferences(&g)
	expectVerdict(t, policy.Policy{}.References(request, problems), want[0], phrase)
	expectVerdict(t, policy.Policy{EnforceReferences: true}.References(request, problems), want[1], phrase)
}

func aService(facts ...fact) *kinds.Service {
	return &kinds.Service{Object: service(facts...).Target, Ports: []int32{9002}}
}

func aPool(facts ...fact) *kinds.Pool {
	return &kinds.Pool{Object: pool(facts...).Target, Picker: &kinds.Picker{Kind: "Service", Name: "epp", Port: 9002}}
}

func aRoute(namespace string, backend kinds.Ref) *kinds.Route {
	return &kinds.Route{Object: kinds.Object{Ref: kinds.GRPCRouteKind.Ref(namespace, "chat")}, Backends: []kinds.Backend{{Ref: backend}}}
}

func TestANewBackend(t *testing.T) {
	type nodes = []kinds.Node
	type write = policy.WriteRequest
	llama, epp := ref(kinds.PoolKind, "llama"), ref(kinds.ServiceKind, "epp")
	local, foreign, byTool := aRoute("models", llama), aRoute("team", llama), aRoute("models", llama)
	byTool.Syncer = new("Flux")
	goingPicker := aService(terminating, role("picker"))
	const noGrant = "in namespace models, from GRPCRoute in namespace team, to InferencePool"
	for name, test := range map[string]struct {
		request policy.WriteRequest
		cluster nodes
		want    answer
		says    string
	}{
		"a pool":                        {write{Object: local}, nodes{aPool(), aService()}, admitted, ""},
		"a terminating pool":            {write{Object: byTool, Preview: true}, nodes{aPool(terminating)}, refused, "restore inferencepool/llama"},
		"its picker is terminating":     {write{Object: local}, nodes{aPool(), goingPicker}, refusedIfEnforced, "restore service/epp"},
		"a missing pool":                {write{Object: local}, nil, refusedIfEnforced, "does not exist"},
		"a missing pool, as before":     {write{Object: local, Old: local}, nil, admitted, ""},
		"a missing pool, by a tool":     {write{Object: byTool}, nil, admitted, "The pool may follow"},
		"a missing pool, in a preview":  {write{Object: local, Preview: true}, nil, admitted, "The pool may follow"},
		"a missing pool, from a backup": {write{Object: local, Restored: true}, nil, admitted, "The pool may follow"},
		"no grant, no pool":             {write{Object: foreign}, nil, refusedIfEnforced, noGrant},
		"no grant, from a backup":       {write{Object: foreign, Restored: true}, nil, admitted, noGrant},
		"no grant, a terminating pool":  {write{Object: foreign}, nodes{aPool(terminating)}, refusedIfEnforced, noGrant},
		"a terminating picker":          {write{Object: aRoute("models", epp)}, nodes{goingPicker}, refused, "takes no new references"},
		"the same with no grant":        {write{Object: aRoute("team", epp)}, nodes{goingPicker}, admitted, ""},
		"another Service, terminating":  {write{Object: aRoute("models", epp)}, nodes{aService(terminating)}, admitted, ""},
		"a Service that does not exist": {write{Object: aRoute("models", epp)}, nil, admitted, ""},
	} {
		t.Run(name, func(t *testing.T) { expectAnswer(t, test.request, test.cluster, test.want, test.says) })
	}
}

func TestANearMiss(t *testing.T) {
	for _, test := range []struct {
		group, kind string
		want        answer
	}{
		{"", "InferencePool", refusedIfEnforced},
		{"inference.networking.k8s.io", "inferencepool", refusedIfEnforced},
		{"inference.networking.k8s.io", "Service", refusedIfEnforced},
		{kinds.OldPoolGroup, "Service", refusedIfEnforced},
	} {
		t.Run(test.kind+"."+test.group, func(t *testing.T) {
			route := &kinds.Route{NearMisses: []kinds.NearMiss{{Pool: ref(kinds.PoolKind, "llama"), Group: test.group, Kind: test.kind}}}
			expectAnswer(t, policy.WriteRequest{Object: route, Preview: true}, nil, test.want, "Write {group: inference.networking.k8s.io, kind: InferencePool, name: llama}.")
		})
	}
}

func TestANewPicker(t *testing.T) {
	type nodes = []kinds.Node
	type write = policy.WriteRequest
	naming := func(group, kind, name string, port int32) *kinds.Pool {
		return &kinds.Pool{Object: pool(noFinalizer).Target, Picker: &kinds.Picker{Group: group, Kind: kind, Name: name, Port: port}}
	}
	epp, going := naming("", "Service", "epp", 9002), nodes{aService(terminating)}
	for name, test := range map[string]struct {
		request policy.WriteRequest
		cluster nodes
		want    answer
		says    string
	}{
		"no picker":                 {write{Object: &kinds.Pool{}, Old: epp}, nil, admitted, ""},
		"a picker":                  {write{Object: epp}, nodes{aService()}, admitted, ""},
		"missing":                   {write{Object: epp, Old: &kinds.Pool{}}, nil, refusedIfEnforced, "does not exist"},
		"missing as before":         {write{Object: epp, Old: epp}, nil, admitted, ""},
		"missing in a preview":      {write{Object: epp, Preview: true}, nil, admitted, "does not exist"},
		"missing, from a backup":    {write{Object: aPool(), Restored: true}, nil, admitted, "does not exist"},
		"ExternalName":              {write{Object: epp}, nodes{&kinds.Service{Object: service().Target, ExternalName: true}}, refusedIfEnforced, "ExternalName"},
		"another port":              {write{Object: naming("", "Service", "epp", 80), Old: epp}, nodes{aService()}, refusedIfEnforced, "has no port 80"},
		"another kind":              {write{Object: naming("", "Pod", "epp", 9002)}, nil, refusedIfEnforced, "unsupported kind"},
		"another group":             {write{Object: naming("example.com", "Service", "epp", 9002)}, nil, refusedIfEnforced, "unsupported kind"},
		"terminating":               {write{Object: epp, Old: naming("", "Service", "old", 9002)}, going, refused, "takes no new references"},
		"terminating, as before":    {write{Object: epp, Old: epp}, going, admitted, ""},
		"terminating, a right port": {write{Object: epp, Old: naming("", "Service", "epp", 80)}, going, admitted, ""},
	} {
		t.Run(name, func(t *testing.T) { expectAnswer(t, test.request, test.cluster, test.want, test.says) })
	}
}

func TestALongListIsCutWithoutHidingARefusal(t *testing.T) {
	var problems []graph.Problem
	for i := range 30 {
		problems = append(problems, graph.Problem{Message: fmt.Sprint("mistake ", i), Fix: "fix"})
	}
	verdict := defaults.References(policy.WriteRequest{}, append(problems, graph.Problem{Closed: true, Message: "fatal", Fix: "fix"}))
	expectVerdict(t, verdict, policy.Refuse, "fatal")
	expectText(t, strings.Join(verdict.Warnings, "\n"), "mistake 8\nfix\n21 more references may be wrong")
}
