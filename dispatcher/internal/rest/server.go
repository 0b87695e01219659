// Package rest is the REST API. One table of typed routes drives both the handlers and the OpenAPI
// document, so the two cannot drift apart.
package rest

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type server struct {
	gate    *service.Gate
	log     logr.Logger
	callers *auth.Authenticator
	// discards shares the connections on which a refused upload is still arriving.
	discards    *fair.Pool
	logThrottle rate.Sometimes

	// fallback gets what mux has no route for. One ServeMux would refuse GET /webhook-endpoints/{id}/stats
	// beside GET /webhook-endpoints/deliveries/{id}, since neither is the more specific.
	mux, fallback *http.ServeMux
}

// NewHandler returns the API, which answers 503 until the gate opens.
func NewHandler(gate *service.Gate, callers *auth.Authenticator, log logr.Logger) http.Handler {
	s := &server{
		gate: gate, log: log, mux: http.NewServeMux(), fallback: http.NewServeMux(), discards: fair.NewPool("discards", maxDiscards, nil),
		callers: callers, logThrottle: rate.Sometimes{Interval: 10 * time.Second},
	}
	for _, r := range routes {
		mux := s.mux
		if strings.HasPrefix(r.pattern, "GET /webhook-endpoints/{id}/") {
			mux = s.fallback
		}
		mux.HandleFunc(r.pattern, func(w http.ResponseWriter, req *http.Request) {
			if r.anonymous {
				s.serveAnonymous(&r, w, req)
				return
			}
			svc, caller, err := s.identify(req)
			if err == nil {
				err = checkBrowser(w, &caller)
			}
			if err == nil {
				err = s.serve(&r, svc, caller, w, req)
			}
			if err != nil {
				s.refuse(w, req, caller.Owner(), err)
			}
		})
	}
	s.mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, document()) })
	s.mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, one[index]{index{OpenAPI: "/openapi.json"}})
	})
	s.mux.Handle("/", s.fallback)
	s.fallback.HandleFunc("/", s.unrouted)
	return s.mux
}

// call is one request.
type call struct {
	*service.Service

	request *admission.Request
	ctx     context.Context
	w       http.ResponseWriter
	header  http.Header
	// id, tenant and recoveryID are the path's variables.
	id, tenant, recoveryID string
	// authenticateAgain fails if the caller's key has been revoked or narrowed since the call began.
	authenticateAgain func() error
}

// operation describes a route.
type operation struct {
	pattern, id, summary string
	needs                auth.Permission
	status               int
	// conflict and unfinished say when the route answers 409 and 202, if it ever does.
	conflict, unfinished string
	// anonymous is true of a route that takes no key or token.
	anonymous bool
	// idempotent is true of a route that honours Idempotency-Key.
	idempotent bool
	// tagged is true of a route whose reply has an endpoint's ETag, and conditional of one that honours If-Match.
	tagged, conditional bool
	// bodyLimit is nil for a route with a small body or none.
	bodyLimit func(maxPayloadBytes int) (int, string)
}

type route struct {
	operation

	query, body, reply reflect.Type
	run                func(c *call, rawQuery string, body []byte) error
}

// none stands for no query parameters, no body, or no reply.
type none struct{}

// newRoute takes a handler of a query Q and a body B, which answers R.
func newRoute[Q, B, R any](op operation, handle func(*call, *Q, *B) (R, error)) route {
	r := route{operation: op, query: reflect.TypeFor[Q](), body: reflect.TypeFor[B](), reply: reflect.TypeFor[R]()}
	r.run = func(c *call, rawQuery string, text []byte) error {
		var (
			query Q
			body  B
		)
		if err := decodeQuery(rawQuery, reflect.ValueOf(&query).Elem()); err != nil {
			return err
		}
		if err := decodeBody(c, text, &body); err != nil {
			return err
		}
		result, err := handle(c, &query, &body)
		if err == nil {
			reply(c.w, op.status, result)
		}
		return err
	}
	return r
}

func (s *server) identify(req *http.Request) (*service.Service, auth.Principal, error) {
	svc, err := s.gate.Service()
	if err != nil {
		return nil, auth.Principal{}, err
	}
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		caller, err := auth.RelayedCaller(req.Context())
		return svc, caller, err
	}
	caller, err := s.callers.Authenticate(req.Context(), strings.TrimSpace(token))
	return svc, caller, err
}

func (s *server) serve(r *route, svc *service.Service, caller auth.Principal, w http.ResponseWriter, req *http.Request) error {
	request, err := svc.Admission.Begin(caller)
	if err != nil {
		return err
	}
	defer request.End()
	// The use case checks this too, but only after the body has been read.
	if err := caller.Require(r.needs); err != nil {
		return err
	}
	body, err := r.readBody(request, req, svc.Publishing.MaxPayloadBytes)
	if err != nil {
		return err
	}
	c := &call{Service: svc, request: request, ctx: req.Context(), w: w, header: req.Header, id: req.PathValue("id"), tenant: req.PathValue("tenant")}
	c.recoveryID = req.PathValue("recoveryId")
	c.authenticateAgain = func() error {
		_, now, err := s.identify(req)
		if err == nil && now.Scope != caller.Scope {
			err = auth.ErrUnknown
		}
		if err != nil {
			return err
		}
		return now.Require(r.needs)
	}
	// A body may take far longer to arrive than a revocation to hold.
	if r.needs == auth.Manage && len(body) > 0 {
		if err := c.authenticateAgain(); err != nil {
			return err
		}
	}
	return r.run(c, req.URL.RawQuery, body)
}

