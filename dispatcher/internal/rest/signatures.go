package rest

import "github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"

type sentSignatures struct {
	HeaderPrefix string            `json:"headerPrefix" example:"X-Joinotify" doc:"What begins the names of Entrega's own headers, such as PREFIX-Delivery. If it is none, they are not sent."`
	Layouts      []signatureLayout `json:"layouts" nullable:"false" doc:"Those that are sent beside Entrega's own, with presets and defaults filled in."`
}

// signatureLayout lacks the further headers, since one of the installation's may hold a credential.
type signatureLayout struct {
	Header    string `json:"header"`
	Algorithm string `json:"algorithm" example:"hmac-sha256"`
	Key       string `json:"key" example:"raw"`
	Content   string `json:"content" example:"{timestamp}.{body}"`
	Encoding  string `json:"encoding" example:"hex"`
	Item      string `json:"item" example:"v1={signature}"`
	Separator string `json:"separator" doc:"Empty if one secret signs at a time."`
	Value     string `json:"value" example:"t={timestamp},{items}"`
}

func getSignatures(c *call, _, _ *none) (one[sentSignatures], error) {
	layouts, err := c.Endpoints.Signatures(c.ctx, c.request, endpoints.ByID(c.id))
	out := sentSignatures{HeaderPrefix: c.Settings.Of(c.request.Caller.Scope.Namespace).HeaderPrefix, Layouts: make([]signatureLayout, len(layouts))}
	for i := range layouts {
		l := &layouts[i]
		out.Layouts[i] = signatureLayout{l.Header, l.Algorithm, l.Key, l.Content, l.Encoding, l.Item, *l.Separator, l.Value}
	}
	return one[sentSignatures]{out}, err
}
