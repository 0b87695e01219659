package endpointrepo

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
)

// setByRESTAnnotation lists "field=digest" for what REST has set. A restore from a backup makes the restoring
// tool the manager of every field, and only this then tells REST's values from others.
const setByRESTAnnotation = "entrega.dev/set-by-rest"

// changedFields returns the fields that differ, but for those that REST may change whoever set them last.
func changedFields(before, after *entregav1.WebhookEndpointSpec) []string {
	from, to := setting.Values(before), setting.Values(after)
	either := maps.Clone(from)
	maps.Copy(either, to)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(either)), func(field string) bool {
		return setting.Of(field).Shared || bytes.Equal(from[field], to[field])
	})
}

func fieldMark(field string, value []byte) string {
	sum := sha256.Sum256(value)
	return field + "=" + hex.EncodeToString(sum[:4])
}

// markSetByREST notes the fields that a write changes.
func markSetByREST(obj *entregav1.WebhookEndpoint, changed []string) {
	marks := slices.DeleteFunc(strings.Fields(obj.Annotations[setByRESTAnnotation]), func(mark string) bool {
		field, _, _ := strings.Cut(mark, "=")
		return slices.Contains(changed, field)
	})
	values := setting.Values(&obj.Spec)
	for _, field := range changed {
		if value, set := values[field]; set {
			marks = append(marks, fieldMark(field, value))
		}
	}
	delete(obj.Annotations, setByRESTAnnotation)
	if len(marks) > 0 {
		metav1.SetMetaDataAnnotation(&obj.ObjectMeta, setByRESTAnnotation, strings.Join(marks, " "))
	}
}

// managedSet is the part of a manager's fields that matters here.
type managedSet struct {
	Metadata struct {
		Labels map[string]struct{} `json:"f:labels"`
	} `json:"f:metadata"`
	Spec map[string]struct{} `json:"f:spec"`
	Data map[string]struct{} `json:"f:data"`
}

// ownManagers ends with the program's name, under which the release of format 1 wrote.
var ownManagers = []string{endpoint.DispatcherManager, endpoint.OperatorManager, "entrega"}

// otherManagers returns the fields of each manager but Entrega's own programs. Only a live read has any.
func otherManagers(meta *metav1.ObjectMeta) (sets []managedSet) {
	for _, entry := range meta.ManagedFields {
		var set managedSet
		if !slices.Contains(ownManagers, entry.Manager) && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &set) == nil {
			sets = append(sets, set)
		}
	}
	return sets
}

// hasLabel is true of a label that Entrega sets at creation only if this manager has restored the object.
func (m *managedSet) hasLabel(name string) bool {
	_, has := m.Metadata.Labels["f:"+name]
	return has
}

func (m *managedSet) hasSecret() bool {
	_, has := m.Data["f:"+endpoint.SecretKey]
	return has
}

func isRestored(obj *entregav1.WebhookEndpoint) bool {
	return slices.ContainsFunc(otherManagers(&obj.ObjectMeta), func(set managedSet) bool { return set.hasLabel(endpoint.CreatedByLabel) })
}

// kubernetesKeys returns the keys of a REST-made endpoint that were last set in Kubernetes.
func kubernetesKeys(obj *entregav1.WebhookEndpoint) map[string]bool {
	keys, values, marks := map[string]bool{}, setting.Values(&obj.Spec), strings.Fields(obj.Annotations[setByRESTAnnotation])
	for _, set := range otherManagers(&obj.ObjectMeta) {
		for name := range set.Spec {
			field := strings.TrimPrefix(name, "f:")
			if restored := set.hasLabel(endpoint.CreatedByLabel) && slices.Contains(marks, fieldMark(field, values[field])); !restored {
				keys[setting.Of(field).Key] = true
			}
		}
	}
	// Managed fields can be stripped, and credentials must not depend on them.
	for _, kind := range credentialKinds {
		if kind.secretName(&obj.Spec) != "" && !kind.setByREST(obj) {
			keys[kind.key] = true
		}
	}
	if len(obj.Spec.Headers) > 0 {
		keys["headers"] = true
	}
	return keys
}

// checkOwnership refuses a patch that changes what was set in Kubernetes, or that decides who gets credentials
// from there: by the URL, by whom TLS trusts, or by the token URL, which is shown the client certificate. Nor may it
// change the transform, which controls the body that is sent with those credentials.
func checkOwnership(before, after *entregav1.WebhookEndpoint, changed []string) error {
	theirs := kubernetesKeys(before)
	sends := func(key string) bool {
		i := slices.IndexFunc(credentialKinds, func(kind credentialKind) bool { return kind.key == key })
		return theirs[key] && credentialKinds[i].secretName(&before.Spec) != ""
	}
	sendsAny := len(before.Spec.Headers) > 0 || slices.ContainsFunc(credentialKinds, func(kind credentialKind) bool { return sends(kind.key) })
	if sendsAny && before.Spec.URL != after.Spec.URL {
		return webhook.CodeManagedInKubernetes.Errorf(webhook.Forbidden, "url: this endpoint sends credentials that were set in Kubernetes, so its URL can be changed only there")
	}
	for _, field := range changed {
		switch key := setting.Of(field).Key; {
		case theirs[key]:
			return setInKubernetes(key)
		case (key == "tls" || key == "transform") && sendsAny, key == "oauth2" && after.Spec.OAuth2 != nil && sends("tls"):
			return webhook.CodeManagedInKubernetes.Errorf(webhook.Forbidden, "%s: this endpoint sends credentials that were set in Kubernetes, so this can be changed only there", key)
		}
	}
	return nil
}

func setInKubernetes(key string) error {
	return webhook.CodeManagedInKubernetes.Errorf(webhook.Forbidden, "%s: was last set in Kubernetes, so it can be changed only there", key)
}
