// Package sender makes one attempt: it signs a request, passes it through the egress guard, sends
// it and classifies what comes back.
package sender

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/propagation"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// maxResponseBytes is how much of a response is read. Past that, its status decides.
const maxResponseBytes = 1 << 20

// Options configure a Sender.
type Options struct {
	Egress egress.Options
	// HeaderPrefix begins the names of the headers that are not Standard Webhooks'.
	HeaderPrefix string
	UserAgent    string
	Clock        clock.WithDelayedExecution
}

// Sender is safe for concurrent use.
type Sender struct {
	opts      Options
	names     headerNames
	userAgent []string
	// shared has the pools of endpoints without credentials, by whether they have a tenant.
	shared map[bool]*http.Transport

	mu     sync.RWMutex
	routes map[string]*route
}

// New refuses a prefix that cannot begin a header's name, or that would collide with Standard Webhooks.
func New(opts Options) (*Sender, error) {
	prefix := strings.TrimSuffix(opts.HeaderPrefix, "-")
	if !httpguts.ValidHeaderFieldName(prefix) || strings.EqualFold(prefix, "webhook") {
		return nil, fmt.Errorf("%q cannot begin the headers' names; use something like X-Acme", opts.HeaderPrefix)
	}
	s := &Sender{
		opts: opts, names: newHeaderNames(prefix), userAgent: []string{opts.UserAgent},
		shared: map[bool]*http.Transport{}, routes: map[string]*route{},
	}
	for _, tenant := range []bool{false, true} {
		pool, err := egress.NewTransport(&s.opts.Egress, tenant, webhook.TLS{}, sharedIdle)
		if err != nil {
			return nil, err
		}
		s.shared[tenant] = pool
	}
	return s, nil
}

var errTimeout = errors.New("the attempt's deadline passed")

// Send makes one attempt under one deadline. If ctx is cancelled, the result says nothing of the receiver.
func (s *Sender) Send(ctx context.Context, ep *webhook.Endpoint, job webhook.Job) webhook.Attempt {
	a := webhook.Attempt{Number: job.Attempt, StartedAt: s.opts.Clock.Now()}
	ctx, dial := egress.WithDialing(ctx, ep.Policy.Timeout)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer s.opts.Clock.AfterFunc(ep.Policy.Timeout, func() { cancel(errTimeout) }).Stop()

	r, err := s.route(ep)
	if err == nil {
		pool := r.pool.Load()
		err = s.exchange(ctx, r, pool, ep, &job, &a)
		a.TimedOut = err != nil && errors.Is(context.Cause(ctx), errTimeout)
		if a.TimedOut && r.url.Scheme == "https" {
			s.retire(r, pool)
		}
	}
	switch {
	case a.TimedOut:
		a.Error = fmt.Sprintf("timeout: no %s within %s", dial.Awaited(a.ResponseStatus != 0), ep.Policy.Timeout)
	case err != nil:
		a.Error = egress.Describe(err)
		// net/http drops a TLS alert that arrives before a connection's first HTTP/2 request.
		if a.Error == egress.Unexplained && a.ResponseStatus == 0 && dial.Challenged() {
			a.Error = "TLS refused by the receiver: it asked for a client certificate and then hung up"
		}
	}
	a.Duration = s.opts.Clock.Since(a.StartedAt)
	return a
}

func (s *Sender) exchange(ctx context.Context, r *route, pool *http.Transport, ep *webhook.Endpoint, job *webhook.Job, a *webhook.Attempt) error {
	header := s.header(r, &ep.Credentials, job, a.StartedAt)
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	var token *oauth2.Token
	if r.tokens != nil {
		var err error
		if token, err = r.tokens.token(ctx, pool); err != nil {
			return err
		}
		header["Authorization"] = []string{"Bearer " + token.AccessToken}
	}
	resp, err := post(ctx, pool, r.url, header, job.Payload)
	if err != nil {
		return err
	}
	defer resp.Body.Close()

	a.ResponseStatus = resp.StatusCode
	a.RetryAfter = retryAfter(resp.Header.Get("Retry-After"), s.opts.Clock)
	if token != nil && resp.StatusCode == http.StatusUnauthorized {
		r.tokens.reject(token)
	}
	// After 101 the body is the bare connection, which no deadline would interrupt.
	if resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	start, err := io.ReadAll(io.LimitReader(resp.Body, webhook.MaxResponseChars*utf8.UTFMax))
	a.ResponseBody = webhook.Excerpt(string(start))
	if err == nil {
		_, err = io.Copy(io.Discard, io.LimitReader(resp.Body, int64(maxResponseBytes-len(start))))
	}
	return err
}

var errStale = errors.New("the idle connection had been closed")

// post sends a request again, once and on a new connection, if it met one that the receiver had
// closed while idle. Left to itself, net/http would try every idle connection in turn.
func post(ctx context.Context, pool *http.Transport, target *url.URL, header http.Header, body []byte) (*http.Response, error) {
	try := func(pool *http.Transport) (*http.Response, error) {
		req := http.Request{
			Method: http.MethodPost, URL: target, Header: header,
			Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
			GetBody: func() (io.ReadCloser, error) { return nil, errStale },
		}
		return pool.RoundTrip(req.WithContext(ctx))
	}
	resp, err := try(pool)
	if !errors.Is(err, errStale) {
		return resp, err
	}
	single := pool.Clone()
	single.DisableKeepAlives, single.TLSNextProto = true, nil
	return try(single)
}

// retryAfter reads seconds or a date, and is 0 for anything else.
func retryAfter(value string, clk clock.PassiveClock) time.Duration {
	if value == "" {
		return 0
	}
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(at.Sub(clk.Now()), 0)
	}
	return 0
}
