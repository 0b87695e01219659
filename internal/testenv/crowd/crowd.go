// Package crowd shows a program thousands of endpoints with their Secrets, and measures the heap that they take. It
// makes each page when it is asked for, so nothing of its own is counted, and no API server has to store them.
package crowd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"runtime"
	"strconv"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Size fills a Go map as full as 150,000 entries do, which is little more than half.
const Size = 4700

// Crowd answers the lists and watches of one namespace.
type Crowd struct {
	namespace string
	baseline  int64
	// listing is the larger of the heaps that were live when the last page of a list was asked for.
	listing atomic.Int64
}

// New takes the present heap as the baseline.
func New(namespace string) *Crowd { return &Crowd{namespace: namespace, baseline: liveHeap()} }

// BytesEach is what the live heap has grown by since New, for each endpoint with its Secret.
func (c *Crowd) BytesEach() int { return int(liveHeap()-c.baseline) / Size }

// BytesEachWhileListing is BytesEach just before the end of the lists.
func (c *Crowd) BytesEachWhileListing() int { return int(c.listing.Load()-c.baseline) / Size }

func liveHeap() int64 {
	// The second collection frees what pools have kept through the first.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Wrap is for rest.Config.Wrap. It passes on every request but a list or a watch of Entrega's resources or of Secrets.
func (c *Crowd) Wrap(next http.RoundTripper) http.RoundTripper { return transport{c, next} }

type transport struct {
	*Crowd

	next http.RoundTripper
}

var listKinds = map[string]metav1.TypeMeta{
	"secrets":          {APIVersion: corev1.SchemeGroupVersion.String(), Kind: "SecretList"},
	"webhookendpoints": {APIVersion: entregav1.GroupVersion.String(), Kind: "WebhookEndpointList"},
	"eventtypes":       {APIVersion: entregav1.GroupVersion.String(), Kind: "EventTypeList"},
	"webhooksettings":  {APIVersion: entregav1.GroupVersion.String(), Kind: "WebhookSettingsList"},
	"eventsources":     {APIVersion: entregav1.GroupVersion.String(), Kind: "EventSourceList"},
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	resource, query := path.Base(req.URL.Path), req.URL.Query()
	kind, known := listKinds[resource]
	if !known || req.Method != http.MethodGet {
		return t.next.RoundTrip(req)
	}
	status, body := http.StatusOK, any(nil)
	switch {
	case query.Has("sendInitialEvents"):
		status, body = http.StatusBadRequest, metav1.Status{}
	case query.Has("watch"):
		<-req.Context().Done()
		return nil, req.Context().Err()
	default:
		// Either is absent from some requests, and is then zero.
		from, _ := strconv.Atoi(query.Get("continue"))
		limit, _ := strconv.Atoi(query.Get("limit"))
		body = t.page(resource, kind, from, limit)
	}
	text, err := json.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", resource, err)
	}
	return &http.Response{
		StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(text)), Request: req,
	}, nil
}

type page struct {
	metav1.TypeMeta

	Metadata metav1.ListMeta `json:"metadata"`
	Items    []any           `json:"items"`
}

func (c *Crowd) page(resource string, kind metav1.TypeMeta, from, limit int) page {
	p := page{TypeMeta: kind, Metadata: metav1.ListMeta{ResourceVersion: "9000000"}}
	if resource != "secrets" && resource != "webhookendpoints" {
		return p
	}
	end := min(from+limit, Size)
	if end < Size {
		p.Metadata.Continue = strconv.Itoa(end)
	} else {
		c.listing.Store(max(c.listing.Load(), liveHeap()))
	}
	for i := from; i < end; i++ {
		if obj := Endpoint(c.namespace, i); resource == "secrets" {
			p.Items = append(p.Items, secretOf(obj))
		} else {
			p.Items = append(p.Items, obj)
		}
	}
	return p
}
