package sender

import (
	"net/http"
	"strconv"

	"github.com/entrega-dev/entrega/dispatcher/internal/signing"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/signature"
)

// Rebuild returns the request of a past attempt, whose job has been through its transform or batch again. Credentials
// are hidden, and so is each signature whose secret is not among those given.
func Rebuild(past *webhook.PastAttempt, job webhook.Job, secrets []string) (webhook.Request, error) {
	shape := past.Sent.Shape
	layouts, err := signature.Compile(shape.Signatures)
	if err != nil {
		return webhook.Request{}, err
	}
	ep := &webhook.Endpoint{Credentials: endpoint.Credentials{Headers: http.Header{}, Signatures: layouts, PreviousUntil: shape.PreviousUntil}}
	ep.ID = past.EndpointID
	for i, name := range shape.TransformCredentials {
		if past.Sent.UnsetCredentials&(1<<i) == 0 {
			ep.Credentials.Headers[name] = []string{webhook.Hidden}
		}
	}
	for _, name := range shape.Credentials {
		ep.Credentials.Headers[name] = []string{webhook.Hidden}
	}
	live, anyKnown := pastKeys(past, secrets)
	c := newComposer(shape.HeaderPrefix, shape.UserAgent)
	c.defaults = shape.ShownDefaultHeaders
	header := c.header(live, ep, &job, past.StartedAt, spanOf(&past.Sent, &job))
	if !anyKnown {
		c.hideSignatures(header, layouts)
	}

	request := webhook.Request{URL: past.URL, Body: job.Payload}
	if brokerurl.KindOf(past.URL) != "" {
		request.Headers = messageHeaders(header)
		return request, nil
	}
	request.Headers = map[string]string{"Content-Length": strconv.Itoa(len(job.Payload))}
	for name, values := range header {
		// net/http sends no User-Agent that is empty.
		if len(values) > 0 && (values[0] != "" || name != "User-Agent") {
			request.Headers[name] = values[0]
		}
	}
	return request, nil
}

// pastKeys returns the keys that an attempt was signed with. Each is a hidden one unless it is among the secrets.
func pastKeys(past *webhook.PastAttempt, secrets []string) (k keys, anyKnown bool) {
	shape := past.Sent.Shape
	find := func(mark string) keys {
		for _, secret := range secrets {
			if secret == "" || secretMark(past.EndpointID, secret) != mark {
				continue
			}
			if found, err := newKeys(&endpoint.Credentials{Secret: secret, Ed25519: shape.Ed25519}); err == nil {
				anyKnown = true
				return found
			}
		}
		if shape.Ed25519 {
			return keys{private: signing.HiddenPrivateKey}
		}
		return keys{hmac: signing.HiddenKey}
	}
	k = find(shape.SecretMark)
	if shape.PreviousMark != "" {
		previous := find(shape.PreviousMark)
		k.previousHMAC, k.previousPrivate, k.preferPrevious = previous.hmac, previous.private, past.Sent.PreviousSecret
	}
	return k, anyKnown
}

// hideSignatures hides whole the headers that would otherwise list several hidden signatures, or wrap one in a template.
func (c *composer) hideSignatures(header http.Header, layouts *signature.Set) {
	header["Webhook-Signature"] = []string{webhook.Hidden}
	if layouts == nil {
		return
	}
	for i := range layouts.Layouts {
		c.setAsWritten(header, layouts.Layouts[i].Name, webhook.Hidden)
	}
}
