package rest

import (
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
)

var verificationRoutes = []route{
	newRoute(operation{
		pattern: "POST /webhook-endpoints/{id}/verify", id: "verifyEndpoint", summary: "Send a new challenge to a URL that is not verified",
		needs: auth.Manage, status: http.StatusOK,
		conflict: "The endpoint is not ready for another reason, or its URL has changed meanwhile.",
	}, verifyEndpoint),
}

type verification struct {
	Verified bool         `json:"verified"`
	Attempt  *testOutcome `json:"attempt,omitempty" doc:"The challenge's request. It is absent if the URL needed none."`
}

func verifyEndpoint(c *call, _, _ *none) (one[verification], error) {
	result, err := c.Endpoints.Verifier.Verify(c.ctx, c.request, endpoints.ByID(c.id))
	out := verification{Verified: result.Verified}
	if result.Attempt != nil {
		out.Attempt = new(testOutcomeOf(result.Attempt, result.Verified))
	}
	return one[verification]{out}, err
}
