package cluster

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

// rbacRefusal is in the message of a 403 that comes from authorization, rather than from the server behind it.
const rbacRefusal = "is forbidden: User "

// resource describes a kind of object, so that a failed request for it can be explained.
type resource struct {
	name string
	// role is the least of the built-in ClusterRoles that allows the request.
	role string
	// history is true for a resource of the history API.
	history bool
}

// rewordedError replaces an error's text, and keeps its status for callers to inspect.
type rewordedError struct {
	error
	text string
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.error }

// incompleteError is a request that got no reply, or only part of one.
type incompleteError struct{ error }

func (e incompleteError) Unwrap() error { return e.error }

func (r resource) explain(err error, namespace string) error {
	checkHistory := [][]string{
		{"kubectl", "get", "apiservice", "v1.history.entrega.dev"},
		{"kubectl", "get", "pods", "-n", "entrega-system"},
	}
	// A path that nothing serves is answered in plain text, and a missing object with a Status.
	unserved := apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err)
	_, refusal, denied := strings.Cut(err.Error(), rbacRefusal)
	dial, unreachable := errors.AsType[*net.OpError](err)

	switch {
	case apierrors.IsForbidden(err) && denied:
		where := fmt.Sprintf("in the namespace %q", namespace)
		if namespace == "" {
			where = "for the whole cluster, or name a namespace with -n"
		}
		return display.Advise(fmt.Sprintf("Ask an administrator for the role %q %s.", r.role, where)).
			For(rewordedError{err, "permission denied: user " + refusal})
	case apierrors.IsUnauthorized(err):
		return rewordedError{err, "the cluster does not accept your credentials; log in again"}
	case r.history && unserved:
		return display.Advise("This command needs it. Check whether the installation has it turned off:", checkHistory[0]).
			For(rewordedError{err, "the history API (history.entrega.dev) is not installed"})
	case r.history && apierrors.IsServiceUnavailable(err):
		text := "the history API (history.entrega.dev) is unavailable"
		if !apierrors.IsUnexpectedServerError(err) {
			text += ": " + err.Error()
		}
		return display.Advise("The dispatcher serves it, and nothing is being sent while that is down. Check that it is running and can be reached:", checkHistory...).
			For(rewordedError{err, text})
	case unserved:
		return rewordedError{err, "this cluster has no " + r.name + "; install Entrega, or choose another --context"}
	case apierrors.IsNotFound(err) && !strings.HasPrefix(err.Error(), "namespaces "):
		return fmt.Errorf("%w in the namespace %q", err, namespace)
	case unreachable:
		return rewordedError{err, "cannot reach the cluster: " + dial.Error()}
	default:
		return err
	}
}

// Transient reports whether the same request may succeed later.
func Transient(err error) bool {
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return status.ErrStatus.Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(status)
	}
	if refusal, answered := errors.AsType[*RESTError](err); answered {
		return refusal.Status >= http.StatusInternalServerError || refusal.Status == http.StatusTooManyRequests
	}
	_, incomplete := errors.AsType[incompleteError](err)
	return incomplete
}

// Missing reports whether an object does not exist, as opposed to its whole API.
func Missing(err error) bool {
	if refusal, answered := errors.AsType[*RESTError](err); answered {
		return refusal.Status == http.StatusNotFound
	}
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// OutOfReach reports whether the history API refused a namespace that the dispatcher does not serve.
func OutOfReach(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsForbidden(status) && !strings.Contains(status.Error(), rbacRefusal)
}
