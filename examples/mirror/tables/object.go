package tables

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changesync/changesync/relations"
)

// Object declares the tables of every kind that has none of its own.
func Object(cluster string) (*relations.Tree[*unstructured.Unstructured], error) {
	type object struct {
		meta
		APIGroup, APIVersion, Kind string
		Body                       map[string]any `db:",json"`
	}
	return root(cluster, "object", func(m meta, u *unstructured.Unstructured) object {
		kind := u.GroupVersionKind()
		return object{m, kind.Group, kind.Version, kind.Kind, scrubObject(withoutBookkeeping(u.Object))}
	},
		relations.Many("object_condition", objectConditions))
}

// withoutBookkeeping comes before the deep copy, as the managed fields can be
// larger than all the rest.
func withoutBookkeeping(object map[string]any) map[string]any {
	metadata, ok := object["metadata"].(map[string]any)
	if !ok {
		return object
	}
	object, metadata = maps.Clone(object), maps.Clone(metadata)
	delete(metadata, "managedFields")
	delete(metadata, "resourceVersion")
	object["metadata"] = metadata
	return object
}

// objectConditions takes what follows the convention. The rest is in the body.
func objectConditions(u *unstructured.Unstructured) (rows []condition) {
	found, _, _ := unstructured.NestedFieldNoCopy(u.Object, "status", "conditions")
	list, _ := found.([]any)
	for _, item := range list {
		fields, _ := item.(map[string]any)
		text := func(name string) string {
			s, _ := fields[name].(string)
			return s
		}
		if text("type") != "" {
			at, _ := time.Parse(time.RFC3339, text("lastTransitionTime"))
			if year := at.UTC().Year(); year < 1 || year > 9999 { // nothing checks a custom status, and MySQL has no such years
				at = time.Time{}
			}
			rows = append(rows, condition{text("type"), text("status"), text("reason"), withoutURLPasswords(text("message")), at})
		}
	}
	return rows
}
