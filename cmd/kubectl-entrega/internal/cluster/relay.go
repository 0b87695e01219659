package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/internal/restrelay"
)

// maxRefusalBytes is how much of an error's body is read.
const maxRefusalBytes = 64 << 10

var restRequests = historyResource(restrelay.Resource, "edit")

// REST calls the dispatcher's REST API, through a resource of the history API that relays each request.
type REST struct {
	namespace string
	relay     *rest.RESTClient
}

// Relay sends a request to the REST API through the history API. It acts as the token if there is one,
// and else as the user. An error means that REST did not answer.
func (c REST) Relay(req *http.Request, token string) (*http.Response, error) {
	address := c.relay.Post().Namespace(c.namespace).Resource(restrelay.Resource)
	if err := address.Error(); err != nil {
		return nil, err
	}
	outer, err := http.NewRequestWithContext(req.Context(), http.MethodPost, address.URL().String(), req.Body)
	if err != nil {
		return nil, err
	}
	outer.ContentLength, outer.GetBody = req.ContentLength, req.GetBody
	for _, name := range restrelay.PassedHeaders {
		if values := req.Header[name]; values != nil {
			outer.Header[name] = values
		}
	}
	outer.Header.Set(restrelay.MethodHeader, req.Method)
	outer.Header.Set(restrelay.TargetHeader, req.URL.RequestURI())
	if token != "" {
		outer.Header.Set(restrelay.TokenHeader, token)
	}
	resp, err := c.relay.Client.Do(outer)
	if err != nil {
		return nil, restRequests.explain(incompleteError{err}, c.namespace)
	}
	if resp.Header.Get(restrelay.ReplyHeader) != "" {
		return resp, nil
	}
	defer resp.Body.Close()
	return nil, restRequests.explain(refusalOf(resp), c.namespace)
}

// refusalOf returns the error that client-go would make of a reply from Kubernetes.
func refusalOf(resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxRefusalBytes)) // The status says enough without it.
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Kind == "Status" {
		return &apierrors.StatusError{ErrStatus: status}
	}
	resource := historyv1.GroupVersion.WithResource(restrelay.Resource).GroupResource()
	return apierrors.NewGenericServerResponse(resp.StatusCode, http.MethodPost, resource, "", string(bytes.TrimSpace(body)), 0, true)
}

// RESTError is a refusal by the REST API.
type RESTError struct {
	Status  int
	Message string
}

func (e *RESTError) Error() string { return e.Message }

// restCall is one request to the REST API.
type restCall struct {
	method, path   string
	query          url.Values
	body           []byte
	idempotencyKey string
}

// reply is the body of every success. Only a list has NextCursor and HasMore.
type reply[T any] struct {
	Data       T      `json:"data"`
	NextCursor string `json:"nextCursor"`
	HasMore    bool   `json:"hasMore"`
}

func callREST[T any](ctx context.Context, c REST, call restCall) (r reply[T], err error) {
	req, err := http.NewRequestWithContext(ctx, call.method, call.path, bytes.NewReader(call.body))
	if err != nil {
		return r, err
	}
	req.URL.RawQuery = call.query.Encode()
	req.Header.Set("Content-Type", "application/json")
	if call.idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", call.idempotencyKey)
	}
	resp, err := c.Relay(req, "")
	if err != nil {
		return r, err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		var refusal struct{ Error struct{ Message string } }
		if json.NewDecoder(io.LimitReader(resp.Body, maxRefusalBytes)).Decode(&refusal) != nil {
			refusal.Error.Message = "the dispatcher answered " + resp.Status
		}
		return r, &RESTError{Status: resp.StatusCode, Message: refusal.Error.Message}
	}
	if err := json.NewDecoder(resp.Body).Decode(&r); err != nil && resp.StatusCode != http.StatusNoContent {
		return r, fmt.Errorf("read the dispatcher's reply: %w", incompleteError{err})
	}
	return r, nil
}

// maxRESTPage is the most that a page of the REST API holds.
const maxRESTPage = 1000

// listREST returns up to limit items, or all if that is zero, and reports whether there may be more.
func listREST[T any](ctx context.Context, c REST, path string, query url.Values, limit int) (items []T, more bool, err error) {
	for {
		size := maxRESTPage
		if limit > 0 {
			size = min(size, limit-len(items))
		}
		query.Set("limit", fmt.Sprint(size))
		page, err := callREST[[]T](ctx, c, restCall{method: http.MethodGet, path: path, query: query})
		items = append(items, page.Data...)
		if err != nil || !page.HasMore || limit > 0 && len(items) >= limit {
			return items, page.HasMore, err
		}
		query.Set("cursor", page.NextCursor)
	}
}
