package service

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// apiWriteTimeout bounds a write to the API server.
const apiWriteTimeout = 5 * time.Second

func (s *Service) write(ctx context.Context, fn func(context.Context, client.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, apiWriteTimeout)
	defer cancel()
	return fromKubernetes(fn(ctx, s.Registry.Client()))
}

// fromKubernetes words the API server's answer for a caller who may know nothing of the cluster.
func fromKubernetes(err error) error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return webhook.Errorf(webhook.NotFound, "the endpoint no longer exists")
	case apierrors.IsInvalid(err) && answered && status.ErrStatus.Details != nil:
		return webhook.Errorf(webhook.Invalid, "%s", describeCauses(status.ErrStatus.Details.Causes))
	case apierrors.IsForbidden(err):
		return &webhook.Error{Kind: webhook.Forbidden, Message: "the cluster refused the change, for a quota, a policy or a missing permission", Cause: err}
	case apierrors.IsConflict(err):
		return &webhook.Error{Kind: webhook.Unavailable, Message: "the endpoint is being changed by someone else", Cause: err}
	default:
		return &webhook.Error{Kind: webhook.Unavailable, Message: "the Kubernetes API is unavailable", Cause: err}
	}
}

// describeCauses uses REST's names for fields, and drops the quoted value, which may be a URL.
func describeCauses(causes []metav1.StatusCause) string {
	var messages []string
	for _, cause := range causes {
		field, inSpec := strings.CutPrefix(cause.Field, "spec.")
		if !inSpec && len(causes) > 1 {
			continue
		}
		message := strings.TrimPrefix(cause.Message, "Invalid value: ")
		if value, err := strconv.QuotedPrefix(message); err == nil {
			message = strings.TrimPrefix(message[len(value):], ": ")
		}
		messages = append(messages, strings.Replace(field, "displayName", "name", 1)+": "+message)
	}
	return strings.Join(messages, "; ")
}
