package endpoints

import (
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/diagnosis"
)

// state is an endpoint's health in a word.
type state string

const (
	stateDisabled state = "Disabled"
	stateNotReady state = "NotReady"
	stateDegraded state = "Degraded"
	stateSlowed   state = "Slowed"
	stateFailing  state = "Failing"
	// stateUnknown is an endpoint that the operator has yet to look at.
	stateUnknown state = "Unknown"
	// stateUnconfirmed is an endpoint with no fault of its own, while no dispatcher answers.
	stateUnconfirmed state = "Unconfirmed"
	statePaused      state = "Paused"
	// stateSuspended is an endpoint whose tenant is suspended, which only its report shows.
	stateSuspended state = "Suspended"
	stateHealthy   state = "Healthy"
)

var worstFirst = []state{
	stateDisabled, stateNotReady, stateDegraded, stateSlowed, stateFailing, stateUnknown, stateUnconfirmed, stateSuspended, statePaused, stateHealthy,
}

// health is what -o prints for status. It leaves the spec out, since a URL or a header may be secret.
type health struct {
	Namespace   string                          `json:"namespace"`
	Name        string                          `json:"name"`
	DisplayName string                          `json:"displayName,omitempty"`
	Tenant      string                          `json:"tenant,omitempty"`
	ExternalID  string                          `json:"externalId,omitempty"`
	State       state                           `json:"state"`
	Status      entregav1.WebhookEndpointStatus `json:"status"`
	// Report is absent if the history could not be read.
	Report *historyv1.EndpointReportStatus `json:"report,omitempty"`

	obj *entregav1.WebhookEndpoint
}

func assess(obj *entregav1.WebhookEndpoint, report *historyv1.EndpointReportStatus, reportErr error) health {
	found := stateOf(obj, report != nil && report.TenantSuspended)
	if found == stateHealthy && apierrors.IsServiceUnavailable(reportErr) {
		found = stateUnconfirmed
	}
	return health{
		Namespace: obj.Namespace, Name: obj.Name, DisplayName: obj.Spec.DisplayName, Tenant: obj.Spec.Tenant, ExternalID: obj.Spec.ExternalID,
		State: found, Status: obj.Status, Report: report, obj: obj,
	}
}

func stateOf(obj *entregav1.WebhookEndpoint, tenantSuspended bool) state {
	switch conditions := obj.Status.Conditions; {
	case cluster.Inactive(obj):
		return stateDisabled
	case meta.FindStatusCondition(conditions, entregav1.ConditionReady) == nil:
		return stateUnknown
	case !meta.IsStatusConditionTrue(conditions, entregav1.ConditionReady):
		return stateNotReady
	case tenantSuspended:
		return stateSuspended
	case meta.IsStatusConditionTrue(conditions, entregav1.ConditionDegraded):
		return stateDegraded
	case obj.Spec.Paused:
		return statePaused
	case obj.Status.SlowedSince != nil:
		return stateSlowed
	case obj.Status.FailureCount > 0 || obj.Status.ExpressionFailure != nil:
		return stateFailing
	default:
		return stateHealthy
	}
}

// tally counts deliveries by their latest attempt.
type tally struct {
	succeeded, total int64
	sampled          bool
}

func tallyOf(hours []historyv1.ReportHour) tally {
	var t tally
	for _, hour := range hours {
		t = tally{t.succeeded + int64(hour.Succeeded), t.total + int64(hour.Succeeded+hour.Failed), t.sampled || hour.Sampled}
	}
	return t
}

// latestCause returns the cause of the receiver's most recent failure. It passes over deliveries that
// failed without a request, which outnumber the rest soon after an endpoint is disabled.
func (h health) latestCause() string {
	if h.Report == nil {
		return ""
	}
	groups := slices.DeleteFunc(slices.Clone(h.Report.Failures), func(group historyv1.FailureGroup) bool {
		return slices.Contains([]string{"inactive", "deleted", "expired", "cancelled", "filter", "transform"}, group.Cause)
	})
	if len(groups) == 0 {
		return ""
	}
	return slices.MaxFunc(groups, func(a, b historyv1.FailureGroup) int { return a.LastAt.Compare(b.LastAt.Time) }).Cause
}

// staleBacklog is the age from which the next step mentions a healthy endpoint's backlog.
const staleBacklog = 5 * time.Minute

