package plugin

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// state is an endpoint's health in a word.
type state string

const (
	stateDisabled state = "Disabled"
	stateNotReady state = "NotReady"
	stateDegraded state = "Degraded"
	stateFailing  state = "Failing"
	// stateUnknown is an endpoint that the operator has yet to look at.
	stateUnknown state = "Unknown"
	// stateUnconfirmed is an endpoint with no fault of its own, while no dispatcher answers.
	stateUnconfirmed state = "Unconfirmed"
	statePaused      state = "Paused"
	stateHealthy     state = "Healthy"
)

var worstFirst = []state{stateDisabled, stateNotReady, stateDegraded, stateFailing, stateUnknown, stateUnconfirmed, statePaused, stateHealthy}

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
	found := stateOf(obj)
	if found == stateHealthy && apierrors.IsServiceUnavailable(reportErr) {
		found = stateUnconfirmed
	}
	return health{
		Namespace: obj.Namespace, Name: obj.Name, DisplayName: obj.Spec.DisplayName, Tenant: obj.Spec.Tenant, ExternalID: obj.Spec.ExternalID,
		State: found, Status: obj.Status, Report: report, obj: obj,
	}
}

func stateOf(obj *entregav1.WebhookEndpoint) state {
	switch conditions := obj.Status.Conditions; {
	case inactive(obj):
		return stateDisabled
	case meta.FindStatusCondition(conditions, entregav1.ConditionReady) == nil:
		return stateUnknown
	case !meta.IsStatusConditionTrue(conditions, entregav1.ConditionReady):
		return stateNotReady
	case meta.IsStatusConditionTrue(conditions, entregav1.ConditionDegraded):
		return stateDegraded
	case obj.Spec.Paused:
		return statePaused
	case obj.Status.FailureCount > 0:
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
		return slices.Contains([]string{"inactive", "deleted", "expired"}, group.Cause)
	})
	if len(groups) == 0 {
		return ""
	}
	return slices.MaxFunc(groups, func(a, b historyv1.FailureGroup) int { return a.LastAt.Compare(b.LastAt.Time) }).Cause
}
