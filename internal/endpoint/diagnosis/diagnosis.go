// Package diagnosis puts an endpoint's trouble into plain words, for the plugin and the REST API alike.
package diagnosis

import (
	"cmp"
	"strings"
)

// Code names a kind of trouble. Clients translate it, so a value never changes its meaning.
type Code string

// The codes of trouble that is not a failed attempt. Unknown is a failure of no known kind.
const (
	Disabled   Code = "disabled"
	NotReady   Code = "not_ready"
	SecretLost Code = "secret_lost"
	Unverified Code = "unverified"
	Paused     Code = "paused"
	Suspended  Code = "suspended"
	Slowed     Code = "slowed"
	Unknown    Code = "unknown"
)

// Reader is whom the words are for.
type Reader int

// A Tenant is told of nothing that only the provider can see or set.
const (
	KubernetesUser Reader = iota
	Provider
	Tenant
)

// Diagnosis is a trouble and what to do about it, each in whole sentences.
type Diagnosis struct {
	Code            Code
	Cause, NextStep string
	// FailureCode is, for Slowed, the code of the failure behind it.
	FailureCode Code
}

// What follows the next step for an endpoint whose attempts fail, for one whose filter or transform does, and for one
// that failures have disabled.
const (
	ThenTest       = "Then test it"
	ThenResend     = "Then send what it missed"
	ThenReactivate = "Then test it, turn it back on, and send what it missed"
)

// Reactivate is the next step for an endpoint that was disabled by hand.
const Reactivate = "Test it, turn it back on, and send what it missed"

// Verify is the next step for an endpoint whose URL is not verified.
const Verify = "Have the receiver answer entrega.endpoint.verification with 2xx and the request's challenge. Then verify it again"

// RepairLostSecret is the next step for an endpoint whose signing secret is lost.
func RepairLostSecret(reader Reader) string {
	restore := "Restore its Secret from a backup"
	if reader == Tenant {
		restore = "Ask the provider to restore it"
	}
	return restore + ", or rotate the secret and give the receiver the new one. Deliveries wait until then."
}

// failures has a row for each cause of a failure, or for the beginning of one. The first match counts.
// A step is worded for Kubernetes, and REST's keys are the same without "spec.".
var failures = []struct {
	prefix                  string
	code                    Code
	cause, step, tenantStep string
}{
	{"DNS", "dns", "The host name does not resolve.", "Check spec.url and the name's DNS record.", ""},
	{"TLS", "tls", "TLS fails.", "Check the receiver's certificate; a private authority or a client certificate goes in spec.tls.", ""},
	{"slow handler", "timeout", "No answer comes in time.", "Have the receiver answer before it does the work, or raise spec.timeout.",
		"Have the receiver answer before it does the work."},
	{"connection", "connection", "The connection fails.", "Check that the receiver is up and that no firewall is in the way.", ""},
	{"egress guard", "egress_refused", "The egress guard refuses the URL.",
		"Use a public https URL, or give the dispatcher the flag that the error names.", "Use a public https URL."},
	{"OAuth2", "oauth2", "No token can be fetched.", "Check spec.oauth2, and the client's id and secret.", ""},
	{"filter", "filter_error", "The endpoint's spec.filter fails, so events are not sent.", "Guard optional fields with has().", ""},
	{"transform", "transform_error", "The endpoint's spec.transform fails, so events are not sent.", "Guard optional fields with has(), and try it in a preview.", ""},
	{"broker login", "broker_login", "The broker refuses the credentials.", "Check them, and that they may write there.", ""},
	{"not found", "broker_not_found", "The broker has no such destination.", "Create the topic, stream, binding, queue or bucket, or correct spec.url.", ""},
	{"broker", "broker_refused", "The broker does not take the message.", "Its error should say why. Check its health and its limits.", ""},
	{"HTTP 3", "redirect", "The receiver redirects, and redirects are never followed.", "Set spec.url to the final address.", ""},
	{"HTTP 401", "unauthorized", "The receiver refuses the request.", "Check its copy of the signing secret, and any credentials.", ""},
	{"HTTP 403", "forbidden", "The receiver forbids the request.", "Check its copy of the signing secret, any credentials and its firewall.", ""},
	{"HTTP 404", "not_found", "The receiver does not know the path.", "Check spec.url.", ""},
	{"HTTP 410", "gone", "The receiver says that this URL is gone.", "Change spec.url, or delete the endpoint.", ""},
	{"HTTP 429", "rate_limited", "The receiver asks for fewer requests.", "Set spec.rateLimit or spec.retry.honorRetryAfter.", "Set rateLimit."},
	{"HTTP 4", "rejected", "The receiver rejects the request.", "Its answer should say why.", ""},
	{"HTTP 5", "receiver_error", "The receiver has an error of its own.", "Look in its logs.", ""},
	{"", Unknown, "Requests fail.", "Mend the receiver.", ""},
}

// Codes lists every code.
func Codes() []Code {
	codes := []Code{Disabled, NotReady, SecretLost, Unverified, Paused, Suspended, Slowed}
	for _, f := range failures {
		codes = append(codes, f.code)
	}
	return codes
}

// OfFailure explains a cause as an endpoint's report names it, such as "DNS" or "HTTP 503".
func OfFailure(cause string, reader Reader) Diagnosis {
	i := 0
	for !strings.HasPrefix(cause, failures[i].prefix) {
		i++
	}
	f := failures[i]
	d := Diagnosis{Code: f.code, Cause: f.cause, NextStep: f.step}
	if reader == Tenant {
		d.NextStep = cmp.Or(f.tenantStep, f.step)
	}
	if reader != KubernetesUser {
		d.Cause, d.NextStep = strings.ReplaceAll(d.Cause, "spec.", ""), strings.ReplaceAll(d.NextStep, "spec.", "")
	}
	return d
}

// OfSlowing explains that Entrega has slowed down, after the failure that made it.
func OfSlowing(cause string, reader Reader) Diagnosis {
	d := OfFailure(cause, reader)
	if strings.HasPrefix(cause, "HTTP") {
		d.Cause += " It answers " + cause + "."
	}
	return Diagnosis{
		Code: Slowed, FailureCode: d.Code,
		Cause:    d.Cause + " Entrega has slowed down: it makes one attempt at a time, and the other deliveries wait.",
		NextStep: d.NextStep + " The first success lets them go. To end the wait for the next attempt, test it.",
	}
}

// OfSuspension explains an endpoint that is sent nothing because its tenant is suspended.
func OfSuspension(reader Reader) Diagnosis {
	step := "To let the waiting deliveries go, lift the suspension."
	if reader == Tenant {
		step = "Deliveries wait until the provider lifts the suspension."
	}
	return Diagnosis{Code: Suspended, Cause: "The tenant is suspended.", NextStep: step}
}
