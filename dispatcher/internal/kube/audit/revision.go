package audit

import (
	"cmp"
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

const (
	actorPrefix   = "kubernetes:"
	restActor     = actorPrefix + endpoint.DispatcherManager
	operatorActor = actorPrefix + endpoint.OperatorManager
)

// RevisionOf returns what the audit trail shows of an object. It holds no secret.
func RevisionOf(obj *entregav1.WebhookEndpoint) webhook.Revision {
	r := webhook.Revision{
		UID: string(obj.UID), EndpointID: endpoint.IDOf(obj), Name: obj.Name, Tenant: obj.Spec.Tenant,
		Generation: obj.Generation, Settings: settingsOf(obj),
	}
	if request := rotationDigest(obj); request != "" {
		r.Rotations = []string{request}
	}
	return r
}

func rotationDigest(obj *entregav1.WebhookEndpoint) string {
	if request := obj.Annotations[endpoint.RotateAnnotation]; request != "" {
		return webhook.Digest("", []byte(request))
	}
	return ""
}

// settingsOf names and masks the spec's fields as setting.Table says.
func settingsOf(obj *entregav1.WebhookEndpoint) webhook.Settings {
	spec := obj.Spec
	spec.Tenant, spec.Active = "", new(isActive(obj))
	settings := webhook.Settings{}
	for name, value := range setting.Values(&spec) {
		field := setting.Of(name)
		put := func(key string, value json.RawMessage) {
			settings[key] = webhook.Setting{Value: value}
			if key == field.AuditMasks {
				names, _ := json.Marshal(slices.Sorted(maps.Keys(membersOf(value))))
				settings[key] = webhook.Setting{Value: names, Digest: webhook.Digest(string(obj.UID), value)}
			}
		}
		if !field.AuditMembers {
			put(field.AuditKey(), value)
			continue
		}
		for member, value := range membersOf(value) {
			put(name+"."+member, value)
		}
	}
	return settings
}

// isActive is what has been asked for, in the spec or the status, whether or not the operator has acted on it.
func isActive(obj *entregav1.WebhookEndpoint) bool {
	return endpoint.ReactivationRequested(obj) || endpoint.SpecActive(obj) && obj.Status.DisabledAt == nil
}

// membersOf returns nil for anything but a JSON object.
func membersOf(text []byte) (members map[string]json.RawMessage) {
	if json.Unmarshal(text, &members) != nil {
		return nil
	}
	return members
}

// ObservedRevisionOf needs obj's managed fields to tell who has set what.
func ObservedRevisionOf(obj *entregav1.WebhookEndpoint) webhook.ObservedRevision {
	s := webhook.ObservedRevision{Revision: RevisionOf(obj), CreatedAt: obj.CreationTimestamp.Time, Actors: map[string]string{}, Awaited: []string{restActor}}
	if endpoint.MadeByREST(obj) {
		s.Awaited = append(s.Awaited, webhook.UnknownActor)
	}
	var statusActor, rotatedBy string
	// Where managers share a field, the latest counts.
	for _, entry := range slices.SortedStableFunc(slices.Values(obj.ManagedFields), byTime) {
		if entry.FieldsV1 == nil {
			continue
		}
		actor, fields := actorPrefix+entry.Manager, membersOf(entry.FieldsV1.GetRawBytes())
		for key, children := range membersOf(fields["f:spec"]) {
			key = strings.TrimPrefix(key, "f:")
			s.Actors[setting.Of(key).AuditKey()] = actor
			for child := range membersOf(children) {
				s.Actors[key+"."+strings.TrimPrefix(child, "f:")] = actor
			}
		}
		if membersOf(fields["f:status"])["f:active"] != nil {
			statusActor = actor
		}
		annotations := membersOf(membersOf(fields["f:metadata"])["f:annotations"])
		if annotations["f:"+endpoint.RotateAnnotation] != nil {
			rotatedBy = actor
		}
	}
	maps.DeleteFunc(s.Actors, func(key, _ string) bool { _, set := s.Settings[key]; return !set })

	switch reason := obj.Status.DisabledReason; {
	case !isActive(obj) && reason != "" && reason != entregav1.DisabledManual:
		s.Actors["active"], s.DisabledReason = operatorActor, webhook.DisabledReason(reason)
	case s.Actors["active"] == operatorActor || isActive(obj) != endpoint.SpecActive(obj):
		// The operator only carries into the spec what someone has asked for in the status.
		s.Actors["active"] = cmp.Or(statusActor, operatorActor)
	}
	// REST records its own rotations, and the annotation does nothing to an owner's Secret.
	if rotatedBy != restActor && obj.Spec.SigningSecretName == "" {
		s.RotatedBy = cmp.Or(rotatedBy, webhook.UnknownActor)
	}
	return s
}

func byTime(a, b metav1.ManagedFieldsEntry) int {
	return cmp.Or(a.Time, &metav1.Time{}).Compare(cmp.Or(b.Time, &metav1.Time{}).Time)
}
