package entrega_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entrega "github.com/entrega-dev/entrega/clients/go"
	"github.com/entrega-dev/entrega/clients/go/api"
)

func TestClient(t *testing.T) {
	if os.Getenv("ENTREGA_URL") == "" {
		t.Fatal(`These specs need a dispatcher. Run "make test PKGS=./test/clients" at the top of the repository.`)
	}
	RegisterFailHandler(Fail)
	RunSpecs(t, "Go client")
}

// payload changes if anything parses it and writes it again.
const payload = "{ \"id\" : 12345678901234567890,\n\t\"note\": \"<é\\u00e9>\", \"n\": 1.50 }"

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func pointer[T any](value T) *T { return &value }

func collect[T any](items iter.Seq2[T, error]) (all []T) {
	GinkgoHelper()
	for item, err := range items {
		all = append(all, must(item, err))
	}
	return all
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) { return t(req) }

// watched shows each try's end to see, whose error then replaces the reply.
func watched(key string, see func(*http.Response, error) error) *entrega.Client {
	return must(entrega.New(entrega.Config{URL: os.Getenv("ENTREGA_URL"), Key: os.Getenv(key), HTTPClient: &http.Client{
		Transport: transport(func(req *http.Request) (*http.Response, error) {
			resp, err := http.DefaultTransport.RoundTrip(req)
			if err := see(resp, err); err != nil {
				return nil, err
			}
			return resp, err
		}),
	}}))
}

func newClient() *entrega.Client {
	return must(entrega.New(entrega.Config{URL: os.Getenv("ENTREGA_URL") + "/", Key: os.Getenv("ENTREGA_KEY") + "\n"}))
}

func control(action string) {
	GinkgoHelper()
	resp, err := http.Post(os.Getenv("ENTREGA_CONTROL")+action, "", nil)
	Expect(resp, err).To(HaveHTTPStatus(http.StatusOK))
	Expect(resp.Body.Close()).To(Succeed())
}

func event(field string) entrega.Event { return entrega.Event{Field: field, Payload: []byte(payload)} }

func stored(ctx context.Context, field string) []api.Event {
	return collect(newClient().Events(ctx, api.ListEventsParams{Field: &field}))
}