// nextStep returns the one thing most worth doing for an endpoint. It is empty if it would be a guess.
func (c *statusCommand) nextStep(h health) display.Advice {
	test := c.conn.Entrega("test", h.Name)
	// No test can pass without the secret, so this comes before a reactivation too.
	if endpoint.ShowsSecretLost(&h.Status) {
		return display.Advise(fmt.Sprintf("%s Deliveries wait until Secret %q is restored. If there is no backup, make a new secret, and give it to the receiver:",
			endpoint.SecretLostCause, h.Status.SigningSecretName), c.conn.Entrega("rotate-secret", h.Name))
	}
	switch h.State {
	case stateDisabled:
		text := diagnosis.Reactivate + ":"
		if h.Status.DisabledReason != entregav1.DisabledManual {
			text = remedy(h.latestCause()) + " " + diagnosis.ThenReactivate + ":"
		}
		return display.Advise(text, test, c.conn.Entrega("reactivate", h.Name), c.recoverMissed(h))
	case stateNotReady:
		ready := meta.FindStatusCondition(h.Status.Conditions, entregav1.ConditionReady)
		if ready.Reason == endpoint.ReasonUnverified {
			return display.Advise(endpoint.UnverifiedCause+" "+diagnosis.Verify+":", c.conn.Entrega("verify", h.Name))
		}
		return display.Advise(ready.Message)
	case stateDegraded, stateSlowed, stateFailing:
		return c.adviseFailing(h)
	case stateSuspended:
		d := diagnosis.OfSuspension(diagnosis.KubernetesUser)
		return display.Advise(d.Cause+" "+d.NextStep+" The console does that:", c.conn.Entrega("console"))
	case stateUnknown:
		return operatorAdvice("The operator has not seen this endpoint. Check that it is running:")
	case statePaused:
		return display.Advise("To let the waiting deliveries go, lift the pause:",
			c.conn.Kubectl("patch", "whe", h.Name, "--type=merge", "-p", `{"spec":{"paused":false}}`))
	}

	switch report := h.Report; {
	case report == nil:
		return display.Advice{}
	case hasMissed(report):
		return display.Advise("It works now, but has missed events. Send them, or else dismiss them:", c.recoverMissed(h), c.conn.Entrega("dismiss", h.Name))
	case report.OldestPendingAt != nil && c.clock.Since(report.OldestPendingAt.Time) > staleBacklog:
		return display.Advise("The backlog is old. It waits for retries, or is held back by spec.maxConcurrency, "+
			"spec.rateLimit or spec.ordered. To send the retries now and watch it move, run:", c.conn.Entrega("retry", h.Name), c.conn.Entrega("tail", h.Name))
	case report.Backlog > 0 && len(report.Failures) > 0:
		return display.Advise("It works now. To send what waits for a retry now, run:", c.conn.Entrega("retry", h.Name))
	case report.Backlog == 0 && tallyOf(report.Hours).total == 0:
		return display.Advise("Nothing was sent in the last day. To check the receiver, run:", test)
	default:
		return display.Advise("Nothing to do.")
	}
}

// adviseFailing explains the slowing of an endpoint that is being tried, and otherwise the later of its two kinds of failure.
func (c *statusCommand) adviseFailing(h health) display.Advice {
	test := c.conn.Entrega("test", h.Name)
	switch expression, attempt := h.Status.ExpressionFailure, h.Status.LastFailure; {
	case h.Status.NextAttemptAt != nil:
		d := diagnosis.OfSlowing(h.latestCause(), diagnosis.KubernetesUser)
		return display.Advise(d.Cause+" "+strings.TrimSuffix(d.NextStep, ".")+":", test)
	case expression != nil && (h.Status.FailureCount == 0 || attempt != nil && attempt.At.Before(&expression.Since)):
		return display.Advise(remedy(expression.Expression)+" "+diagnosis.ThenResend+":",
			c.conn.Kubectl("edit", "whe", h.Name), recoveryCommand(c.conn, c.clock, h.obj))
	default:
		return display.Advise(remedy(h.latestCause())+" "+diagnosis.ThenTest+":", test)
	}
}

// remedy explains a FailureGroup's cause, and says what to do about it.
func remedy(cause string) string {
	d := diagnosis.OfFailure(cause, diagnosis.KubernetesUser)
	return d.Cause + " " + d.NextStep
}
