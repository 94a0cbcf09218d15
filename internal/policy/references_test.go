package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// answer is what a finding does to a request: by default, and with references enforced.
type answer [2]policy.Outcome

var (
	admitted          = answer{policy.Allow, policy.Allow}
	refusedIfEnforced = answer{policy.Allow, policy.Refuse}
	refused           = answer{policy.Refuse, policy.Refuse}
)

func expectAnswer(t *testing.T, finding *policy.Finding, want answer, phrase string) {
	t.Helper()
	var findings []policy.Finding
	if finding != nil {
		findings = append(findings, *finding)
	}
	expectVerdict(t, policy.Policy{}.References(findings, 0), want[0], phrase)
	expectVerdict(t, policy.Policy{EnforceReferences: true}.References(findings, 0), want[1], phrase)
}

func aService(facts ...fact) *refs.Service {
	return &refs.Service{Target: service(facts...).Target, Ports: []int32{9002}}
}

func TestCheckBackend(t *testing.T) {
	plain := &refs.Route{Object: refs.Object{Ref: refs.Ref{Kind: refs.KindGRPCRoute, Namespace: "team", Name: "chat"}}}
	inChart := &refs.Route{Object: refs.Object{Ref: plain.Ref, Release: &refs.Release{Name: "chat"}}}
	llama, epp := ref(refs.KindPool, "llama"), ref(refs.KindService, "epp")
	live, going := &refs.Pool{Target: pool().Target}, &refs.Pool{Target: pool(terminating).Target}
	goingPicker := aService(terminating, role("picker"))
	const noGrant = "in namespace models, from GRPCRoute in namespace team, to InferencePool"
	for name, test := range map[string]struct {
		route   *refs.Route
		backend policy.Backend
		want    answer
		says    string
	}{
		"a pool":                        {plain, policy.Backend{Ref: llama, Permitted: true, Pool: live, Service: aService()}, admitted, ""},
		"a terminating pool":            {inChart, policy.Backend{Ref: llama, Permitted: true, Pool: going}, refused, "restore inferencepool/llama"},
		"its picker is terminating":     {plain, policy.Backend{Ref: llama, Permitted: true, Pool: live, Service: goingPicker}, refusedIfEnforced, "restore service/epp"},
		"a missing pool":                {plain, policy.Backend{Ref: llama, Permitted: true}, refusedIfEnforced, "does not exist"},
		"a missing pool, by Helm":       {inChart, policy.Backend{Ref: llama, Permitted: true}, admitted, "does not exist"},
		"no grant, no pool":             {plain, policy.Backend{Ref: llama}, refusedIfEnforced, noGrant},
		"no grant, a terminating pool":  {plain, policy.Backend{Ref: llama, Pool: going}, refusedIfEnforced, noGrant},
		"a terminating picker":          {plain, policy.Backend{Ref: epp, Permitted: true, Service: goingPicker}, refused, "takes no new references"},
		"the same with no grant":        {plain, policy.Backend{Ref: epp, Service: goingPicker}, admitted, ""},
		"another Service, terminating":  {plain, policy.Backend{Ref: epp, Permitted: true, Service: aService(terminating)}, admitted, ""},
		"a Service that does not exist": {plain, policy.Backend{Ref: epp, Permitted: true}, admitted, ""},
	} {
		t.Run(name, func(t *testing.T) {
			expectAnswer(t, policy.CheckBackend(test.route, test.backend), test.want, test.says)
		})
	}
}

func TestCheckNearMiss(t *testing.T) {
	for _, test := range []struct {
		group, kind string
		want        answer
	}{
		{"", "InferencePool", refusedIfEnforced},
		{"inference.networking.k8s.io", "inferencepool", refusedIfEnforced},
		{"inference.networking.k8s.io", "Service", refusedIfEnforced},
		{refs.OldPoolGroup, "InferencePool", admitted},
		{refs.OldPoolGroup, "Service", refusedIfEnforced},
	} {
		t.Run(test.kind+"."+test.group, func(t *testing.T) {
			finding := policy.CheckNearMiss(refs.NearMiss{Pool: ref(refs.KindPool, "llama"), Group: test.group, Kind: test.kind})
			expectAnswer(t, &finding, test.want, "Write {group: inference.networking.k8s.io, kind: InferencePool, name: llama}.")
		})
	}
}

func TestCheckPicker(t *testing.T) {
	naming := func(group string, kind refs.Kind, name string, port int32) *refs.Pool {
		return &refs.Pool{Picker: &refs.Picker{Ref: ref(kind, name), Group: group, Port: port}}
	}
	epp := naming("", refs.KindService, "epp", 9002)
	for name, test := range map[string]struct {
		pool, old *refs.Pool
		service   *refs.Service
		want      answer
		says      string
	}{
		"no picker":               {&refs.Pool{}, epp, nil, admitted, ""},
		"a picker":                {epp, nil, aService(), admitted, ""},
		"missing":                 {epp, &refs.Pool{}, nil, refusedIfEnforced, "does not exist"},
		"missing as before":       {epp, epp, nil, admitted, ""},
		"ExternalName":            {epp, nil, &refs.Service{ExternalName: true}, refusedIfEnforced, "ExternalName"},
		"another port":            {naming("", refs.KindService, "epp", 80), epp, aService(), refusedIfEnforced, "has no port 80"},
		"another kind":            {naming("", "Pod", "epp", 9002), nil, nil, refusedIfEnforced, "unsupported kind"},
		"another group":           {naming("example.com", refs.KindService, "epp", 9002), nil, nil, refusedIfEnforced, "unsupported kind"},
		"terminating":             {epp, naming("", refs.KindService, "old", 9002), aService(terminating), refused, "takes no new references"},
		"terminating, as before":  {epp, epp, aService(terminating), admitted, ""},
		"terminating, a new port": {epp, naming("", refs.KindService, "epp", 80), aService(terminating), admitted, ""},
	} {
		t.Run(name, func(t *testing.T) {
			expectAnswer(t, policy.CheckPicker(test.pool, test.old, test.service), test.want, test.says)
		})
	}
}

func TestALongListIsCutWithoutHidingARefusal(t *testing.T) {
	var findings []policy.Finding
	for i := range 30 {
		findings = append(findings, policy.Finding{Severity: policy.Mistake, Problem: fmt.Sprint("mistake ", i), Fix: "fix"})
	}
	findings = append(findings, policy.Finding{Severity: policy.Fatal, Problem: "fatal", Fix: "fix"})
	policy.WorstFirst(findings)

	verdict := defaults.References(findings, 100)
	expectVerdict(t, verdict, policy.Refuse, "fatal")
	expectText(t, strings.Join(verdict.Warnings, "\n"), "mistake 8\nfix\n121 more references may be wrong")
}