var _ = Describe("Publishing", func() {
	It("makes each event once, though the first reply is lost", func(ctx context.Context) {
		tries := 0
		client := watched("ENTREGA_KEY", func(*http.Response, error) error {
			if tries++; tries%2 == 1 {
				return io.ErrUnexpectedEOF
			}
			return nil
		})
		single := must(client.Publish(ctx, event("lost")))
		batch := must(client.PublishBatch(ctx, []entrega.Event{event("lost"), event("lost")}))
		Expect(stored(ctx, "lost")).To(HaveExactElements(HaveField("ID", batch[1].ID), HaveField("ID", batch[0].ID), HaveField("ID", single.ID)))
		Expect(string(must(client.API.GetEventWithResponse(ctx, batch[1].ID)).JSON200.Data.Payload)).To(Equal(payload))
	})

	It("rides out a restart", func(ctx context.Context) {
		control("/stop")
		failures := 0
		must(watched("ENTREGA_KEY", func(_ *http.Response, err error) error {
			if err != nil {
				if failures++; failures == 2 {
					control("/start")
				}
			}
			return nil
		}).Publish(ctx, event("restart")))
		Expect(failures).To(BeNumerically(">=", 2))
		Expect(stored(ctx, "restart")).To(HaveLen(1))
	})

	It("waits as long as Retry-After says", func(ctx context.Context) {
		var notBefore time.Time
		client := watched("ENTREGA_LIMITED_KEY", func(resp *http.Response, _ error) error {
			Expect(time.Now()).To(BeTemporally(">=", notBefore))
			if resp.StatusCode == http.StatusTooManyRequests {
				notBefore = time.Now().Add(time.Duration(must(strconv.Atoi(resp.Header.Get("Retry-After")))) * time.Second)
			}
			return nil
		})
		for notBefore.IsZero() {
			must(client.Publish(ctx, event("limited")))
		}
	})

	It("returns a refusal as an *Error, after one try", func(ctx context.Context) {
		tries := 0
		client := watched("ENTREGA_KEY", func(*http.Response, error) error { tries++; return nil })
		must(client.Publish(ctx, entrega.Event{Field: "a", Payload: []byte("1"), IdempotencyKey: "reçu"}))
		_, err := client.PublishBatch(ctx, []entrega.Event{{Field: "a", Payload: []byte("2"), IdempotencyKey: "reçu"}})
		Expect(err).To(And(BeAssignableToTypeOf(&entrega.Error{}), HaveField("Status", http.StatusConflict), HaveField("Type", "conflict")))
		Expect(tries).To(Equal(2))
	})

	It("changes an endpoint only if it still has its ETag, and names a refused field", func(ctx context.Context) {
		client := watched("ENTREGA_KEY", func(*http.Response, error) error { return nil })
		created := must(client.API.CreateEndpointWithResponse(ctx, nil, api.CreateEndpointJSONRequestBody{URL: "http://127.0.0.1:1/"}))
		id, ifSame := created.JSON201.Data.ID, &api.ChangeEndpointParams{IfMatch: pointer(created.HTTPResponse.Header.Get("ETag"))}
		rename := func(name string) error {
			_, err := client.API.ChangeEndpointWithResponse(ctx, id, ifSame, api.ChangeEndpointJSONRequestBody{Name: &name})
			return err
		}
		Expect(rename(strings.Repeat("x", 201))).To(And(HaveField("Field", "name"), HaveField("Code", "too_long"), HaveField("Limit", int64(200))))
		Expect(rename("first")).To(Succeed())
		Expect(rename("second")).To(HaveField("Status", http.StatusPreconditionFailed))
		must(client.API.DeleteEndpointWithResponse(ctx, id))
	})

	It("does not take an empty tenant for none", func(ctx context.Context) {
		client, event := newClient(), entrega.Event{Field: "untenanted", Payload: []byte("1"), Tenant: ""}
		refused := And(HaveField("Status", http.StatusUnprocessableEntity), HaveField("Message", ContainSubstring("tenant: is empty")))
		_, err := client.Publish(ctx, event)
		Expect(err).To(refused)
		_, err = client.PublishBatch(ctx, []entrega.Event{event})
		Expect(err).To(refused)
		_, err = client.API.ListEventsWithResponse(ctx, &api.ListEventsParams{Tenant: new(string)})
		Expect(err).To(refused)
		event.Tenant = 1001
		Expect(client.Publish(ctx, event)).Error().To(MatchError(ContainSubstring("must be a string or nil")))
		Expect(stored(ctx, "untenanted")).To(BeEmpty())
	})

	It("refuses what would change the request around it", func(ctx context.Context) {
		Expect(newClient().Publish(ctx, entrega.Event{Field: "a", Payload: []byte(`1,"tenant":"other"`)})).Error().To(MatchError(ContainSubstring("not one JSON value")))
		Expect(newClient().Publish(ctx, entrega.Event{Field: "a", Payload: []byte("1"), IdempotencyKey: "a\nb"})).Error().To(MatchError(ContainSubstring("control character")))
		Expect(newClient().Publish(ctx, entrega.Event{Field: "a", Payload: []byte("1"), Tenant: "S\xe3o"})).Error().To(MatchError(ContainSubstring("not UTF-8")))
		for _, tenant := range []string{"", ".", ".."} {
			Expect(newClient().API.EraseTenantWithResponse(ctx, tenant)).Error().To(MatchError(ContainSubstring("an id in a path")))
		}
	})

	It("repeats no call that could take effect twice", func(ctx context.Context) {
		tries := 0
		client := watched("ENTREGA_KEY", func(*http.Response, error) error { tries++; return io.ErrUnexpectedEOF })
		ignoredKey := func(_ context.Context, req *http.Request) error { req.Header.Set("Idempotency-Key", "k"); return nil }
		Expect(client.API.CreateTokenWithResponse(ctx, "acme", api.CreateTokenJSONRequestBody{}, ignoredKey)).Error().To(MatchError(io.ErrUnexpectedEOF))
		Expect(tries).To(Equal(1))
		Expect(collect(newClient().Tokens(ctx, "acme", api.ListTokensParams{}))).To(HaveLen(1))
	})

	DescribeTable("names what another server answered", func(ctx context.Context, status int, message string) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/login")
			w.Header().Set("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
			w.WriteHeader(status)
			fmt.Fprint(w, "<html>")
		}))
		defer server.Close()
		Expect(must(entrega.New(entrega.Config{URL: server.URL, Key: "k"})).Publish(ctx, event("a"))).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry("a page", http.StatusOK, "check the URL"),
		Entry("a redirect", http.StatusFound, "302: Found"),
		Entry("a wait past RetryFor", http.StatusServiceUnavailable, "503: Service Unavailable"),
	)

	It("tries TLS once where there is none", func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		client := must(entrega.New(entrega.Config{URL: "https" + os.Getenv("ENTREGA_URL")[len("http"):], Key: "k"}))
		Expect(client.Publish(ctx, event("a"))).Error().To(And(MatchError(http.ErrSchemeMismatch), Not(MatchError(context.DeadlineExceeded))))
	})

	It("stops retrying with its context", func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		_, err := watched("ENTREGA_KEY", func(*http.Response, error) error { cancel(); return io.EOF }).Publish(ctx, event("a"))
		Expect(err).To(MatchError(context.Canceled))
	})
})

