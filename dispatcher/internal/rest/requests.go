package rest

import (
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
)

var requestRoutes = []route{
	newRoute(operation{
		pattern: "GET /webhook-endpoints/deliveries/{id}/request", id: "getDeliveryRequest", summary: "Get the request that an attempt sent",
		needs: auth.Read, status: http.StatusOK,
		conflict: "The request is not on record, or another event of its batch is gone.",
	}, getDeliveryRequest),
}

// ordinal counts from 1. It is zero when left out.
type ordinal int

type sentRequestQuery struct {
	Attempt ordinal `query:"attempt" minimum:"1" doc:"The default is the latest."`
}

type sentRequest struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers" doc:"Credentials are [hidden]. So is a signature whose secret is gone, and every one for a caller without the scope manage."`
	Body    string            `json:"body" doc:"After the transform of that time; for a batch, the whole of it."`
}

func getDeliveryRequest(c *call, q *sentRequestQuery, _ *none) (one[sentRequest], error) {
	sent, err := c.Requests.Get(c.ctx, c.request, c.id, int(q.Attempt))
	c.forbidCaching()
	return one[sentRequest]{sentRequest{URL: sent.URL, Headers: sent.Headers, Body: string(sent.Body)}}, err
}
