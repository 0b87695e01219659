// Package webhooksettings works out which settings are in effect in each namespace. Both programs ask it about the
// same resource, so they get the same answer.
package webhooksettings

import (
	"cmp"
	"fmt"
	"net/http"
	"net/mail"
	"strings"
	"time"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/mailaddress"
	"github.com/entrega-dev/entrega/internal/transform"
)

// Name is the one name that a WebhookSettings may have.
const Name = "default"

// Reasons for which a WebhookSettings is not ready, besides those of an endpoint's signatures, headers and transform.
const (
	ReasonInvalidHeaderPrefix = "InvalidHeaderPrefix"
	ReasonInvalidMail         = "InvalidMail"
	ReasonRetentionTooLong    = "RetentionTooLong"
)

// Settings are those of an installation, or those of a namespace laid over them. They are never modified.
// The operator's have only what it needs of the installation's, which is the Defaults.
type Settings struct {
	Defaults endpoint.Defaults
	// Headers are added to every request. It is nil if there are none.
	Headers http.Header
	// HeaderPrefix has no dash at its end. It may be endpoint.NoHeaderPrefix.
	HeaderPrefix string
	Retention    time.Duration
	// Portal is nil for the installation's theme.
	Portal     *entregav1.PortalTheme
	MailFrom   mail.Address
	MailLink   string
	VerifyURLs bool
}

// with lays a spec over s. It cuts a retention that is longer than that of s.
func (s Settings) with(spec *entregav1.WebhookSettingsSpec) (*Settings, *endpoint.Problem) {
	s.Portal, s.VerifyURLs = spec.Portal, spec.VerifyURLs
	if spec.Retention != nil {
		s.Retention = min(s.Retention, spec.Retention.Duration)
	}
	if strings.TrimSpace(spec.HeaderPrefix) != "" {
		var err error
		if s.HeaderPrefix, err = endpoint.ParseHeaderPrefix(spec.HeaderPrefix); err != nil {
			return nil, fault(ReasonInvalidHeaderPrefix, "headerPrefix: %v", err)
		}
	}
	if problem := cmp.Or(s.setDefaults(spec.EndpointDefaults), s.setMail(spec.Mail)); problem != nil {
		return nil, problem
	}
	return &s, nil
}

func fault(reason, format string, args ...any) *endpoint.Problem {
	return &endpoint.Problem{Reason: reason, Message: "Correct spec." + fmt.Sprintf(format, args...) + "."}
}

func (s *Settings) setDefaults(given *entregav1.EndpointDefaults) (problem *endpoint.Problem) {
	if given == nil {
		return nil
	}
	if err := endpoint.CheckSignatures(given.Signatures); err != nil {
		return fault(endpoint.ReasonInvalidSignatures, "endpointDefaults.%v", err)
	}
	if given.Transform != nil {
		if _, err := transform.Compile(given.Transform, false); err != nil {
			return fault(endpoint.ReasonInvalidTransform, "endpointDefaults.%v", err)
		}
	}
	s.Defaults = s.Defaults.With(given)
	s.Headers, problem = endpoint.PlainHeaders("spec.endpointDefaults.headers", given.Headers)
	return problem
}

func (s *Settings) setMail(given *entregav1.MailSender) *endpoint.Problem {
	if given == nil {
		return nil
	}
	link, err := mailaddress.ParseLink(given.Link)
	if err != nil {
		return fault(ReasonInvalidMail, "mail.link: %v", err)
	}
	s.MailLink = cmp.Or(link, s.MailLink)
	if given.From == "" {
		return nil
	}
	if s.MailFrom, err = mailaddress.Parse(given.From); err != nil {
		return fault(ReasonInvalidMail, "mail.from: %q %v", given.From, err)
	}
	return nil
}

// Verdict is what one version of a WebhookSettings amounts to. It is never modified.
type Verdict struct {
	Object *entregav1.WebhookSettings
	// Problem is nil if the spec has no fault.
	Problem *endpoint.Problem
	// InEffect are from the spec or, while that has a fault, from status.applied. Without either they are the installation's.
	InEffect *Settings
}

func judge(obj *entregav1.WebhookSettings, installation *Settings) *Verdict {
	v := &Verdict{Object: obj}
	if v.InEffect, v.Problem = installation.with(&obj.Spec); v.Problem == nil {
		v.Problem = checkRetention(obj, installation.Retention)
	}
	if v.Problem == nil {
		return v
	}
	v.InEffect = installation
	if applied := obj.Status.Applied; applied != nil {
		if lastGood, problem := installation.with(applied); problem == nil {
			v.InEffect = lastGood
		}
	}
	return v
}

// checkRetention prefers the limit in the status, which both programs see. own is zero in the operator.
func checkRetention(obj *entregav1.WebhookSettings, own time.Duration) *endpoint.Problem {
	most := own
	if reported := obj.Status.MaxRetention; reported != nil {
		most = reported.Duration
	}
	if asked := obj.Spec.Retention; asked != nil && most > 0 && asked.Duration > most {
		return fault(ReasonRetentionTooLong, "retention: %s is longer than the installation's --retention of %s", asked.Duration, most)
	}
	return nil
}
