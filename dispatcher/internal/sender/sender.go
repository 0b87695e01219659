// Package sender makes one attempt: it signs a request, passes it through the egress guard, sends
// it and classifies what comes back.
package sender

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/net/http2"
	"golang.org/x/oauth2"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/redact"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

// maxResponseBytes is how much of a response is read. Past that, its status decides.
const maxResponseBytes = 1 << 20

const excerptBytes = webhook.MaxResponseChars * utf8.UTFMax

// Options configure a Sender.
type Options struct {
	Egress egress.Options
	// HeaderPrefix begins the names of the headers that are not Standard Webhooks'.
	HeaderPrefix string
	// OfNamespace returns the prefix that a namespace has instead, and the headers that it adds. It is asked once for each
	// snapshot of an endpoint, and may be nil.
	OfNamespace func(namespace string) (prefix string, headers http.Header)
	UserAgent   string
	Clock       clock.WithDelayedExecution
}

// Sender is safe for concurrent use.
type Sender struct {
	opts     Options
	composer composer
	// otherNames has the headerNames of each prefix that a namespace has had.
	otherNames sync.Map
	shapes     shapes
	dialer     *egress.Dialer
	producers  producers

	mu     sync.RWMutex
	routes map[string]*route
	pools  map[poolKey]*pool
	// swept is how many routes the last sweep left.
	swept int
}

// New refuses a prefix that cannot begin a header's name, or that would collide with Standard Webhooks.
func New(opts Options) (*Sender, error) {
	prefix, err := endpoint.ParseHeaderPrefix(opts.HeaderPrefix)
	if err != nil {
		return nil, err
	}
	dialer := egress.NewDialer(opts.Egress)
	return &Sender{
		opts: opts, composer: newComposer(prefix, opts.UserAgent), dialer: dialer,
		shapes:    shapes{headerPrefix: prefix, userAgent: opts.UserAgent, ofNamespace: opts.OfNamespace, known: map[string]knownShape{}},
		producers: producers{dialer: dialer, guard: opts.Egress.Guard, current: map[string]*producer{}, idle: fair.NewShares(maxIdleProducers)},
		routes:    map[string]*route{}, pools: map[poolKey]*pool{},
	}, nil
}

var errTimeout = errors.New("the attempt's deadline passed")

func timedOut(ctx context.Context, err error) bool {
	return err != nil && errors.Is(context.Cause(ctx), errTimeout)
}

func describeTimeout(ep *webhook.Endpoint, awaited string) string {
	return fmt.Sprintf("%s: no %s within %s", webhook.TimeoutPrefix, awaited, ep.Policy.Timeout)
}

func ownerOf(ep *webhook.Endpoint) fair.Owner {
	return fair.Owner{Namespace: ep.Namespace, Tenant: ep.Tenant, Member: ep.ID}
}

// Send makes one attempt under one deadline. If ctx is cancelled, the result says nothing of the receiver.
func (s *Sender) Send(ctx context.Context, ep *webhook.Endpoint, job webhook.Job) webhook.Attempt {
	a := webhook.Attempt{Number: job.Attempt, StartedAt: s.opts.Clock.Now(), Sent: describeRequest(ctx, s.shapes.of(ep), &job)}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer s.opts.Clock.AfterFunc(ep.Policy.Timeout, func() { cancel(errTimeout) }).Stop()
	if brokerurl.KindOf(ep.URL) != "" {
		s.produce(ctx, ep, &job, &a)
	} else {
		s.call(ctx, ep, &job, &a)
	}
	a.Duration = s.opts.Clock.Since(a.StartedAt)
	return a
}

// call makes an attempt at an HTTP receiver.
func (s *Sender) call(ctx context.Context, ep *webhook.Endpoint, job *webhook.Job, a *webhook.Attempt) {
	ctx, exchange := egress.Begin(ctx, ownerOf(ep))
	r, err := s.route(ep)
	if err == nil {
		r.attempts.Add(1)
		defer r.attempts.Add(-1)
		err = r.tryEachSecret(a, func() error { return s.requestOverEitherVersion(ctx, exchange, r, job, a) })
	}
	switch {
	case a.TimedOut:
		a.Error = describeTimeout(ep, exchange.Awaited())
	case err != nil:
		a.Error = exchange.Describe(err)
	}
}

