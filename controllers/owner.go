package controllers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const adoptEvery = 10 * time.Second

// adopter makes the operator's ServiceAccount the owner of its Lease and its certificate. No manifest holds
// those two, so nothing else would remove them with the installation.
type adopter struct {
	namespace string
	objects   []client.Object
	reader    client.Reader
	writer    client.Writer
	clock     clock.Clock
}

// Start sets the owners until ctx ends. It only logs a failure, since at worst an object outlives the installation.
func (a *adopter) Start(ctx context.Context) error {
	for {
		if err := a.adopt(ctx); err != nil && ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).V(1).Info("Cannot set the owner of the operator's own objects", "error", err.Error())
		}
		select {
		case <-ctx.Done():
			return nil
		case <-a.clock.After(adoptEvery):
		}
	}
}

// isEntrega tells what the operator wrote from a certificate that a user supplied, which must outlive it.
func isEntrega(writer metav1.ManagedFieldsEntry) bool {
	return strings.HasPrefix(writer.Manager, "entrega")
}

func (a *adopter) adopt(ctx context.Context) error {
	for _, obj := range a.objects {
		obj.SetOwnerReferences(nil)
		if err := a.reader.Get(ctx, client.ObjectKeyFromObject(obj), obj); client.IgnoreNotFound(err) != nil {
			return err
		} else if err != nil || len(obj.GetOwnerReferences()) > 0 || !slices.ContainsFunc(obj.GetManagedFields(), isEntrega) {
			continue
		}
		// Anybody may ask who they are, and the answer has the UID that a reference needs.
		review := &authenticationv1.SelfSubjectReview{}
		if err := a.writer.Create(ctx, review); err != nil {
			return err
		}
		name, own := strings.CutPrefix(review.Status.UserInfo.Username, "system:serviceaccount:"+a.namespace+":")
		if !own || review.Status.UserInfo.UID == "" {
			return fmt.Errorf("the operator does not run as a ServiceAccount of %s", a.namespace)
		}
		base := obj.DeepCopyObject().(client.Object)
		obj.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "ServiceAccount", Name: name, UID: types.UID(review.Status.UserInfo.UID)}})
		if err := a.writer.Patch(ctx, obj, client.MergeFrom(base)); err != nil {
			return err
		}
	}
	return nil
}
