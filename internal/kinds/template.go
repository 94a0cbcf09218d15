package kinds

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// ActivePortsAnnotation lists the target ports on which a model server takes requests.
const ActivePortsAnnotation = "inference.networking.k8s.io/active-ports"

// Template is what matters of a Pod, or of the template for one.
type Template struct {
	Labels Labels
	// WorkerLabels are those of a second template, if the workload has one.
	WorkerLabels Labels
	// Ports are the declared ports. They are nil unless every container declares some, since the others may listen anywhere.
	Ports []int32
	// ActivePorts is nil unless the annotation narrows the pool's target ports.
	ActivePorts *[]int32
	// Flags is nil unless the Pod is started like an endpoint picker.
	Flags   *PickerFlags
	Account string
	// ConfigMaps are those without which the Pod cannot start.
	ConfigMaps []string
}

// PickerFlags say which pool a picker serves. A value that is not given, or comes from a variable, is empty.
type PickerFlags struct {
	Name, Namespace, Group string
	// OutlivesDelete is set for poolwarden's own picker, which goes on serving a pool that is held.
	OutlivesDelete bool
}

func templateOf(pod *corev1.PodTemplateSpec) Template {
	t := Template{Labels: LabelsOf(pod.Labels), Account: cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, "default")}
	if list, found := pod.Annotations[ActivePortsAnnotation]; found {
		t.ActivePorts = new([]int32)
		for item := range strings.SplitSeq(list, ",") {
			if port, err := strconv.ParseInt(strings.TrimSpace(item), 10, 32); err == nil {
				*t.ActivePorts = append(*t.ActivePorts, int32(port))
			}
		}
	}
	// An init container that has a restart policy is a sidecar, and keeps running.
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	running := slices.Concat(pod.Spec.Containers, sidecars)
	for _, container := range running {
		t.Flags = cmp.Or(t.Flags, pickerFlagsOf(container))
		for _, port := range container.Ports {
			t.Ports = append(t.Ports, port.ContainerPort)
		}
	}
	if slices.ContainsFunc(running, func(c corev1.Container) bool { return len(c.Ports) == 0 }) {
		t.Ports = nil
	}
	t.ConfigMaps = requiredConfigMaps(&pod.Spec)
	return t
}

// pickerFlagsOf splits arguments into words, so that it also reads a command line that is handed to a shell.
func pickerFlagsOf(container corev1.Container) *PickerFlags {
	words := strings.Fields(strings.Join(slices.Concat(container.Command, container.Args), " "))
	var flags PickerFlags
	fields, found := map[string]*string{"pool-name": &flags.Name, "pool-namespace": &flags.Namespace, "pool-group": &flags.Group}, false
	for i, word := range words {
		name, value, hasValue := strings.Cut(word, "=")
		field := fields[strings.TrimLeft(name, "-")]
		if field == nil || !strings.HasPrefix(name, "-") {
			continue
		}
		if !hasValue && i+1 < len(words) {
			value = words[i+1]
		}
		if *field, found = strings.Clone(strings.Trim(value, `"';`)), true; strings.ContainsAny(value, "$`") {
			*field = ""
		}
	}
	if !found {
		return nil
	}
	flags.OutlivesDelete = strings.Contains(container.Image+words[0], "poolwarden") && slices.Contains(words[:min(len(words), 2)], "picker")
	return &flags
}

func requiredConfigMaps(pod *corev1.PodSpec) (names []string) {
	require := func(name string, optional *bool) {
		if !ptr.Deref(optional, false) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil {
			require(volume.ConfigMap.Name, volume.ConfigMap.Optional)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			// Kubernetes mounts its root certificate in every Pod, and creates it again when it is deleted.
			if source.ConfigMap != nil && !strings.HasPrefix(volume.Name, "kube-api-access-") {
				require(source.ConfigMap.Name, source.ConfigMap.Optional)
			}
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, source := range container.EnvFrom {
			if source.ConfigMapRef != nil {
				require(source.ConfigMapRef.Name, source.ConfigMapRef.Optional)
			}
		}
		for _, variable := range container.Env {
			if key := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}).ConfigMapKeyRef; key != nil {
				require(key.Name, key.Optional)
			}
		}
	}
	return names
}
