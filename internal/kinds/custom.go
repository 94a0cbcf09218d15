package kinds

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// custom is an object of a CRD whose Go types are not imported. Spec and Status declare only the fields that are read.
type custom[Spec, Status any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status"`
}

type customList[Spec, Status any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []custom[Spec, Status] `json:"items"`
}

func (c *custom[Spec, Status]) DeepCopyObject() runtime.Object     { return copyByJSON(c) }
func (c *customList[Spec, Status]) DeepCopyObject() runtime.Object { return copyByJSON(c) }

func copyByJSON[T any](original *T) *T {
	copied := new(T)
	encoded, err := json.Marshal(original)
	utilruntime.Must(err) // every field was decoded from JSON
	utilruntime.Must(json.Unmarshal(encoded, copied))
	return copied
}

func registerCustom[Spec, Status any, N Node](kind *Kind, summarize func(Object, *custom[Spec, Status]) N) {
	register(kind, &custom[Spec, Status]{}, &customList[Spec, Status]{}, summarize)
}
