package service

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// apiWriteTimeout bounds a write to the API server.
	apiWriteTimeout = 5 * time.Second
	// maxChanges is few enough for the API server and the operator to answer each in time.
	maxChanges        = 32
	maxQueuedChanges  = 256
	changeWaitTimeout = 4 * time.Second
)

var errTooManyChanges = webhook.Errorf(webhook.Unavailable,
	"this caller's share of the %d endpoint changes that run at once is taken, and nothing was changed; make fewer at once", maxChanges)

// conflictBackoff outlasts the writes that follow a disable: the counter, the disable, its conditions and spec.active.
var conflictBackoff = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// takeTurn waits until the caller may change an endpoint of the tenant's.
func (r *Request) takeTurn(ctx context.Context, tenant string) (done func(), err error) {
	s, owner := r.s, r.caller.Owner()
	owner.Tenant = tenant
	if !s.changeQueue.Acquire(ctx, owner, 1, 0) {
		return nil, errTooManyChanges
	}
	if !s.changeSlots.Acquire(ctx, owner, 1, changeWaitTimeout) {
		s.changeQueue.Release(owner, 1)
		return nil, errTooManyChanges
	}
	done = func() {
		s.changeSlots.Release(owner, 1)
		s.changeQueue.Release(owner, 1)
	}
	if err := r.checkNotSuspended(); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

// findToChange is find, and then takeTurn, for a change that the audit trail has room for.
func (r *Request) findToChange(ctx context.Context, ref EndpointRef) (e *registry.Entry, done func(), err error) {
	if e, err = r.find(ctx, auth.Manage, ref); err == nil {
		err = r.checkAuditRoom(ctx)
	}
	if err == nil {
		done, err = r.takeTurn(ctx, e.Tenant)
	}
	return e, done, err
}

func (s *Service) write(ctx context.Context, fn func(context.Context, client.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, apiWriteTimeout)
	defer cancel()
	return fromKubernetes(fn(ctx, s.registry.Client()))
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