var _ = Describe("Lists", func() {
	It("cross pages, and ask for no more than the loop takes", func(ctx context.Context) {
		must(newClient().PublishBatch(ctx, []entrega.Event{event("paged"), event("paged"), event("paged")}))
		pages := 0
		events := watched("ENTREGA_KEY", func(*http.Response, error) error { pages++; return nil }).
			Events(ctx, api.ListEventsParams{Field: pointer("paged"), Limit: pointer(2), Order: pointer(api.ListEventsParamsOrderAsc)})
		for event, err := range events {
			Expect(string(event.Payload), err).To(ContainSubstring("12345678901234567890"))
			break
		}
		Expect(pages).To(Equal(1))
		Expect(collect(events)).To(HaveLen(3))
	})

	It("end with their error, and read a key's file again", func(ctx context.Context) {
		file := filepath.Join(GinkgoT().TempDir(), "token")
		Expect(os.WriteFile(file, []byte("a-key-that-nobody-has-made"), 0o600)).To(Succeed())
		sources := must(entrega.New(entrega.Config{URL: os.Getenv("ENTREGA_URL"), KeyFile: file})).Sources(ctx, api.ListSourcesParams{})
		var errs []error
		for _, err := range sources {
			errs = append(errs, err)
		}
		Expect(errs).To(HaveExactElements(HaveField("Type", "unauthorized")))
		Expect(os.WriteFile(file, []byte(os.Getenv("ENTREGA_KEY")+"\r\n"), 0o600)).To(Succeed())
		Expect(collect(sources)).To(BeEmpty())
	})
})

var _ = DescribeTable("Verify takes the dispatcher's request, and no other", func(ctx context.Context, field string, settings api.CreateEndpointJSONRequestBody) {
	headers, bodies := make(chan http.Header, 1), make(chan []byte, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		headers <- req.Header
		bodies <- body
	}))
	defer receiver.Close()
	client := newClient()
	settings.URL = receiver.URL
	settings.Events.Set([]string{field})
	endpoint := must(client.API.CreateEndpointWithResponse(ctx, nil, settings)).JSON201.Data
	key := endpoint.Secret.GetOrEmpty() + endpoint.PublicKey.GetOrEmpty()
	must(client.Publish(ctx, event(field)))
	header, body := <-headers, <-bodies
	Expect(string(body)).To(Equal(payload))

	Expect(entrega.Verify(key, header, body)).To(Succeed())
	header.Set("Webhook-Signature", "v1,AAAA v1a,! "+header.Get("Webhook-Signature"))
	Expect(entrega.Verify(key, header, body)).To(Succeed())
	Expect(entrega.Verify(key, header, append(body, ' '))).To(MatchError(entrega.ErrUnverified))
	Expect(entrega.Verify("another", header, body)).To(MatchError(entrega.ErrUnverified))
	Expect(entrega.Verify(key, http.Header{}, body)).To(MatchError(entrega.ErrUnverified))
	for _, off := range []time.Duration{-time.Hour, time.Hour} {
		Expect(entrega.VerifyAt(time.Now().Add(off), key, header, body)).To(MatchError(ContainSubstring("five minutes off")))
	}
	for _, unusable := range []string{"", "whpk_AAAA"} {
		err := entrega.Verify(unusable, header, body)
		Expect(err != nil && !errors.Is(err, entrega.ErrUnverified)).To(BeTrue())
	}
},
	Entry("with a generated secret", "hmac", api.CreateEndpointJSONRequestBody{}),
	Entry("with a customer's secret", "own", api.CreateEndpointJSONRequestBody{Secret: pointer("a secret that was typed")}),
	Entry("with Ed25519", "ed25519", api.CreateEndpointJSONRequestBody{SigningKeyType: map[bool]api.CreateEndpointJSONBodySigningKeyType{true: "Ed25519"}}),
)
