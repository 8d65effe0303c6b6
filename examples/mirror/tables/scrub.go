package tables

import (
	"maps"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// scrubObject copies an object without what the typed tables leave out too, at any
// depth, since templates and whole manifests are embedded in other kinds: literal
// environment values, annotations that copy a manifest, a Secret's content, and
// credentials.
func scrubObject(from map[string]any) map[string]any {
	object := make(map[string]any, len(from))
	for name, v := range from {
		if copiesObject(name) {
			continue
		}
		if object[name] = scrub(v); namesEnvironment(name) && !isSchema(v) {
			scrubEnvironment(object[name])
		} else if isCredential(name, v) {
			object[name] = nil
		}
	}
	// A list of settings names them in a field.
	if name, _ := from["name"].(string); isCredential(name, from["value"]) {
		object["value"] = nil
	}
	if object["kind"] == "Secret" && object["apiVersion"] == "v1" {
		maps.DeleteFunc(object, func(name string, _ any) bool { return name == "data" || name == "stringData" })
		unstructured.RemoveNestedField(object, "metadata", "annotations")
	}
	return object
}

var environmentName = regexp.MustCompile(`(^e|[_-]e|E)nv(s|(ironment)?[_-]?[vV]ar(s|iables))?$`)

// namesEnvironment matches env, extraEnv, envVars, environment_variables and the like.
func namesEnvironment(name string) bool {
	return strings.Contains(name, "nv") && environmentName.MatchString(name)
}

// isSchema tells a CRD's description of an env field from such a field.
func isSchema(v any) bool {
	fields, _ := v.(map[string]any)
	return fields["type"] == "array" && fields["items"] != nil || fields["type"] == "object"
}

// scrubEnvironment keeps the names in each shape that manifests use: a map, and a
// list of {name, value} or of NAME=value.
func scrubEnvironment(v any) {
	switch variables := v.(type) {
	case map[string]any:
		for name := range variables {
			variables[name] = nil
		}
	case []any:
		for i, item := range variables {
			switch variable := item.(type) {
			case map[string]any:
				delete(variable, "value")
			case string:
				variables[i], _, _ = strings.Cut(variable, "=")
			}
		}
	}
}

func scrub(v any) any {
	switch typed := v.(type) {
	case map[string]any:
		return scrubObject(typed)
	case []any:
		return each(typed, func(item *any) any { return scrub(*item) })
	case string:
		if strings.Contains(typed, "://") { // else v is returned without a new allocation
			return withoutURLPasswords(typed)
		}
	}
	return v
}
