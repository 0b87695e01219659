package rest

import (
	"cmp"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
)

// Endpoint is exported only so that encoders see it where it is embedded.
type Endpoint struct {
	ID           string   `json:"id"`
	Name         string   `json:"name" doc:"The display name, or else the object's name."`
	URL          string   `json:"url"`
	Events       []string `json:"events" nullable:"false"`
	Tenant       *string  `json:"tenant"`
	Active       bool     `json:"active"`
	FailureCount int      `json:"failureCount"`
	FailingSince *string  `json:"failingSince" format:"date-time" doc:"The first failure of the current run. It is kept while the endpoint is disabled."`
	DisabledAt   *string  `json:"disabledAt" format:"date-time"`
	CreatedAt    string   `json:"createdAt" format:"date-time"`
}

func endpointOf(e *service.Endpoint) Endpoint {
	return Endpoint{
		ID: e.ID, Name: cmp.Or(e.Object.Spec.DisplayName, e.Name), URL: e.URL, Events: e.Events, Tenant: orNull(e.Tenant),
		Active: e.InactiveSince.IsZero(), FailureCount: e.FailureCount, DisabledAt: orNull(stamp(e.InactiveSince)),
		FailingSince: orNull(stamp(e.FailingSince)), CreatedAt: stamp(e.Object.CreationTimestamp.Time),
	}
}

func oneEndpoint(e service.Endpoint, err error) (one[Endpoint], error) {
	if err != nil {
		return one[Endpoint]{}, err
	}
	return one[Endpoint]{endpointOf(&e)}, nil
}

type newEndpoint struct {
	Name   string   `json:"name,omitempty" maxLength:"200"`
	URL    string   `json:"url" maxLength:"2048"`
	Events []string `json:"events,omitempty" doc:"Exact names, prefix.* or *. The default is *."`
	Tenant string   `json:"tenant,omitempty" maxLength:"200" doc:"The default is the key's tenant."`
}

type endpointWithSecret struct {
	Endpoint

	Secret string `json:"secret"`
}

func createEndpoint(c *call, _ *none, body *newEndpoint) (one[endpointWithSecret], error) {
	e, err := c.CreateEndpoint(c.ctx, service.NewEndpoint{Name: body.Name, URL: body.URL, Events: body.Events, Tenant: body.Tenant})
	if err != nil {
		return one[endpointWithSecret]{}, err
	}
	return one[endpointWithSecret]{endpointWithSecret{endpointOf(&e), e.Credentials.Secret}}, nil
}

type endpointQuery struct {
	Tenant string `query:"tenant"`
	Limit  limit  `query:"limit"`
	Cursor string `query:"cursor"`
}

func listEndpoints(c *call, q *endpointQuery, _ *none) (list[Endpoint], error) {
	return streamList(c, endpointOf, func(emit service.Emit[service.Endpoint]) (service.PageEnd, error) {
		return c.Endpoints(c.ctx, q.Tenant, q.Limit.orDefault(), q.Cursor, emit)
	})
}

func getEndpoint(c *call, _, _ *none) (one[Endpoint], error) {
	return oneEndpoint(c.Endpoint(c.ctx, service.ByID(c.id)))
}

type endpointChange struct {
	Active *bool    `json:"active,omitempty"`
	Name   *string  `json:"name,omitempty" maxLength:"200"`
	URL    *string  `json:"url,omitempty" maxLength:"2048"`
	Events []string `json:"events,omitempty"`
}

func changeEndpoint(c *call, _ *none, body *endpointChange) (one[Endpoint], error) {
	return oneEndpoint(c.ChangeEndpoint(c.ctx, service.ByID(c.id), service.Change(*body)))
}

func deleteEndpoint(c *call, _, _ *none) (none, error) {
	return none{}, c.DeleteEndpoint(c.ctx, service.ByID(c.id))
}

type testOutcome struct {
	Status         string  `json:"status" enum:"succeeded,failed"`
	ResponseStatus *int    `json:"responseStatus"`
	ResponseBody   *string `json:"responseBody"`
	Error          *string `json:"error"`
	DurationMs     int64   `json:"durationMs"`
}

func testEndpoint(c *call, _, _ *none) (one[testOutcome], error) {
	made, err := c.Test(c.ctx, service.ByID(c.id))
	a := attemptOf(&made)
	outcome := testOutcome{Status: "failed", ResponseStatus: a.ResponseStatus, ResponseBody: a.ResponseBody, Error: a.Error, DurationMs: a.DurationMs}
	if made.Succeeded() {
		outcome.Status = "succeeded"
	}
	return one[testOutcome]{outcome}, err
}

type recovery struct {
	Since         instant `json:"since" doc:"Inclusive."`
	Until         instant `json:"until,omitempty" doc:"Exclusive. The default is now."`
	IncludeMissed bool    `json:"includeMissed,omitempty" doc:"Adds matching events that never had a delivery to the endpoint."`
	DryRun        bool    `json:"dryRun,omitempty" doc:"Counts without creating."`
}

type recovered struct {
	Created int  `json:"created" doc:"At most 10,000."`
	HasMore bool `json:"hasMore"`
}

func recoverEndpoint(c *call, _ *none, body *recovery) (out one[recovered], err error) {
	out.Data.Created, out.Data.HasMore, err = c.Recover(c.ctx, service.ByID(c.id), service.Recovery{
		Period: service.Period{Since: body.Since.Time, Until: body.Until.Time}, IncludeMissed: body.IncludeMissed, DryRun: body.DryRun,
	})
	return out, err
}

type secret struct {
	Secret string `json:"secret"`
}

func rotateSecret(c *call, _, _ *none) (out one[secret], err error) {
	out.Data.Secret, err = c.RotateSecret(c.ctx, service.ByID(c.id))
	return out, err
}
