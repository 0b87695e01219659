// Package rest is the REST API. One table of typed routes drives both the handlers and the OpenAPI
// document, so the two cannot drift apart.
package rest

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"

	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

type server struct {
	gate        *service.Gate
	log         logr.Logger
	mux         *http.ServeMux
	bodies      *budget
	logThrottle rate.Sometimes
}

// NewHandler returns the API, which answers 503 until the gate opens.
func NewHandler(gate *service.Gate, log logr.Logger) http.Handler {
	s := &server{
		gate: gate, log: log, mux: http.NewServeMux(),
		bodies: newBudget(), logThrottle: rate.Sometimes{Interval: 10 * time.Second},
	}
	for _, r := range routes {
		s.mux.HandleFunc(r.pattern, func(w http.ResponseWriter, req *http.Request) {
			if err := s.serve(&r, w, req); err != nil {
				s.refuse(w, req, err)
			}
		})
	}
	s.mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, document()) })
	s.mux.HandleFunc("/", s.unrouted)
	return s.mux
}

// call is one authenticated request.
type call struct {
	*service.Service

	ctx    context.Context
	scope  webhook.Scope
	header http.Header
	// id is the path's one variable.
	id string
}

// operation describes a route.
type operation struct {
	pattern, id, summary string
	needs                registry.Permission
	status               int
	// bodyLimit is nil for a route with a small body or none.
	bodyLimit func(*service.Service) (int, string)
}

type route struct {
	operation

	query, body, reply reflect.Type
	run                func(c *call, w http.ResponseWriter, rawQuery string, body []byte) error
}

// none stands for no query parameters, no body, or no reply.
type none struct{}

// newRoute takes a handler of a query Q and a body B, which answers R.
func newRoute[Q, B, R any](op operation, handle func(*call, *Q, *B) (R, error)) route {
	r := route{operation: op, query: reflect.TypeFor[Q](), body: reflect.TypeFor[B](), reply: reflect.TypeFor[R]()}
	r.run = func(c *call, w http.ResponseWriter, rawQuery string, text []byte) error {
		var (
			query Q
			body  B
		)
		if err := decodeQuery(rawQuery, reflect.ValueOf(&query).Elem()); err != nil {
			return err
		}
		if err := decodeBody(c, text, reflect.ValueOf(&body).Elem()); err != nil {
			return err
		}
		result, err := handle(c, &query, &body)
		if err == nil {
			reply(w, op.status, result)
		}
		return err
	}
	return r
}

var errNoKey = errors.New("send a valid API key as Authorization: Bearer KEY")

func (s *server) serve(r *route, w http.ResponseWriter, req *http.Request) error {
	svc, err := s.gate.Service()
	if err != nil {
		return err
	}
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	key := svc.Registry.Authenticate(strings.TrimSpace(token))
	switch {
	case key == nil || !strings.EqualFold(scheme, "Bearer"):
		return errNoKey
	case r.needs == registry.Publish && key.Scope.Tenant != "":
		return webhook.Errorf(webhook.Forbidden, "a tenant's key cannot publish")
	case !key.Grants[r.needs]:
		return webhook.Errorf(webhook.Forbidden, "this key lacks the scope %s", r.needs)
	}
	limit, limitName := smallBody, "this route's limit"
	if r.bodyLimit != nil {
		limit, limitName = r.bodyLimit(svc)
	}
	body, release, err := s.readBody(w, req, key.Scope.Namespace, limit, limitName)
	defer release()
	if err != nil {
		return err
	}
	c := &call{Service: svc, ctx: req.Context(), scope: key.Scope, header: req.Header, id: req.PathValue("id") + req.PathValue("tenant")}
	return r.run(c, w, req.URL.RawQuery, body)
}

func (s *server) unrouted(w http.ResponseWriter, req *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, Host: req.Host, URL: req.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		replyError(w, http.StatusNotFound, "not_found", "no such route; GET /openapi.json lists them")
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	replyError(w, http.StatusMethodNotAllowed, "method_not_allowed", "this route takes "+strings.Join(allowed, " or "))
}

var refusals = map[webhook.Kind]struct {
	status int
	name   string
}{
	webhook.Internal:    {http.StatusInternalServerError, "internal"},
	webhook.Malformed:   {http.StatusBadRequest, "bad_request"},
	webhook.Invalid:     {http.StatusUnprocessableEntity, "invalid"},
	webhook.TooLarge:    {http.StatusRequestEntityTooLarge, "too_large"},
	webhook.Forbidden:   {http.StatusForbidden, "forbidden"},
	webhook.NotFound:    {http.StatusNotFound, "not_found"},
	webhook.Conflict:    {http.StatusConflict, "conflict"},
	webhook.Gone:        {http.StatusGone, "gone"},
	webhook.Unavailable: {http.StatusServiceUnavailable, "unavailable"},
}

func (s *server) refuse(w http.ResponseWriter, req *http.Request, err error) {
	if errors.Is(err, errNoKey) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		replyError(w, http.StatusUnauthorized, "unauthorized", err.Error())
		return
	}
	refusal, known := errors.AsType[*webhook.Error](err)
	if !known {
		refusal = &webhook.Error{Message: "the dispatcher's log has the cause", Cause: err}
	}
	if refusal.Cause != nil && req.Context().Err() == nil {
		s.logThrottle.Do(func() { s.log.Error(err, "A request failed", "route", req.Pattern) })
	}
	if refusal.Kind == webhook.Unavailable {
		w.Header().Set("Retry-After", "1")
	}
	replyError(w, refusals[refusal.Kind].status, refusals[refusal.Kind].name, refusal.Message)
}

func replyError(w http.ResponseWriter, status int, name, message string) {
	reply(w, status, errorReply{problem{Type: name, Message: message}})
}

var jsonType, noSniffing = []string{"application/json"}, []string{"nosniff"}

func reply[T any](w http.ResponseWriter, status int, value T) {
	if status == http.StatusNoContent {
		w.WriteHeader(status)
		return
	}
	header := w.Header()
	header["Content-Type"], header["X-Content-Type-Options"] = jsonType, noSniffing
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It fails only when the client has gone.
}
