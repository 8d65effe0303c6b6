// Package tables declares the mirror's tables: for each kind, a tree from an
// object to its rows.
//
// Columns are an allow-list. None holds a resource version, a heartbeat, a list
// position that has no meaning or a total of child rows, so one change is one
// row. Row ids and checksums are stored: renaming a table or changing a key or a
// column makes every user write those rows again.
package tables

import (
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/changesync/changesync/pipeline/kube"
	"github.com/changesync/changesync/relations"
)

// meta is the columns that every root table begins with.
type meta struct {
	Cluster, Namespace, Name, UID string
	CreatedAt                     metav1.Time
	DeletionBeganAt               time.Time
	DeletionTimestamp             *metav1.Time // the end of the grace period
	Finalizers                    []string     `db:",json"`
}

func metaOf(cluster string, o metav1.Object) meta {
	m := meta{
		Cluster: cluster, Namespace: o.GetNamespace(), Name: o.GetName(), UID: string(o.GetUID()),
		CreatedAt: o.GetCreationTimestamp(), DeletionTimestamp: o.GetDeletionTimestamp(), Finalizers: set(o.GetFinalizers()),
	}
	if m.DeletionTimestamp != nil {
		m.DeletionBeganAt = m.DeletionTimestamp.Time
		if grace := o.GetDeletionGracePeriodSeconds(); grace != nil {
			m.DeletionBeganAt = m.DeletionBeganAt.Add(-time.Duration(*grace) * time.Second)
		}
	}
	return m
}

// root declares a kind with its labels, annotations and owners.
func root[T metav1.Object, R any](cluster, table string, row func(meta, T) R, children ...relations.Child[T]) (*relations.Tree[T], error) {
	return relations.Root(table, kube.Key[T], func(o T) R { return row(metaOf(cluster, o), o) },
		append([]relations.Child[T]{labels[T](table), annotations[T](table), owners[T](table)}, children...)...)
}

type pair struct {
	Name  string `db:",key"`
	Value string
}

func pairs(m map[string]string) []pair {
	rows := make([]pair, 0, len(m))
	for name, value := range m {
		rows = append(rows, pair{name, value})
	}
	return rows
}

func labels[T metav1.Object](table string) relations.Child[T] {
	return relations.Many(table+"_label", func(o T) []pair { return pairs(o.GetLabels()) })
}

func annotations[T metav1.Object](table string) relations.Child[T] {
	return relations.Many(table+"_annotation", func(o T) []pair {
		rows := slices.DeleteFunc(pairs(o.GetAnnotations()), func(p pair) bool { return copiesObject(p.Name) })
		for i, p := range rows {
			if rows[i].Value = withoutURLPasswords(p.Value); namesCredential(p.Name) {
				rows[i].Value = ""
			}
		}
		return rows
	})
}

// copiesObject reports whether a deployment tool keeps the whole manifest in this
// annotation, with its environment values and data.
func copiesObject(annotation string) bool {
	switch annotation {
	case "kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original", "kapp.k14s.io/original-diff",
		"objectset.rio.cattle.io/applied", "banzaicloud.com/last-applied":
		return true
	}
	return false
}

type owner struct {
	APIVersion, Kind, Name string
	UID                    string `db:",key"`
	Controller             bool
}

func owners[T metav1.Object](table string) relations.Child[T] {
	return relations.Many(table+"_owner", func(o T) []owner {
		return each(o.GetOwnerReferences(), func(r *metav1.OwnerReference) owner {
			return owner{r.APIVersion, r.Kind, r.Name, string(r.UID), value(r.Controller)}
		})
	})
}

type condition struct {
	Type                    string `db:",key"`
	Status, Reason, Message string
	TransitionedAt          time.Time
}

// conditions takes any of the API's condition types, which share these fields
// but no interface.
func conditions[T, C any](table string, list func(T) []C) relations.Child[T] {
	index := func(name string) int {
		field, _ := reflect.TypeFor[C]().FieldByName(name)
		return field.Index[0]
	}
	kind, status, reason, message, changed := index("Type"), index("Status"), index("Reason"), index("Message"), index("LastTransitionTime")
	return relations.Many(table+"_condition", func(o T) []condition {
		return each(list(o), func(c *C) condition {
			v := reflect.ValueOf(c).Elem()
			at, _ := reflect.TypeAssert[*metav1.Time](v.Field(changed).Addr())
			return condition{v.Field(kind).String(), v.Field(status).String(), v.Field(reason).String(), withoutURLPasswords(v.Field(message).String()), at.Time}
		})
	})
}

func each[E, R any](list []E, row func(*E) R) []R {
	rows := make([]R, len(list))
	for i := range list {
		rows[i] = row(&list[i])
	}
	return rows
}

// value returns what p points to, or zero.
func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// set is for a list whose order has no meaning. An empty one is NULL.
func set[S ~string](list []S) []S { return slices.Sorted(slices.Values(list)) }

// ordered is for a list whose order has meaning. An empty one is NULL.
func ordered[S ~string](list []S) []S { return append([]S(nil), list...) }

// dictionary makes an empty map NULL.
func dictionary(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	return m
}
