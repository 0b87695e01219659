package crowd

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// Endpoint returns the only endpoint of tenant i, as it is once REST has made it and the operator has acted on it.
func Endpoint(namespace string, i int) *entregav1.WebhookEndpoint {
	sum, tenant := sha256.Sum256([]byte(strconv.Itoa(i))), fmt.Sprintf("customer-%06d", i)
	created, host := metav1.NewTime(time.Unix(1_780_000_000+977*int64(i), 0)), "hooks."+tenant+".example"
	obj := &entregav1.WebhookEndpoint{
		TypeMeta: metav1.TypeMeta{APIVersion: entregav1.GroupVersion.String(), Kind: "WebhookEndpoint"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: fmt.Sprintf("rest-%x", sum[:6]), ResourceVersion: strconv.Itoa(1_000_000 + i), Generation: 1,
			UID: types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[6:10], sum[10:12], sum[12:14], sum[14:16], sum[16:22])), CreationTimestamp: created,
			Labels: map[string]string{endpoint.CreatedByLabel: endpoint.CreatedByREST},
			ManagedFields: []metav1.ManagedFieldsEntry{
				managed(endpoint.DispatcherManager, created, `{"f:metadata":{"f:annotations":{".":{},"f:entrega.dev/expected-secret":{},"f:entrega.dev/set-by-rest":{}},`+
					`"f:labels":{".":{},"f:entrega.dev/created-by":{}}},"f:spec":{".":{},"f:active":{},"f:displayName":{},"f:events":{},"f:tenant":{},"f:url":{}}}`),
				managed(endpoint.OperatorManager, created, `{"f:status":{"f:activatedAt":{},"f:conditions":{".":{},`+
					`"k:{\"type\":\"Degraded\"}":`+conditionFields+`,"k:{\"type\":\"Ready\"}":`+conditionFields+`},`+
					`"f:host":{},"f:id":{},"f:observedGeneration":{},"f:signingSecretName":{}}}`),
			},
		},
		Spec: entregav1.WebhookEndpointSpec{
			URL: "https://" + host + "/webhooks", Events: []string{"order.created"}, DisplayName: "Orders for our warehouse", Tenant: tenant, Active: new(true),
		},
	}
	obj.Annotations = map[string]string{
		endpoint.ExpectedSecretAnnotation: endpoint.GeneratedSecretName(obj),
		"entrega.dev/set-by-rest":         fmt.Sprintf("displayName=%x events=%x url=%x", sum[20:24], sum[24:28], sum[28:]),
	}
	obj.Status = entregav1.WebhookEndpointStatus{
		ID: endpoint.IDOf(obj), Host: host, Active: true, ActivatedAt: new(metav1.NewMicroTime(created.Add(time.Duration(i) * time.Microsecond))),
		SigningSecretName: endpoint.GeneratedSecretName(obj), ObservedGeneration: 1,
		Conditions: []metav1.Condition{
			{Type: "Ready", Status: "True", Reason: "Ready", Message: "Events are delivered.", ObservedGeneration: 1, LastTransitionTime: created},
			{
				Type: "Degraded", Status: "False", Reason: "BelowThreshold", Message: "Fewer than 30 attempts in a row have failed.",
				ObservedGeneration: 1, LastTransitionTime: created,
			},
		},
	}
	return obj
}

const conditionFields = `{".":{},"f:lastTransitionTime":{},"f:message":{},"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}`

func managed(manager string, at metav1.Time, fields string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{Manager: manager, Operation: "Update", Time: &at, FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields)}
}

func secretOf(obj *entregav1.WebhookEndpoint) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.Namespace, Name: endpoint.GeneratedSecretName(obj), UID: uuid.NewUUID(), ResourceVersion: obj.ResourceVersion,
			CreationTimestamp: obj.CreationTimestamp, Labels: map[string]string{endpoint.UseLabel: endpoint.UseEndpoint},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: obj.APIVersion, Kind: obj.Kind, Name: obj.Name, UID: obj.UID, Controller: new(true)}},
			ManagedFields: []metav1.ManagedFieldsEntry{managed(endpoint.OperatorManager, obj.CreationTimestamp,
				`{"f:data":{".":{},"f:secret":{}},"f:metadata":{"f:labels":{".":{},"f:entrega.dev/use":{}},"f:ownerReferences":{".":{}}},"f:type":{}}`)},
		},
		Type: corev1.SecretTypeOpaque, Data: map[string][]byte{endpoint.SecretKey: []byte(endpoint.NewSecret(""))},
	}
}
