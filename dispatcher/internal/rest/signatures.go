package rest

import (
	"maps"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/internal/signature"
)

type sentSignatures struct {
	HeaderPrefix string            `json:"headerPrefix" example:"X-Joinotify" doc:"What begins the names of Entrega's own headers, such as PREFIX-Delivery. If it is none, they are not sent."`
	Layouts      []signatureLayout `json:"layouts" nullable:"false" doc:"Those that are sent beside Entrega's own, with presets and defaults filled in."`

	DeliveryIDHeader string `json:"deliveryIdHeader,omitempty" doc:"A layout's further header whose whole value is {deliveryId}, if there is one."`
	FieldHeader      string `json:"fieldHeader,omitempty" doc:"A layout's further header whose whole value is {field}, if there is one."`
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
	out.DeliveryIDHeader, out.FieldHeader = headerWithValue(layouts, signature.DeliveryID.String()), headerWithValue(layouts, signature.Field.String())
	return one[sentSignatures]{out}, err
}

// headerWithValue names the first of the layouts' further headers that has just this template. It is empty if none has.
func headerWithValue(layouts []endpoints.Layout, template string) string {
	for i := range layouts {
		headers := layouts[i].Headers
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			if headers[name] == template {
				return name
			}
		}
	}
	return ""
}