// requestOverEitherVersion falls back to HTTP/1.1 if the receiver asks for that.
func (s *Sender) requestOverEitherVersion(ctx context.Context, exchange *egress.Exchange, r *route, job *webhook.Job, a *webhook.Attempt) error {
	p := r.pool.Load()
	err := s.request(ctx, r, p, job, a)
	if err != nil && a.ResponseStatus == 0 && exchange.HTTP2() && requiresHTTP1(err) {
		s.downgrade(r, p)
		err = s.request(ctx, r, r.pool.Load(), job, a)
	}
	a.TimedOut = timedOut(ctx, err)
	if a.TimedOut && exchange.HTTP2() {
		// The connection may be dead, and HTTP/2 would put the next attempt on it too.
		exchange.RetireConnection()
	}
	return err
}

// requiresHTTP1 reads the error's text, since net/http has no type for a GOAWAY that callers can match.
func requiresHTTP1(err error) bool {
	return strings.Contains(err.Error(), http2.ErrCodeHTTP11Required.String())
}

func (s *Sender) request(ctx context.Context, r *route, p *pool, job *webhook.Job, a *webhook.Attempt) error {
	live := r.keys
	live.preferPrevious = a.Sent.PreviousSecret
	composer := s.composerOf(a.Sent.Shape)
	header := composer.header(live, r.endpoint.Load(), job, a.StartedAt, trace.SpanContextFromContext(ctx))
	var token *oauth2.Token
	if r.tokens != nil {
		var err error
		if token, err = r.tokens.token(ctx); err != nil {
			return err
		}
		header["Authorization"] = []string{"Bearer " + token.AccessToken}
	}
	resp, err := p.RoundTrip(newPost(ctx, r.url, header, job.Payload))
	if err != nil {
		return err
	}
	defer resp.Body.Close()

	a.ResponseStatus = resp.StatusCode
	a.RetryAfter = retryAfter(resp.Header.Get("Retry-After"), s.opts.Clock)
	if token != nil && resp.StatusCode == http.StatusUnauthorized {
		r.tokens.reject(token)
	}
	secrets := func() redact.Secrets { return r.secrets().WithRequest(header, credentialNames(a.Sent.Shape)...) }
	a.ResponseHeaders = keptHeaders(resp, secrets)
	if resp.ContentLength == 0 {
		return nil
	}
	start, err := io.ReadAll(io.LimitReader(resp.Body, excerptBytes))
	body := string(start)
	if len(body) >= redact.MinBytes {
		body = secrets().Hide(body, err != nil || len(body) == excerptBytes)
	}
	a.ResponseBody = webhook.Excerpt(body)
	if err == nil && len(start) == excerptBytes {
		_, err = io.Copy(io.Discard, io.LimitReader(resp.Body, int64(maxResponseBytes-len(start))))
	}
	return err
}

func newPost(ctx context.Context, to *url.URL, header http.Header, body []byte) *http.Request {
	open := func() io.ReadCloser {
		// A transform may give an empty body, whose length net/http would take for unknown.
		if len(body) == 0 {
			return http.NoBody
		}
		return io.NopCloser(bytes.NewReader(body))
	}
	req := http.Request{
		Method: http.MethodPost, URL: to, Header: header, Body: open(), ContentLength: int64(len(body)),
		GetBody: func() (io.ReadCloser, error) { return open(), nil },
	}
	return req.WithContext(ctx)
}

var decimal = regexp.MustCompile(`^[0-9]+(\.[0-9]*)?$`)

// retryAfter reads seconds or a date, and is 0 for anything else.
func retryAfter(value string, clk clock.PassiveClock) time.Duration {
	if value == "" {
		return 0
	}
	if decimal.MatchString(value) {
		// A number out of range is read as infinity.
		seconds, _ := strconv.ParseFloat(value, 64)
		return time.Duration(math.Ceil(min(seconds, math.MaxUint32)*1000)) * time.Millisecond
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(at.Sub(clk.Now()), 0)
	}
	return 0
}
