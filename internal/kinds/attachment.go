package kinds

import "cmp"

// Attachment summarizes an object that tells a pool's picker how to treat requests.
type Attachment struct {
	Object

	// Pool is the zero Ref if the object names a kind that is not known here.
	Pool Ref
}

// AttachmentKinds are read by the plugin alone, since no request fails without them.
var AttachmentKinds = []*Kind{
	{Group: OldPoolGroup, Name: "InferenceObjective", Plural: "inferenceobjectives", Versions: []string{"v1alpha2"}, Optional: true, Unread: true},
	{Group: OldPoolGroup, Name: "InferenceModelRewrite", Plural: "inferencemodelrewrites", Versions: []string{"v1alpha2"}, Optional: true, Unread: true},
}

type attachment = custom[struct {
	PoolRef struct {
		Group string `json:"group"`
		Kind  string `json:"kind"`
		Name  string `json:"name"`
	} `json:"poolRef"`
}, struct{}]

func init() {
	for _, kind := range AttachmentKinds {
		registerCustom(kind, func(meta Object, object *attachment) *Attachment {
			summary, ref := &Attachment{Object: meta}, object.Spec.PoolRef
			if kind := Find(cmp.Or(ref.Group, PoolKind.Group), cmp.Or(ref.Kind, PoolKind.Name)); kind != nil {
				summary.Pool = kind.Ref(meta.Namespace, ref.Name)
			}
			return summary
		})
	}
}
