package mirror

import (
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changesync/changesync/examples/mirror/tables"
)

// A kind is one version of a kind of object, and where its rows go.
type kind struct {
	schema.GroupVersionKind
	model
	table    string
	resource metav1.APIResource
}

func (k kind) String() string { return k.gvr().GroupResource().String() }

func (k kind) gvr() schema.GroupVersionResource {
	return k.GroupVersion().WithResource(k.resource.Name)
}

// scope is stored, and hashed into every id. It leaves out the version, so that
// rows stay when a CRD gains one.
func (k kind) scope(cluster string) string { return scopePrefix(cluster) + k.GroupKind().String() }

func scopePrefix(cluster string) string { return url.PathEscape(cluster) + "/" }

// A kindID tells apart the kinds that need a pipeline each.
type kindID struct {
	table string
	schema.GroupKind
}

func (k kind) id() kindID { return kindID{k.table, k.GroupKind()} }

// kindOf returns the typed kind if there is one, and else one for the object table.
func kindOf(typed []kind, gvk schema.GroupVersionKind) kind {
	for _, k := range typed {
		// A Secret's body must not be stored, whatever version a file claims.
		if k.GroupVersionKind == gvk || k.table == "secret" && gvk.Group == "" && strings.EqualFold(gvk.Kind, k.Kind) {
			return k
		}
	}
	k := guess(gvk, modelOf(tables.Object))
	k.table = objectTable
	return k
}

// guess names a kind where there is no cluster to ask.
func guess(gvk schema.GroupVersionKind, m model) kind {
	plural, singular := meta.UnsafeGuessKindToResource(gvk)
	return kind{gvk, m, singular.Resource, metav1.APIResource{
		Name: plural.Resource, SingularName: singular.Resource, ShortNames: strings.Fields(shortNames[gvk.GroupKind().String()]),
	}}
}

var shortNames = map[string]string{
	"Pod": "po", "Namespace": "ns", "Node": "no", "Service": "svc", "PersistentVolume": "pv", "PersistentVolumeClaim": "pvc",
	"ConfigMap": "cm", "Endpoints": "ep", "Event": "ev", "LimitRange": "limits", "ReplicationController": "rc",
	"ResourceQuota": "quota", "ServiceAccount": "sa", "Deployment.apps": "deploy", "ReplicaSet.apps": "rs",
	"StatefulSet.apps": "sts", "DaemonSet.apps": "ds", "CronJob.batch": "cj", "Ingress.networking.k8s.io": "ing",
	"NetworkPolicy.networking.k8s.io": "netpol", "HorizontalPodAutoscaler.autoscaling": "hpa", "PodDisruptionBudget.policy": "pdb",
	"StorageClass.storage.k8s.io": "sc", "PriorityClass.scheduling.k8s.io": "pc", "CertificateSigningRequest.certificates.k8s.io": "csr",
	"CustomResourceDefinition.apiextensions.k8s.io": "crd crds",
}

// A selection is the lower-case words of -resources.
type selection []string

const all = "all"

// optIn reports whether a kind is too busy or too secret to be part of all.
func optIn(k schema.GroupKind) bool {
	return slices.Contains([]string{"Event", "Event.events.k8s.io", "Lease.coordination.k8s.io", "Secret"}, k.String())
}

// choose returns the selected ones among the kinds that a cluster serves, given in
// its order of preference, and the words that named none. As with kubectl, a name
// means the first kind that has it.
func (s selection) choose(served []kind) (chosen []kind, unknown []string) {
	added := map[schema.GroupKind]bool{}
	add := func(k kind) {
		if !added[k.GroupKind()] {
			chosen, added[k.GroupKind()] = append(chosen, k), true
		}
	}
	var categories []string
	for _, word := range s {
		i := slices.IndexFunc(served, func(k kind) bool { return k.named(word, k.fullNames()) })
		if i < 0 {
			i = slices.IndexFunc(served, func(k kind) bool { return k.named(word, k.resource.ShortNames) })
		}
		switch {
		case word == all:
		case i >= 0:
			add(served[i])
		case slices.ContainsFunc(served, func(k kind) bool { return slices.Contains(k.resource.Categories, word) }):
			categories = append(categories, word)
		default:
			unknown = append(unknown, word)
		}
	}
	for _, k := range served {
		wide := slices.Contains(s, all) || len(s) == 0 && k.table != objectTable
		if wide && !optIn(k.GroupKind()) || slices.ContainsFunc(categories, func(c string) bool { return slices.Contains(k.resource.Categories, c) }) {
			add(k)
		}
	}
	return chosen, unknown
}

// admits is choose for a file, where a name means every kind that has it.
func (s selection) admits(k kind) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(word string) bool {
		return word == all && !optIn(k.GroupKind()) || k.named(word, append(k.fullNames(), k.resource.ShortNames...))
	})
}

func (k kind) fullNames() []string {
	return []string{k.resource.Name, k.resource.SingularName, strings.ToLower(k.Kind)}
}

// named takes name, name.group and name.version.group. The group may be cut
// short at a dot.
func (k kind) named(word string, names []string) bool {
	name, rest, qualified := strings.Cut(word, ".")
	inGroup := func(group string) bool { return strings.HasPrefix(k.Group+".", group+".") }
	version, group, _ := strings.Cut(rest, ".")
	return name != "" && slices.Contains(names, name) && (!qualified || inGroup(rest) || version == k.Version && inGroup(group))
}
