package rest

import (
	"errors"
	"io"
	"net/http"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var consoleRoutes = []route{
	newRoute(operation{
		pattern: "POST /sign-in/start", id: "startSignIn", summary: "Start signing in to the console at the OpenID provider",
		anonymous: true, status: http.StatusOK,
	}, startSignIn),
	newRoute(operation{
		pattern: "POST /sign-in/finish", id: "finishSignIn", summary: "Redeem the provider's code for a ticket, once",
		anonymous: true, status: http.StatusOK,
	}, finishSignIn),
	newRoute(operation{
		pattern: "POST /sign-in/token", id: "createConsoleToken", summary: "Spend a sign-in's ticket on a console token for one namespace",
		anonymous: true, status: http.StatusCreated,
	}, createConsoleToken),
	newRoute(operation{
		pattern: "GET /console-tokens", id: "listConsoleTokens", summary: "List the namespace's live console tokens, newest first",
		needs: auth.Read, status: http.StatusOK,
	}, listConsoleTokens),
	newRoute(operation{
		pattern: "DELETE /console-tokens/{id}", id: "revokeConsoleToken", summary: "Revoke a console token",
		needs: auth.Manage, status: http.StatusNoContent,
	}, revokeConsoleToken),
}

// anonymousBody is small because no caller can be charged for it. Only the listener's connections bound how many are held.
const anonymousBody = 8 << 10

// anonymousRefusals replace those that speak of a caller.
var anonymousRefusals = map[webhook.Kind]string{
	webhook.Unauthorized: "The sign-in is expired, used or another's, or the provider's answer is refused.",
	webhook.Forbidden:    "RBAC does not let the user read the namespace, or the page has another origin.",
	webhook.TooLarge:     "The body is over 8 KiB.",
	webhook.NotFound:     "The dispatcher has no --oidc-issuer, or the namespace does not exist.",
}

// serveAnonymous answers a route that has no caller. Its call has no request.
func (s *server) serveAnonymous(r *route, w http.ResponseWriter, req *http.Request) {
	if err := s.runAnonymous(r, w, req); err != nil {
		s.refuse(w, req, fair.Owner{}, err)
	}
}

func (s *server) runAnonymous(r *route, w http.ResponseWriter, req *http.Request) error {
	svc, err := s.gate.Service()
	if err != nil {
		return err
	}
	if err := checkBrowser(w, &auth.Principal{}); err != nil {
		return err
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, req.Body, anonymousBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return webhook.Errorf(webhook.TooLarge, "the body is over this route's limit of %d bytes", anonymousBody)
	} else if err != nil {
		return webhook.Errorf(webhook.Malformed, "the body did not arrive whole")
	}
	req.Body = http.NoBody
	c := &call{Service: svc, ctx: req.Context(), w: w, header: req.Header}
	c.forbidCaching()
	return r.run(c, req.URL.RawQuery, body)
}

type startedSignIn struct {
	URL      string `json:"url" doc:"The provider's page. It sends the browser back to the portal with code and state."`
	State    string `json:"state"`
	Verifier string `json:"verifier" doc:"A secret that only this browser may know."`
}

func startSignIn(c *call, _, _ *none) (one[startedSignIn], error) {
	started, err := c.SignIn.Start(c.ctx)
	return one[startedSignIn]{startedSignIn(started)}, err
}

type signInAnswer struct {
	Code     string `json:"code"`
	State    string `json:"state"`
	Verifier string `json:"verifier"`
}

type finishedSignIn struct {
	Ticket      string   `json:"ticket" doc:"Good for one token, until 10 minutes after the start."`
	User        string   `json:"user" doc:"The name that RBAC knows, with its prefix."`
	DisplayName *string  `json:"displayName"`
	Groups      []string `json:"groups" nullable:"false" doc:"With their prefix."`
	Namespaces  []string `json:"namespaces" nullable:"false" doc:"Those in use that the user may read. Any other may be named too."`
	Partial     bool     `json:"partial" doc:"True if some namespaces were not looked at."`
}

func finishSignIn(c *call, _ *none, body *signInAnswer) (one[finishedSignIn], error) {
	done, err := c.SignIn.Finish(c.ctx, body.Code, body.State, body.Verifier)
	if err != nil {
		return one[finishedSignIn]{}, err
	}
	return one[finishedSignIn]{finishedSignIn{
		Ticket: done.Ticket, User: done.User.Name, DisplayName: orNull(done.User.DisplayName), Groups: orEmpty(done.User.Groups),
		Namespaces: orEmpty(done.Offer.Namespaces), Partial: done.Offer.Partial,
	}}, nil
}

type namespaceChoice struct {
	Ticket    string `json:"ticket"`
	Namespace string `json:"namespace"`
}

type issuedConsoleToken struct {
	ID        string   `json:"id"`
	Token     string   `json:"token" doc:"It cannot be had again."`
	Scopes    []string `json:"scopes" nullable:"false" enum:"publish,read,manage"`
	ExpiresAt string   `json:"expiresAt" format:"date-time"`
}

func createConsoleToken(c *call, _ *none, body *namespaceChoice) (one[issuedConsoleToken], error) {
	t, err := c.SignIn.OpenNamespace(c.ctx, body.Ticket, body.Namespace)
	return one[issuedConsoleToken]{issuedConsoleToken{ID: t.ID, Token: t.Text, Scopes: t.Scopes, ExpiresAt: stamp(t.ExpiresAt)}}, err
}

type consoleToken struct {
	ID          string   `json:"id"`
	User        string   `json:"user"`
	DisplayName *string  `json:"displayName"`
	Origin      string   `json:"origin" enum:"sign-in,kubernetes" doc:"Whether it comes from the OpenID provider, or from the Kubernetes API."`
	Scopes      []string `json:"scopes" nullable:"false" enum:"publish,read,manage" doc:"Those that it was issued with."`
	Current     bool     `json:"current" doc:"True for the token that makes this call."`
	CreatedAt   string   `json:"createdAt" format:"date-time"`
	ExpiresAt   string   `json:"expiresAt" format:"date-time"`
	LastUsedAt  *string  `json:"lastUsedAt" format:"date-time" doc:"Right to within about a minute."`
}

func listConsoleTokens(c *call, q *unfilteredQuery, _ *none) (list[consoleToken], error) {
	describe := func(t *webhook.Token) consoleToken {
		described := consoleToken{
			ID: t.ID, User: t.Name, Origin: "kubernetes", Scopes: t.Scopes, Current: t.ID == c.request.Caller.TokenID,
			CreatedAt: stamp(t.CreatedAt), ExpiresAt: stamp(t.ExpiresAt), LastUsedAt: orNull(stamp(t.LastUsedAt)),
		}
		if t.User != nil {
			described.Origin, described.DisplayName = "sign-in", orNull(t.User.DisplayName)
		}
		return described
	}
	return streamList(c, describe, func(emit admission.Emit[webhook.Token]) (admission.PageEnd, error) {
		return c.Tenancy.ConsoleTokens(c.ctx, c.request, q.Limit.orDefault(), q.Cursor, emit)
	})
}

func revokeConsoleToken(c *call, _, _ *none) (none, error) {
	return none{}, c.Tenancy.RevokeConsoleToken(c.ctx, c.request, c.id)
}