func (s *server) unrouted(w http.ResponseWriter, req *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		for _, mux := range []*http.ServeMux{s.mux, s.fallback} {
			if _, pattern := mux.Handler(&http.Request{Method: method, Host: req.Host, URL: req.URL}); pattern != "/" {
				allowed = append(allowed, method)
				break
			}
		}
	}
	if len(allowed) == 0 {
		s.replyProblem(w, req, fair.Owner{}, http.StatusNotFound, problem{Type: "not_found", Message: "no such route; GET /openapi.json lists them"})
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	s.replyProblem(w, req, fair.Owner{}, http.StatusMethodNotAllowed,
		problem{Type: "method_not_allowed", Message: "this route takes " + strings.Join(allowed, " or ")})
}

var refusals = map[webhook.Kind]struct {
	status int
	name   string
}{
	webhook.Internal:     {http.StatusInternalServerError, "internal"},
	webhook.Malformed:    {http.StatusBadRequest, "bad_request"},
	webhook.Invalid:      {http.StatusUnprocessableEntity, "invalid"},
	webhook.TooLarge:     {http.StatusRequestEntityTooLarge, "too_large"},
	webhook.Forbidden:    {http.StatusForbidden, "forbidden"},
	webhook.NotFound:     {http.StatusNotFound, "not_found"},
	webhook.Conflict:     {http.StatusConflict, "conflict"},
	webhook.Gone:         {http.StatusGone, "gone"},
	webhook.Unavailable:  {http.StatusServiceUnavailable, "unavailable"},
	webhook.Unauthorized: {http.StatusUnauthorized, "unauthorized"},
	webhook.Stale:        {http.StatusPreconditionFailed, "precondition_failed"},
	webhook.RateLimited:  {http.StatusTooManyRequests, "rate_limited"},
}

func (s *server) refuse(w http.ResponseWriter, req *http.Request, owner fair.Owner, err error) {
	refusal, known := errors.AsType[*webhook.Error](err)
	if !known {
		refusal = &webhook.Error{Message: "the dispatcher's log has the cause", Cause: err}
	}
	if refusal.Cause != nil && req.Context().Err() == nil {
		s.logThrottle.Do(func() { s.log.Error(err, "A request failed", "route", req.Pattern) })
	}
	p := problem{Type: refusals[refusal.Kind].name, Message: refusal.Message, Field: refusal.Field(), Code: string(refusal.Code), Limit: refusal.Limit}
	switch refusal.Kind {
	case webhook.Unauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
		if expired, is := errors.AsType[*auth.ExpiredError](err); is {
			p.ReturnURL = expired.ReturnURL
		}
	case webhook.Unavailable, webhook.RateLimited:
		w.Header().Set("Retry-After", strconv.FormatInt(max(int64((refusal.RetryAfter+time.Second-1)/time.Second), 1), 10))
	}
	s.replyProblem(w, req, owner, refusals[refusal.Kind].status, p)
}

const allowOriginHeader = "Access-Control-Allow-Origin"

// AllowOrigins lets pages of the given origins call api, with a tenant's token.
func AllowOrigins(api http.Handler, origins []string) http.Handler {
	if len(origins) == 0 {
		return api
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		header, origin := w.Header(), req.Header.Get("Origin")
		header.Add("Vary", "Origin")
		if !slices.Contains(origins, origin) || req.Header.Get("Sec-Fetch-Site") == "same-origin" {
			api.ServeHTTP(w, req)
			return
		}
		header.Set(allowOriginHeader, origin)
		if req.Method != http.MethodOptions {
			header.Set("Access-Control-Expose-Headers", "Retry-After, "+etagHeader)
			api.ServeHTTP(w, req)
			return
		}
		header.Set("Access-Control-Allow-Methods", "GET, POST, PATCH, DELETE")
		header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, "+idempotencyHeader+", "+ifMatchHeader)
		header.Set("Access-Control-Max-Age", "7200")
		w.WriteHeader(http.StatusNoContent)
	})
}

// checkBrowser refuses what must never be handed to a browser: anything that outlasts or outreaches a tenant's token.
func checkBrowser(w http.ResponseWriter, caller *auth.Principal) error {
	if w.Header()[allowOriginHeader] == nil {
		return nil
	}
	if caller.Kind == auth.APIKey || caller.Scope.Tenant == "" {
		return webhook.Errorf(webhook.Forbidden, "a page must call with a tenant's token; have your backend make one with POST /tenants/{tenant}/tokens")
	}
	return nil
}
