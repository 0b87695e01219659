package plugin

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/diagnosis"
)

// staleBacklog is the age from which a healthy endpoint's backlog deserves a word.
const staleBacklog = 5 * time.Minute

// nextStep returns the one thing most worth doing for an endpoint. It is empty if it would be a guess.
func (s *session) nextStep(h health) display.Advice {
	test := s.entrega("test", h.Name)
	// No test can pass without the secret, so this comes before a reactivation too.
	if endpoint.ShowsSecretLost(&h.Status) {
		return display.Advise(fmt.Sprintf("%s Deliveries wait until Secret %q is restored. If there is no backup, make a new secret, and give it to the receiver:",
			endpoint.SecretLostCause, h.Status.SigningSecretName), s.entrega("rotate-secret", h.Name))
	}
	switch h.State {
	case stateDisabled:
		text := diagnosis.Reactivate + ":"
		if h.Status.DisabledReason != entregav1.DisabledManual {
			text = remedy(h.latestCause()) + " " + diagnosis.ThenReactivate + ":"
		}
		return display.Advise(text, test, s.entrega("reactivate", h.Name), s.recoveryCommand(h.obj))
	case stateNotReady:
		return display.Advise(meta.FindStatusCondition(h.Status.Conditions, entregav1.ConditionReady).Message)
	case stateDegraded, stateFailing:
		return display.Advise(remedy(h.latestCause())+" "+diagnosis.ThenTest+":", test)
	case stateUnknown:
		return operatorAdvice("The operator has not seen this endpoint. Check that it is running:")
	case statePaused:
		return display.Advise("To let the waiting deliveries go, lift the pause:",
			s.kubectl("patch", "whe", h.Name, "--type=merge", "-p", `{"spec":{"paused":false}}`))
	}

	switch report := h.Report; {
	case report == nil:
		return display.Advice{}
	case h.latestCause() == "filter":
		return display.Advise(remedy("filter"), s.kubectl("edit", "whe", h.Name))
	case report.OldestPendingAt != nil && time.Since(report.OldestPendingAt.Time) > staleBacklog:
		return display.Advise("The backlog is old. It waits for retries, or is held back by spec.maxConcurrency, "+
			"spec.rateLimit or spec.ordered. To watch it move, run:", s.entrega("tail", h.Name))
	case len(report.Failures) > 0:
		return display.Advise("It works now. To count the events that it has still not received, run:",
			append(s.recoveryCommand(h.obj), "--dry-run"))
	case report.Backlog == 0 && tallyOf(report.Hours).total == 0:
		return display.Advise("Nothing was sent in the last day. To check the receiver, run:", test)
	default:
		return display.Advise("Nothing to do.")
	}
}

// remedy explains a FailureGroup's cause.
func remedy(cause string) string {
	d := diagnosis.OfFailure(cause, diagnosis.KubernetesUser)
	return d.Cause + " " + d.NextStep
}
