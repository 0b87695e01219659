package plugin

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

// staleBacklog is the age from which a healthy endpoint's backlog deserves a word.
const staleBacklog = 5 * time.Minute

// nextStep returns the one thing most worth doing for an endpoint. It is empty if it would be a guess.
func (s *session) nextStep(h health) display.Advice {
	test := s.entrega("test", h.Name)
	switch h.State {
	case stateDisabled:
		text := "Test it, turn it back on, and send what it missed:"
		if h.Status.DisabledReason != entregav1.DisabledManual {
			text = remedy(h.latestCause()) + " Then test it, turn it back on, and send what it missed:"
		}
		return display.Advise(text, test, s.entrega("reactivate", h.Name), s.recoveryCommand(h.obj))
	case stateNotReady:
		return display.Advise(meta.FindStatusCondition(h.Status.Conditions, entregav1.ConditionReady).Message)
	case stateDegraded, stateFailing:
		return display.Advise(remedy(h.latestCause())+" Then test it:", test)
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

// remedies has an entry for a FailureGroup's cause, or for the beginning of one. The first match counts.
var remedies = []struct{ cause, text string }{
	{"DNS", "The host name does not resolve. Check spec.url and the name's DNS record."},
	{"TLS", "TLS fails. Check the receiver's certificate; a private authority or a client certificate goes in spec.tls."},
	{"slow handler", "No answer comes in time. Have the receiver answer before it does the work, or raise spec.timeout."},
	{"connection", "The connection fails. Check that the receiver is up and that no firewall is in the way."},
	{"egress guard", "The egress guard refuses the URL. Use a public https URL, or give the dispatcher the flag that the error names."},
	{"OAuth2", "No token can be fetched. Check spec.oauth2 and its Secret."},
	{"filter", "spec.filter fails on some payloads. Guard optional fields with has()."},
	{"HTTP 3", "The receiver redirects, and redirects are never followed. Set spec.url to the final address."},
	{"HTTP 401", "The receiver refuses the request. Check its copy of the signing secret, and any credentials."},
	{"HTTP 403", "The receiver forbids the request. Check its copy of the signing secret, any credentials and its firewall."},
	{"HTTP 404", "The receiver does not know the path. Check spec.url."},
	{"HTTP 410", "The receiver says that this URL is gone. Change spec.url, or delete the endpoint."},
	{"HTTP 429", "The receiver asks for fewer requests. Set spec.rateLimit or spec.retry.honorRetryAfter."},
	{"HTTP 4", "The receiver rejects the request. Its answer should say why."},
	{"HTTP 5", "The receiver has an error of its own. Look in its logs."},
}

func remedy(cause string) string {
	for _, r := range remedies {
		if strings.HasPrefix(cause, r.cause) {
			return r.text
		}
	}
	return "Mend the receiver."
}
